"""Checkpoints for a custom training loop."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fitguard.boot.current import recorder
from fitguard.checkpoints.folder import first_whole
from fitguard.errors import UsageError
from fitguard.frameworks.keras.loop_store import LoopStore
from fitguard.frameworks.keras.model_state import build, is_optimizer, model_variables, optimizer_variables
from fitguard.frameworks.keras.objects import under_keras
from fitguard.imports import own_imports
from fitguard.journal.enums import StopReason
from fitguard.recorder.reporter import stop_script

if TYPE_CHECKING:
    from fitguard.frameworks.tensorflow.checkpoints import TensorFlowLoopStore


class Checkpoints:
    """Saves a Keras model, its optimizer and a step, and keeps the newest three.

    Args:
        model: A Keras model that has been built.
        optimizer: Its optimizer.
        directory: Default: the folder of `fitguard run --checkpoint-dir`. With neither, nothing is saved.

    Example:
        checkpoints = fitguard.Checkpoints(model=model, optimizer=optimizer)
        for epoch in range(checkpoints.restore(), 100):
            ...
            checkpoints.save(epoch + 1)
    """

    def __init__(self, *, model: Any, optimizer: Any = None, directory: str | os.PathLike[str] | None = None) -> None:
        if not hasattr(model, "built") or not (optimizer is None or is_optimizer(optimizer)):
            raise UsageError("Checkpoints takes a model and an optimizer of Keras. Save others with their own tools.")
        if not model.built:
            raise UsageError("the model has no variables yet. Give it an Input, or call it once, before Checkpoints.")
        if optimizer is not None and not getattr(optimizer, "built", getattr(optimizer, "_built", False)):
            build(optimizer, model.trainable_variables)
        assignment = recorder.assignment
        directory = directory or (assignment.checkpoint_dir if assignment else None)
        variables = model_variables(model) + (optimizer_variables(optimizer) if optimizer is not None else [])
        identity = assignment.identity if assignment else 0
        self._store = _store(Path(directory, "fitguard-loop"), variables, identity) if directory else None

    def restore(self) -> int:
        """Restores the newest checkpoint that is whole, and returns its step. Returns 0 if there is none."""
        if self._store is None:
            return 0
        try:
            path = first_whole(self._store.newest_first(), self._store.verified, recorder.reporter.notify)
            if recorder.inputs:
                recorder.inputs.note_training()
            if recorder.inputs and path:
                recorder.inputs.check_own_files()
        except UsageError as error:
            if recorder.assignment:
                stop_script(recorder.reporter, StopReason.REFUSED, str(error))
            raise
        if path is None:
            return 0
        step, epochs_done = self._store.restore(path)
        loop = recorder.loop()
        if loop:
            loop.resume_after(epochs_done)
        recorder.reporter.notify(f"resuming the loop at step {step}, from {path}.")
        return step

    def save(self, step: int) -> None:
        """Writes a checkpoint. `step` is the number of epochs or steps that are done, where a restore goes on."""
        if self._store:
            with recorder.reporter.guard("saving a checkpoint"):
                loop = recorder.loop()
                self._store.save(int(step), loop.epochs_once_saved() if loop else 0)


def _store(folder: Path, variables: list[Any], identity: int) -> "LoopStore | TensorFlowLoopStore":
    framework = under_keras(recorder.adapters)
    if framework is not recorder.adapters.of("tensorflow"):
        return LoopStore(folder, variables, identity, framework, recorder.reporter.write)
    with own_imports():
        from fitguard.frameworks.tensorflow.checkpoints import TensorFlowLoopStore

    return TensorFlowLoopStore(folder, variables, identity)
