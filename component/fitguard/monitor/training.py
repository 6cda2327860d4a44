"""Follows the training of one process: counts its steps and epochs, and samples it."""

import math
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from fitguard.analysis.series import Series
from fitguard.inspection.user_code import calling_loop
from fitguard.monitor.backend import Cache
from fitguard.monitor.headroom import HeadroomCheck
from fitguard.monitor.pacing import Pacing
from fitguard.monitor.sampler import Sampler
from fitguard.monitor.scheduler import InspectionScheduler
from fitguard.monitor.session import Session
from fitguard.monitor.stopping import stop_script
from fitguard.schema.enums import Policy, StopReason
from fitguard.schema.log import log
from fitguard.schema.records import Metrics, Record, Sample, Thresholds
from fitguard.schema.settings import Settings, with_monitors

_METRICS_IN_A_RECORD = 500


class TrainingMonitor:
    def __init__(
        self,
        session: Session,
        settings: Settings,
        sink: Callable[[Record], None],
        *,
        may_stop_script: bool = False,
        stretch: int = 0,
    ) -> None:
        """`stretch` numbers a stretch of predictions, which is followed in place of training."""
        self._session = session
        self._guard = session.reporter.guard
        self.series = Series(session.reporter.process + (f"/{stretch}" if stretch else ""))
        self._is_scoring = bool(stretch)
        self.by_call = False
        self.scheduler = InspectionScheduler(session, settings, self.series, sink)
        self.steps = 0
        self.fits_running = 0
        # Under `fitguard stress` the rounds are the epochs, and training inside them is not followed.
        self.counts_rounds = False
        self.by_time = False
        self.epochs_left: int | None = None
        self.save_progress: Callable[[], None] | None = None
        assignment = session.assignment
        self._headroom = HeadroomCheck(assignment.chosen_limit) if may_stop_script and assignment else None
        self._epochs_before: int | None = None
        self._stops = may_stop_script and settings.on_leak == Policy.STOP
        self._sink = sink
        self._given = settings
        self._sampler = Sampler(session)
        self._pacing = Pacing()
        self._sampling = threading.RLock()  # Fits may run in several threads.
        self._epochs = 0
        self._fits = 0
        self._epoch_started = time.perf_counter()

    @property
    def epochs_done(self) -> int:
        """The epochs of the whole run, with those before this process resumed it."""
        return self._epochs + (self._epochs_before or 0)

    def number_epochs_on(self, done: int | None = None) -> None:
        """Makes samples carry their number from now on, so that an epoch that is trained twice is logged once."""
        self._epochs_before = (self.epochs_done if done is None else done) - self._epochs

    def adopt(self, own: Settings) -> None:
        """Takes on the thresholds of a monitor that the script has added itself."""
        merged = with_monitors(self._given, own)
        if merged != self.scheduler.settings:
            self.scheduler.use(merged)
            self._sink(Thresholds(process=self.series.process, settings=own))

    def begin_fit(self) -> None:
        self._fits += 1

    def begin_reading(self, dataset: Any) -> list[Cache]:
        with self._guard("reading a tf.data pipeline"):
            return self.scheduler.pipelines.begin_reading(dataset, self.steps)
        return []

    def begin_epoch(self) -> None:
        if self._headroom and not self._headroom.next_epoch_fits:
            self._session.reporter.notify("if memory goes on rising as it has, the next epoch will reach the limit.")
            if self.save_progress:
                self.save_progress()
        self.stop_if_asked(between_epochs=True)
        self._epoch_started = time.perf_counter()

    def step(self, least_steps_between_samples: int, count: int = 1) -> None:
        self.steps += count
        self.scheduler.tracing.tick()
        if self._pacing.is_due(self.steps, least_steps_between_samples):
            self.stop_if_asked()
            with self._sampling:
                self.clean()
                self._sample(None)

    def clean(self) -> None:
        with self._guard("cleaning up"):
            self._session.cleaner.clean()

    def stop_tracing(self) -> None:
        with self._sampling, self._guard("looking for the cause"):
            self.scheduler.stop_tracing(self._epochs, self.steps)

    def end_epoch(self, logs: Mapping[str, Any]) -> None:
        with self._sampling:
            self._epochs += 1
            self._pacing.end_epoch(self._epochs, self.steps)
            self._sample(logs)
        self._epoch_started = time.perf_counter()

    def amend_epoch(self, logs: Mapping[str, Any]) -> None:
        self._write_metrics(_in_parts(_scalars(logs)))

    def _write_metrics(self, parts: list[dict[str, float | str | None]]) -> None:
        for part in parts:
            self._sink(Metrics(process=self.series.process, time=time.time(), metrics=part))

    def stop_if_asked(self, *, between_epochs: bool = False) -> None:
        if self._stops and self.scheduler.confirmed:
            self._stop(StopReason.LEAK, saves=between_epochs)

    def _stop(self, reason: StopReason, *, saves: bool = True) -> None:
        if saves and self.save_progress:
            self.save_progress()
        stop_script(self._session.reporter, reason)

    def _sample(self, logs: Mapping[str, Any] | None) -> None:
        with self._sampling, self._guard("sampling", loses_sample=True):
            started = time.perf_counter()
            sample = Sample(
                process=self.series.process,
                time=time.time(),
                epochs=self._epochs,
                steps=self.steps,
                fit=self._fits,
                ends_epoch=logs is not None,
                by_time=self.by_time,
                scoring=self._is_scoring,
                by_call=self.by_call,
                loop=calling_loop(),
                number=None if self._epochs_before is None else self.epochs_done,
                epochs_left=self.epochs_left,
            )
            if self.series.last is None:
                self._session.backend.describe(self._session)
            cleaned = self._session.cleaner.take_result()
            self._sampler.fill(sample, cleaned.fresh_levels() if cleaned else None)
            if cleaned:
                sample.cleanup = cleaned.steps
                sample.settled = cleaned.settled
                sample.freed = cleaned.freed
                sample.returned = cleaned.returned
                started -= cleaned.seconds
            parts = _in_parts(_scalars(logs or {}))
            if logs is not None:
                sample.metrics = parts[0]
                sample.seconds = round(started - self._epoch_started, 6)
            with self._guard("looking into growth", loses_sample=True):
                self.scheduler.review(sample, self._sampler.fill)
            if self._headroom:
                self._headroom.observe(sample)
                self.scheduler.resize(self._headroom.limit)
            sample.pause = round(time.perf_counter() - started, 6)
            self._sink(sample)
            log.debug(
                "sampled epoch %d, step %d: %d bytes held, cleanup %r, pause %s s",
                sample.epochs,
                sample.steps,
                sample.held,
                sample.cleanup,
                sample.pause,
            )
            self._write_metrics(parts[1:])
            sample.metrics = {}  # The series may keep the sample, and has no use for them.


def _in_parts(metrics: dict[str, float | str | None]) -> list[dict[str, float | str | None]]:
    """Splits many metrics over several records, since a journal's line has a limit."""
    items = list(metrics.items())
    return [
        dict(items[start : start + _METRICS_IN_A_RECORD]) for start in range(0, len(items) or 1, _METRICS_IN_A_RECORD)
    ]


def _scalars(logs: Mapping[str, Any]) -> dict[str, float | str | None]:
    """The numbers among `logs`. JSON has no NaN or infinity, so None, "inf" and "-inf" stand for them."""
    scalars: dict[str, float | str | None] = {}
    for name, value in list(logs.items()):
        if not isinstance(value, (str, bytes)) and tuple(getattr(value, "shape", ())) == ():
            with suppress(TypeError, ValueError, OverflowError):
                number = float(value)
                key = str(name).encode(errors="backslashreplace").decode()
                scalars[key] = number if math.isfinite(number) else None if math.isnan(number) else str(number)
    return scalars
