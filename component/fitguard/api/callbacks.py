"""The two Keras callbacks for a script that watches itself."""

import copy
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec

from fitguard.analysis.findings import Assessment, Finding
from fitguard.analysis.live import LiveJudge, judge, run_in_process
from fitguard.analysis.run import Run
from fitguard.boot.current import recorder
from fitguard.errors import LeakError, UsageError
from fitguard.frameworks.keras.fit_ticks import FitTicks
from fitguard.frameworks.keras.versions import Callback
from fitguard.journal.enums import Verdict
from fitguard.journal.records import Record, Sample
from fitguard.probes.host import memory_limit
from fitguard.recorder.cleanup import DEFAULT_SHARE
from fitguard.recorder.reporter import say
from fitguard.recorder.ticker import Ticker
from fitguard.reports import sentences
from fitguard.settings.options import parse_policy, parse_settings
from fitguard.settings.settings import Policy, Settings, with_monitors
from fitguard.tracking.metrics import log_to_active_run


class MemoryCleanup(Callback):
    """Collects garbage and returns freed heap to the system after every epoch.

    It never clears the Keras session, which would reset the dtype policy in the middle of a fit.

    Args:
        budget: The share of the training time that cleanup may take, after its first three seconds.
    """

    def __init__(self, *, budget: float = DEFAULT_SHARE) -> None:
        super().__init__()
        if not 0 < budget <= 1:
            raise UsageError(f"budget: {budget!r} is not a share of time. Give a number above 0 and up to 1.")
        self._share = budget

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        recorder.cleaner.budget.share = self._share
        if not _is_in_watched_fit():
            with recorder.reporter.guard("cleaning up"):
                recorder.cleaner.clean()


@dataclass
class _Watched:
    ticker: Ticker
    run: Run


class MemoryMonitor(FitTicks):
    """Records memory after every epoch and judges its growth, over all the fits that it is passed to.

    It cleans up before each sample. Outside `fitguard run` it logs to the active MLflow run, if there is one. Under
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
        parse_policy(on_leak, "on-leak", (Policy.WARN, Policy.FAIL, Policy.STOP))
        self._settings = parse_settings(
            on_leak=on_leak, tolerance=tolerance, allow_growth=allow_growth, strict=strict, accept=accept
        )
        # In a list, so that the copies which tuners make for each trial share it.
        self._watched: list[_Watched] = []
        self._judge: LiveJudge | None = None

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
        with recorder.reporter.guard("starting to watch", loses_sample=True):
            if not self._watched:
                self._watched.append(self._watch())
            self._ticker = None if _is_in_watched_fit() else self._watched[0].ticker
            self._judge = LiveJudge(self._watched[0].run)
        super().on_train_begin(logs)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if self._settings.on_leak == Policy.STOP and self._judge and self._judge.confirms_leak():
            raise LeakError(self.summary())
        super().on_epoch_begin(epoch, logs)

    def on_train_end(self, logs: Any = None) -> None:
        if self._ticker:
            self._ticker.stop_tracing()  # A notebook goes on to other things.
        warns = self._settings.on_leak == Policy.WARN
        if (warns and recorder.assignment) or self.verdict != Verdict.LEAK:
            return
        if not warns:
            raise LeakError(self.summary())
        say(self.summary())

    def __deepcopy__(self, memo: dict[int, Any]) -> "MemoryMonitor":
        twin = copy.copy(self)
        twin._watched = self._watched
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_watched": [], "_judge": None}

    def _watch(self) -> _Watched:
        ticker = recorder.training()
        if ticker is None:
            ticker = recorder.new_ticker(msgspec.structs.replace(self._settings, memory_limit=memory_limit()))
            ticker.listeners.append(_to_mlflow)
        elif with_monitors(Settings(), self._settings) != Settings():
            ticker.adopt(self._settings)
        run = run_in_process(ticker.settings)
        ticker.listeners.append(partial(_add_while_alive, weakref.ref(run)))
        return _Watched(ticker, run)

    def _assess(self) -> Assessment:
        run = self._watched[0].run if self._watched else run_in_process(self._settings)
        run.extend(recorder.reporter.faults)
        return judge(run).assessment


def _is_in_watched_fit() -> bool:
    """Whether `fitguard run` gives the ticks, and cleans up, already."""
    training = recorder.training()
    return training is not None and bool(training.drivers)


def _add_while_alive(reference: "weakref.ref[Run]", record: Record) -> None:
    """A search may make a monitor for each trial, and their samples must not pile up."""
    run = reference()
    if run:
        run.add(record)


def _to_mlflow(record: Record) -> None:
    if isinstance(record, Sample):
        with recorder.reporter.guard("logging to MLflow"):
            log_to_active_run(record)
