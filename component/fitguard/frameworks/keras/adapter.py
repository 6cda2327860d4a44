"""The adapter of Keras 3 and of Keras 2."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from fitguard.frameworks.keras.loop_hooks import LoopHooks
from fitguard.frameworks.keras.objects import KerasObjects, imported_keras, keras_backend
from fitguard.inspection.adapter import Patch, When
from fitguard.recorder.recorder import Recorder

_SAVES = ("save", "save_weights", "load_weights")
_SCORES = ("predict", "evaluate", "predict_on_batch", "test_on_batch")
_USES = ("save", "save_weights", "export", "get_weights", *_SCORES)


class LibraryAdapter(KerasObjects):
    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder.adapters.events)
        self._recorder = recorder

    def patches(self, library: str) -> Iterable[Patch]:
        fits, loops = self._hooks
        model = f"{library}:Model."
        if library == "keras":
            yield Patch("steps", model + "train_on_batch", loops.train_step)
            yield Patch("predictions", "keras:callbacks.CallbackList.on_predict_batch_begin", loops.score_step)
            yield Patch("predictions", "keras:callbacks.CallbackList.on_test_batch_begin", loops.score_step)
        yield Patch("fits", model + "fit", fits.fit, When.TRAINING)
        yield Patch("loaded weights", model + "load_weights", fits.load_weights, When.CHECKPOINTS)
        yield Patch("predictions", model + "__call__", loops.call)
        yield from (Patch("predictions", model + method, loops.score) for method in _SCORES)
        yield from (Patch("saves", model + method, fits.save) for method in _SAVES)
        yield from (Patch("uses of a model", model + method, fits.use, When.CHECKPOINTS) for method in _USES)

    @cached_property
    def _hooks(self) -> tuple[Any, LoopHooks]:
        """Both versions of Keras share them."""
        # Only now, since it imports Keras.
        from fitguard.frameworks.keras.fit_hooks import FitHooks

        return FitHooks(self._recorder, self), LoopHooks(self._recorder, self)

    def may_have_started(self) -> bool:
        return bool(self.models.alive())

    def facts(self) -> dict[str, Any]:
        return {"keras_backend": keras_backend()}

    def clear_models(self) -> None:
        for keras in imported_keras():
            policy = keras.mixed_precision.global_policy()
            keras.backend.clear_session()
            keras.mixed_precision.set_global_policy(policy)
