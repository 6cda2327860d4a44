"""The two public Keras callbacks."""

import copy
from collections.abc import Sequence
from typing import Any

import msgspec

from fitguard.analysis.assess import SAMPLES_MISSING, assess, is_confirmed
from fitguard.analysis.series import Series
from fitguard.frameworks.current import current_session
from fitguard.frameworks.keras.fit_call import FitCall
from fitguard.frameworks.keras.versions import Callback
from fitguard.monitor.backend import Cache
from fitguard.monitor.cleanup import DEFAULT_SHARE
from fitguard.monitor.reporter import say
from fitguard.monitor.training import TrainingMonitor
from fitguard.probes.host import memory_limit
from fitguard.reports import sentences
from fitguard.schema.enums import Policy, Verdict
from fitguard.schema.errors import LeakError, UsageError
from fitguard.schema.findings import Assessment, Finding
from fitguard.schema.records import Record, Sample
from fitguard.schema.settings import Settings, parse_settings, with_monitors
from fitguard.tracking.active_run import log_to_active_run

_LEAST_STEPS_BETWEEN_SAMPLES = 50
_starting = current_session().reporter.guard("starting to watch", loses_sample=True)


class MemoryCleanup(Callback):
    """Collects garbage and returns freed heap to the system after every epoch.

    It never clears the Keras session, which would reset the dtype policy in the middle of a fit.

    Args:
        budget: The share of the training time that routine collections may take, and likewise trimming. When memory
            has grown, a collection may run beyond it.
    """

    def __init__(self, *, budget: float = DEFAULT_SHARE) -> None:
        super().__init__()
        if not 0 < budget <= 1:
            raise UsageError(f"budget: {budget!r} is not a share of time. Give a number above 0 and up to 1.")
        self._share = budget

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        with current_session().reporter.guard("cleaning up"):
            current_session().cleaner.clean(self._share)


class MemoryMonitor(Callback):
    """Records memory after every epoch and judges its growth, over all the fits that it is passed to.

    List it after `MemoryCleanup`. Outside `fitguard run` it logs to the active MLflow run, if there is one. Under
    `fitguard run`, its thresholds hold for the run unless the command gives its own.

    Args:
        on_leak: "warn" prints a summary when a fit ends with a leak. "fail" raises `LeakError` then, and "stop" raises
            it as soon as the leak is confirmed.
        tolerance: Sustained growth per epoch that still passes, as bytes or as text such as "1MiB".
        allow_growth: Total sustained growth that still passes.
        strict: Whether explained growth fails too, such as results that the script reads later.
        accept: Known leaks to let through, each as `WHAT[=SIZE]`: a holder, a cause's name or `FILE:LINE`.

    Example:
        monitor = fitguard.MemoryMonitor()
        model.fit(x, y, epochs=20, callbacks=[fitguard.MemoryCleanup(), monitor])
        print(monitor.verdict, monitor.summary())
    """

    def __init__(
        self,
        *,
        on_leak: str = "warn",
        tolerance: str | int | None = None,
        allow_growth: str | int | None = None,
        strict: bool = False,
        accept: str | Sequence[str] = (),
    ) -> None:
        super().__init__()
        self._settings = parse_settings(
            on_leak=on_leak,
            tolerance=tolerance,
            allow_growth=allow_growth,
            strict=strict,
            accept=accept,
            policies=(Policy.WARN, Policy.FAIL, Policy.STOP),
        )
        # In a list, so that the copies which tuners make for each trial share one monitor.
        self._own_monitor: list[TrainingMonitor] = []
        self._call: FitCall | None = None
        self._caches: list[Cache] = []
        self._batch = -1

    @property
    def verdict(self) -> str:
        """The verdict so far: "clean", "leak" or "inconclusive"."""
        return self._assess().verdict

    @property
    def findings(self) -> list[Finding]:
        """The findings so far, worst first, with the fields that report.json gives them."""
        return self._assess().findings

    def summary(self) -> str:
        """The verdict and the findings in words."""
        return "\n".join(sentences.assessment_lines(self._assess()))

    def on_train_begin(self, logs: Any = None) -> None:
        with _starting:
            supervised = current_session().supervised_monitor()
            if supervised is None and not self._own_monitor:
                settings = msgspec.structs.replace(self._settings, memory_limit=memory_limit())
                self._own_monitor.append(TrainingMonitor(current_session(), settings, _to_mlflow))
            elif supervised and with_monitors(Settings(), self._settings) != Settings():
                supervised.adopt(self._settings)
        monitor = self._monitor()
        if monitor:
            monitor.begin_fit()
            self._caches = monitor.begin_reading(self._call.get("x")) if self._call else []

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        monitor = self._monitor()
        if monitor:
            if (
                self._settings.on_leak == Policy.STOP
                and monitor.series.last
                and is_confirmed(self._assess(), monitor.series.last)
            ):
                raise LeakError(self.summary())
            self._batch = -1
            monitor.begin_epoch()

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        # Not the hook at a batch's end: overriding that one turns off Keras' asynchronous dispatch.
        monitor = self._monitor()
        if monitor:
            monitor.step(_LEAST_STEPS_BETWEEN_SAMPLES, count=batch - self._batch)
            self._batch = batch

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        monitor = self._monitor()
        if monitor:
            if self._call and self._call.get("steps_per_epoch") is None:
                for cache in self._caches:
                    cache.end_reading(monitor.steps, exhausted=True)
            planned = (self.params or {}).get("epochs")
            monitor.epochs_left = planned - epoch - 1 if planned else None
            monitor.end_epoch(logs or {})

    def on_train_end(self, logs: Any = None) -> None:
        monitor = self._monitor()
        if monitor:
            for cache in self._caches:
                cache.end_reading(monitor.steps, exhausted=False)
            if self._own_monitor:
                monitor.stop_tracing()  # A notebook goes on to other things.
        warns = self._settings.on_leak == Policy.WARN
        if (warns and current_session().assignment) or self.verdict != Verdict.LEAK:
            return
        if not warns:
            raise LeakError(self.summary())
        say(self.summary())

    def __deepcopy__(self, memo: dict[int, Any]) -> "MemoryMonitor":
        twin = copy.copy(self)
        twin._own_monitor = self._own_monitor
        return twin

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out what belongs to this process, so a pickled callback starts afresh."""
        return {**vars(self), "_own_monitor": [], "_call": None, "_caches": []}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _own_monitor=[])  # Version 0.1 had another name for it.

    def _implements_train_batch_hooks(self) -> bool:
        """Answers Keras 2, which refuses such a callback under ParameterServerStrategy."""
        strategy = getattr(self.model, "distribute_strategy", None)
        return not getattr(strategy, "_should_use_with_coordinator", False)

    def _monitor(self) -> TrainingMonitor | None:
        with _starting:
            return self._own_monitor[0] if self._own_monitor else current_session().supervised_monitor()
        return None

    def _assess(self) -> Assessment:
        monitor = self._monitor()
        if monitor is None:
            return assess(Series(""), self._settings)
        result = assess(monitor.series, monitor.scheduler.settings, monitor.scheduler.inspections)
        if current_session().reporter.has_lost_samples and result.verdict != Verdict.LEAK:
            return msgspec.structs.replace(result, verdict=Verdict.INCONCLUSIVE, reason=SAMPLES_MISSING)
        return result


def _to_mlflow(record: Record) -> None:
    if isinstance(record, Sample):
        with current_session().reporter.guard("logging to MLflow"):
            log_to_active_run(record)
