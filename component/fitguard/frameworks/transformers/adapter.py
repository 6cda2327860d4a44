"""The adapter of Hugging Face's Trainer. Its steps come from the optimizer, through that of PyTorch."""

import math
from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any

from fitguard.inspection.adapter import Adapter, LocalsReader, Patch
from fitguard.inspection.objects import attributes
from fitguard.recorder.recorder import Recorder


class LibraryAdapter(Adapter):
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._steps_in_epoch = 0
        self._watching = recorder.reporter.guard("marking an epoch", loses_sample=True)

    def patches(self, library: str) -> Iterable[Patch]:
        yield Patch("epochs", f"{library}:CallbackHandler.on_epoch_begin", self._begin_epoch)
        yield Patch("epochs", f"{library}:CallbackHandler.on_epoch_end", self._end_epoch)
        if self._recorder.trial:
            yield Patch("trial", f"{library}:CallbackHandler.on_step_begin", self._begin_step)
            yield Patch("trial", f"{library}:CallbackHandler.on_step_end", self._end_step)

    def unnamed_roots(self, frames: list[FrameType], read_locals: LocalsReader) -> list[Any]:
        """The Trainer, its model and its callbacks, which the script need not have a name for."""
        roots = []
        for frame in frames:
            if frame.f_code.co_name == "train" and frame.f_globals.get("__name__") == "transformers.trainer":
                trainer = read_locals(frame).get("self")
                parts = dict(attributes(trainer))
                callbacks = dict(attributes(parts.get("callback_handler"))).get("callbacks", ())
                roots += [trainer, parts.get("model"), *callbacks]
        return roots

    def _begin_epoch(self, original: Callable[..., Any], handler: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Its loader reads one batch ahead, so the end of a pass is not the end of an epoch."""
        with self._watching:
            loop = self._recorder.loop()
            if loop:
                loop.begin_marked_epoch()
        return original(handler, *args, **kwargs)

    def _end_epoch(self, original: Callable[..., Any], handler: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = original(handler, *args, **kwargs)
        self._steps_in_epoch = 0
        with self._watching:
            loop = self._recorder.loop()
            state = args[1]
            if loop:
                loop.end_library_epoch(max(0, state.num_train_epochs - math.ceil(state.epoch or 0)))
        return result

    def _begin_step(self, original: Callable[..., Any], handler: Any, /, *args: Any, **kwargs: Any) -> Any:
        trial = self._recorder.trial
        state = args[1]
        if trial:
            trial.is_cut_by_library = True
            trial.begin()
            trial.plan(epochs=state.num_train_epochs, steps_per_epoch=state.max_steps // max(1, state.num_train_epochs))
        return original(handler, *args, **kwargs)

    def _end_step(self, original: Callable[..., Any], handler: Any, /, *args: Any, **kwargs: Any) -> Any:
        control = original(handler, *args, **kwargs)
        loop = self._recorder.loop()
        self._steps_in_epoch += 1
        if loop and loop.trial and loop.trial.cuts_epoch(self._steps_in_epoch, loop.ticker):
            control.should_epoch_stop = True
        return control
