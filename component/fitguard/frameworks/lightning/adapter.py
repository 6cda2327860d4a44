"""Lightning's adapter. Its steps come from the optimizer, through that of PyTorch."""

from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any

from fitguard.inspection.adapter import Adapter, LocalsReader, Patch
from fitguard.inspection.objects import attributes
from fitguard.recorder.recorder import Recorder

_RUNS = ("fit", "validate", "test", "predict")


class LibraryAdapter(Adapter):
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._real_batches: Any = None
        self._watching = recorder.reporter.guard("marking an epoch", loses_sample=True)

    def patches(self, library: str) -> Iterable[Patch]:
        yield Patch("epochs", f"{library}:_FitLoop.on_advance_end", self._end_epoch)
        if self._recorder.trial:
            yield Patch("trial", f"{library}:_TrainingEpochLoop.advance", self._advance)

    def unnamed_roots(self, frames: list[FrameType], read_locals: LocalsReader) -> list[Any]:
        """The module, the data and the callbacks that were made in the call of the Trainer."""
        calls = [frame for frame in frames if frame.f_code.co_name in _RUNS and "lightning" in frame.f_code.co_filename]
        roots = []
        for variables in map(read_locals, calls):
            roots += [variables.get("model"), variables.get("datamodule")]
            roots += dict(attributes(variables.get("self"))).get("callbacks", ())
        return roots

    def _end_epoch(self, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        with self._watching:
            loop = self._recorder.loop()
            trainer = args[0].trainer
            if loop:
                left = trainer.max_epochs - trainer.current_epoch if (trainer.max_epochs or 0) > 0 else None
                loop.end_library_epoch(left)
        return result

    def _advance(self, original: Callable[..., Any], epoch_loop: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Shortens the epoch by making its next batch the last, so that validation follows as usual."""
        loop = self._recorder.loop()
        trainer = epoch_loop.trainer
        if loop and loop.trial:
            loop.trial.is_cut_by_library = True
            loop.trial.begin()
            done = epoch_loop.batch_progress.current.ready
            if self._real_batches is None:
                self._real_batches = trainer.num_training_batches
                steps = self._real_batches / trainer.accumulate_grad_batches
                loop.trial.plan(epochs=trainer.max_epochs, steps_per_epoch=steps)
            if done + 1 < self._real_batches and loop.trial.cuts_epoch(done, loop.ticker):
                trainer.fit_loop.max_batches = trainer.val_check_batch = done + 1
        return original(epoch_loop, *args, **kwargs)
