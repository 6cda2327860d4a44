"""Saves each fit as it goes. In a new process, replays the fits that had finished and resumes the one that had not."""

import os
import threading
import weakref
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fitguard.checkpoints.archive import Archive, write_archive
from fitguard.checkpoints.folder import KEPT, FitFolder
from fitguard.checkpoints.inputs import Inputs, changed_data
from fitguard.errors import UsageError
from fitguard.frameworks.keras import model_state
from fitguard.frameworks.keras.fit_call import FitCall
from fitguard.frameworks.keras.fit_data import FitData
from fitguard.frameworks.keras.versions import Callback, keras_of
from fitguard.inspection.adapter import Adapter
from fitguard.journal.enums import StopReason
from fitguard.journal.records import Saved
from fitguard.recorder.reporter import Reporter, stop_script
from fitguard.recorder.ticker import Ticker
from fitguard.settings.assignment import Assignment


class UnusedFits:
    """Drops the saved weights of fits after which the script only fitted the same model again."""

    def __init__(self) -> None:
        self._trained: list[weakref.ref[Any]] = []
        self._in_a_row: list[FitFolder] = []
        self._used = False

    def note_use(self) -> None:
        self._used = True

    def begin(self, model: Any) -> None:
        trained = [weakref.ref(part) for part in (model, *model_state.optimizers_of(model))]
        if trained != self._trained:
            self._in_a_row = []
        elif self._used:
            del self._in_a_row[-1:]
        self._trained = trained

    def end(self, folder: FitFolder) -> None:
        self._used = False
        self._in_a_row.append(folder)
        if len(self._in_a_row) > KEPT:
            self._in_a_row.pop(0).drop_weights()


class FitSequence:
    """The fits of the script's own process, numbered in the order that it calls them."""

    def __init__(self, assignment: Assignment, reporter: Reporter, inputs: Inputs, framework: Adapter) -> None:
        self._assignment = assignment
        self._reporter = reporter
        self._inputs = inputs
        self._framework = framework
        self.unused = UnusedFits()
        self.weights_loaded = 0
        self.fits = 0
        self._script_resumes = False
        # Whether the last fit was replayed without its weights, which the next one's checkpoint must then supply.
        self._weights_missing = False
        # Once a signal has ended a fit, later ones build on a model that is half trained, and are not saved.
        self.cut_short = False

    def begin(self, call: FitCall, callbacks: list[Any], ticker: Ticker) -> "Checkpointer | None":
        assignment = self._assignment
        if ticker.drivers:
            return None
        if not self._reporter.is_script_itself() or threading.current_thread() is not threading.main_thread():
            self._reporter.notify(
                "a fit in a child process or thread is not checkpointed. In a launcher, start Python with `exec`."
            )
            return None
        if self.cut_short:
            return None
        self.fits += 1
        checkpointer = Checkpointer(
            call, callbacks, ticker, assignment, self._reporter, self._inputs, self._framework, self
        )
        try:
            archive = None if self._script_resumes else checkpointer.folder.newest_whole(self._reporter.notify)
            if self._weights_missing and not archive:
                raise UsageError(
                    f"the weights of fit {self.fits} in {assignment.checkpoint_dir} are lost. Choose another."
                )
            if archive and checkpointer.script_has_resumed(archive) and not self._weights_missing:
                self._reporter.notify("the script resumes by itself, so fitguard restores nothing.")
                self._script_resumes = True
            elif archive:
                checkpointer.resume(archive, knows_rates=not self._weights_missing)
                self._weights_missing = archive.path == checkpointer.folder.history
            elif assignment.resumes and not self._script_resumes:
                ticker.number_epochs_on()
        except UsageError as error:
            stop_script(self._reporter, StopReason.REFUSED, str(error))
        checkpointer.saves = not self._script_resumes
        return checkpointer


