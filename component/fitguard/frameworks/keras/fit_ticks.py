"""The callback that turns a fit's batches and epochs into ticks."""

from typing import Any

from fitguard.frameworks.keras.fit_call import FitCall
from fitguard.frameworks.keras.versions import Callback
from fitguard.recorder.ticker import Ticker

_LEAST_STEPS_BETWEEN_SAMPLES = 50


class FitTicks(Callback):
    """Does nothing while it has no ticker."""

    def __init__(self, ticker: Ticker | None = None, call: FitCall | None = None) -> None:
        super().__init__()
        self._ticker = ticker
        self._call = call
        self._batch = -1

    def on_train_begin(self, logs: Any = None) -> None:
        if self._ticker:
            self._ticker.begin_fit()
            self._ticker.begin_reading(self._call and self._call.get("x"))

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if self._ticker:
            self._batch = -1
            self._ticker.begin_epoch()

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        # Not the hook at a batch's end: overriding that one turns off Keras' asynchronous dispatch.
        if self._ticker:
            self._ticker.step(_LEAST_STEPS_BETWEEN_SAMPLES, count=batch - self._batch)
            self._batch = batch

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self._ticker:
            if self._call and self._call.get("steps_per_epoch") is None:
                is_whole = self._batch + 1 >= ((self.params or {}).get("steps") or 0) or not self._ticker.settings.trial
                self._ticker.end_reading(self._call.get("x"), exhausted=is_whole)
                if not is_whole:
                    self._ticker.begin_reading(self._call.get("x"))
            planned = (self.params or {}).get("epochs")
            self._ticker.epochs_left = planned - epoch - 1 if planned else None
            self._ticker.end_epoch(logs or {})

    def on_train_end(self, logs: Any = None) -> None:
        if self._ticker and self._call:
            self._ticker.end_reading(self._call.get("x"), exhausted=False)

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out what belongs to this process, so a pickled callback starts afresh."""
        return {**vars(self), "_ticker": None, "_call": None}

    def _implements_train_batch_hooks(self) -> bool:
        """Answers Keras 2, which refuses such a callback under ParameterServerStrategy."""
        strategy = getattr(self.model, "distribute_strategy", None)
        return not getattr(strategy, "_should_use_with_coordinator", False)
