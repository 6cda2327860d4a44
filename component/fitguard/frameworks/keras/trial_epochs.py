"""The callback that shortens a fit's epochs in a trial."""

from typing import Any

from fitguard.frameworks.keras.versions import Callback
from fitguard.recorder.ticker import Ticker
from fitguard.recorder.trial import Trial


class TrialEpochs(Callback):
    """It comes first among the callbacks, so that it takes back its `stop_training` before another can set that."""

    def __init__(self, trial: Trial, ticker: Ticker) -> None:
        super().__init__()
        self._trial = trial
        self._ticker = ticker
        self._has_cut = False

    def on_train_begin(self, logs: Any = None) -> None:
        params = self.params or {}
        # Of fits in a loop, the loop's rounds are not known.
        self._trial.plan(
            epochs=params.get("epochs") if self._trial.ends_with_call else None, steps_per_epoch=params.get("steps")
        )

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if not self._has_cut and self._trial.cuts_epoch(batch, self._ticker):
            self._has_cut = True
            self.model.stop_training = True

    def on_test_batch_begin(self, batch: int, logs: Any = None) -> None:
        if self._trial.cuts_validation(batch):
            self.model.stop_evaluating = True

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self._has_cut:
            self._has_cut = False
            self.model.stop_training = False

    def _implements_train_batch_hooks(self) -> bool:
        return True