class Checkpointer(Callback):
    def __init__(
        self,
        call: FitCall,
        callbacks: list[Any],
        ticker: Ticker,
        assignment: Assignment,
        reporter: Reporter,
        inputs: Inputs,
        framework: Adapter,
        sequence: FitSequence,
    ) -> None:
        super().__init__()
        self.folder = FitFolder(Path(str(assignment.checkpoint_dir)), sequence.fits)
        self._sequence = sequence
        self._framework = framework
        self._reporter = reporter
        self.saves = True
        self._interrupt_flag = assignment.interrupt_flag
        self._call = call
        self._ticker = ticker
        self._fit = sequence.fits
        self._every = assignment.settings.checkpoint_every
        self._others = [callback for callback in callbacks if not type(callback).__module__.startswith("fitguard.")]
        self._archive: Archive | None = None
        self._logs: dict[str, list[Any]] = {}
        self._epochs: list[int] = []
        self._unsaved = 0
        optimizers = model_state.optimizers_of(call.model)
        self._identity: dict[str, Any] = {
            "command": assignment.identity,
            "layers": [type(layer).__name__ for layer in (call.model, *call.model.layers)],
            "optimizers": [type(optimizer).__name__ for optimizer in optimizers],
            "callbacks": [type(callback).__name__ for callback in self._others],
        }
        # Where the script put the fit. It differs in a later process only if the script restored something itself.
        self._origin = [
            call.get("initial_epoch", 0),
            sequence.weights_loaded,
            *(int(optimizer.iterations.numpy()) for optimizer in optimizers),
        ]
        self._inputs = inputs
        self._data: dict[str, int] = {}
        with self._reporter.guard("noting the data of a fit"):
            data = FitData(call)
            self._data = data.checksums
            self._inputs.note_files(data.files)
            self._inputs.note_training()
        self._plan = [call.get("epochs", 1), call.get("batch_size"), *map(_learning_rate, optimizers)]

    def script_has_resumed(self, archive: Archive) -> bool:
        if archive.state["identity"] != self._identity:
            raise model_state.another_model(archive)
        return archive.state["origin"] != self._origin or "BackupAndRestore" in self._identity["callbacks"]

    def resume(self, archive: Archive, *, knows_rates: bool) -> None:
        """Restores the fit. The learning rates are unknown after a fit that was replayed without its variables."""
        compared = None if knows_rates else 2
        if archive.state["plan"][:compared] != self._plan[:compared]:
            raise model_state.another_model(archive)
        if self._fit == 1:
            self._inputs.check_own_files()
        for name, checksum in archive.state.get("data", {}).items():
            if self._data.get(name) != checksum:
                raise changed_data(f"the data given to `fit` as `{name}`")
        if archive.path == self.folder.history:
            self._reporter.notify(
                "of many fits of one model, the early ones return their History but not their weights."
            )
            model_state.build_model(self._call.model, archive)
        else:
            model_state.restore_model(self._call.model, archive)
        self._archive = archive
        self._logs = archive.state["logs"]
        self._epochs = archive.state["epochs"]
        self._ticker.number_epochs_on(archive.state["epochs_done"])
        if archive.path in (self.folder.end, self.folder.history):
            self._reporter.notify("fits that had finished are not trained again: their results are restored.")
            return
        self._call.set("initial_epoch", self._epochs[-1] + 1)
        self._reporter.notify(f"resuming fit {self._fit} after epoch {self._epochs[-1] + 1}, from {archive.path}.")
        for callback in self._others:
            if isinstance(callback, keras_of(self._call.model).callbacks.CSVLogger):
                callback.append = True
        lost = self._not_restored()
        if lost:
            self._reporter.notify(f"not restored, so results may differ from an unbroken run: {'; '.join(lost)}.")

    def run(self, fit: Callable[[], Any]) -> Any:
        """Returns what `fit` does, without calling it if an earlier process has finished it."""
        self._sequence.unused.begin(self._call.model)
        if self._archive and self._archive.path in (self.folder.end, self.folder.history):
            model_state.restore_callbacks(self._others, self._archive)
            self._framework.set_random_state(list(self._archive.arrays("random")))
            history = keras_of(self._call.model).callbacks.History()
            history.set_model(self._call.model)
            history.set_params(self._archive.state["params"])
            history.history = self._logs
            history.epoch = self._epochs
            self._call.model.history = history
            return history
        self._ticker.save_progress = self._save_progress
        try:
            result = fit()
        finally:
            self._ticker.save_progress = None
        if self._call.model.stop_training and os.path.exists(self._interrupt_flag):
            self._sequence.cut_short = True  # A signal ended the fit, so a retry has to go on with it.
            return result
        self._save(self.folder.end, f"end of fit {self._fit}")
        with self._reporter.guard("removing old checkpoints"):
            if self.saves and self.folder.end.exists():
                self.folder.remove_epochs()
                self._sequence.unused.end(self.folder)
        return result

    def on_train_begin(self, logs: Any = None) -> None:
        if self._archive:
            model_state.restore_callbacks(self._others, self._archive)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        # Keras adds its History after all other callbacks, so it is reset later than our `on_train_begin`.
        history = getattr(self._call.model, "history", None)
        if self._archive and history:
            history.history = {name: list(values) for name, values in self._logs.items()}
            history.epoch = list(self._epochs)
        if self._archive:
            with self._reporter.guard("restoring the random state"):
                self._framework.set_random_state(list(self._archive.arrays("random")))
        self._archive = None

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._epochs.append(epoch)
        for name, value in (logs or {}).items():
            self._logs.setdefault(name, []).append(value)
        self._unsaved += 1
        # After its last epoch a fit is saved once it has returned, with whatever EarlyStopping has put back.
        goes_on = epoch + 1 < self._call.get("epochs", 1) and not self._call.model.stop_training
        if goes_on and self._unsaved >= self._every:
            self._save_progress()

    def _save_progress(self) -> None:
        if self._unsaved:
            done = self._epochs[-1] + 1
            self._save(self.folder.after_epoch(done), f"fit {self._fit}, epoch {done}")
            with self._reporter.guard("removing old checkpoints"):
                self.folder.prune(done)

    def _save(self, path: Path, mark: str) -> None:
        self._unsaved = 0
        with self._reporter.guard("saving a checkpoint"):
            model = self._call.model
            if self.saves:
                path.parent.mkdir(parents=True, exist_ok=True)
                state, groups = model_state.state_of(model)
                groups["random"] = self._framework.random_state()
                state["callbacks"], best = model_state.state_of_callbacks(self._others)
                state |= {"identity": self._identity, "origin": self._origin, "plan": self._plan, "params": self.params}
                state |= {"logs": self._logs, "epochs": self._epochs, "epochs_done": self._ticker.epochs_done}
                write_archive(path, state | {"data": self._data}, groups | best)
            else:
                # A script that resumes by itself may count from zero each time: only its weights show progress.
                mark += f", weights {zlib.crc32(model.trainable_variables[0].numpy().tobytes()):x}"
            self._inputs.note_open_files()
            self._reporter.write(Saved(mark=mark))

    def _not_restored(self) -> list[str]:
        lost = []
        custom = [type(callback).__name__ for callback in self._others if not model_state.is_keras_own(callback)]
        if custom:
            lost.append(f"the state of {', '.join(dict.fromkeys(custom))}")
        if self._call.get("steps_per_epoch") is not None:
            lost.append("the position in the data")
        if self._call.get("shuffle", True):
            lost.append("the order of shuffling")
        if not hasattr(keras_of(self._call.model), "ops") and any(
            "Dropout" in type(layer).__name__ for layer in self._call.model.submodules
        ):
            lost.append("the random state of dropout, which Keras 2 keeps inside TensorFlow")
        return lost


def _learning_rate(optimizer: Any) -> float | None:
    """The learning rate, which tells apart the trials of a search that share all else."""
    rate = optimizer.get_config().get("learning_rate")
    return float(rate) if hasattr(rate, "__float__") else None
