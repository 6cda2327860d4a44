"""Counts the ticks of a process's training, or of one other phase, and takes a sample when one is due."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from enum import Enum, auto
from typing import Any

import msgspec

from fitguard.inspection.adapter import Adapters, Buffers
from fitguard.inspection.inspector import Inspector
from fitguard.inspection.use import UseMeter
from fitguard.journal.enums import StopReason, Unit
from fitguard.journal.records import Metrics, Phase, Record, Sample, Thresholds
from fitguard.log import log
from fitguard.recorder.cleanup import Cleaner
from fitguard.recorder.headroom import HeadroomCheck
from fitguard.recorder.looks import Looks
from fitguard.recorder.pacing import Pacing
from fitguard.recorder.peaks import PeakMeter
from fitguard.recorder.reporter import Reporter, stop_script
from fitguard.recorder.sampler import Sampler
from fitguard.recorder.tracing import Tracing
from fitguard.settings.settings import Settings, with_monitors
from fitguard.source.user_code import calling_loop

_METRICS_IN_A_RECORD = 500


class Driver(Enum):
    """What gives the ticks, where that is not a loop which the hooks have to find."""

    FIT = auto()
    ROUNDS = auto()


class Ticker:
    def __init__(
        self,
        phase: Phase,
        settings: Settings,
        reporter: Reporter,
        adapters: Adapters,
        cleaner: Cleaner,
        peak: PeakMeter,
        meter: UseMeter | None,
    ) -> None:
        self.phase = phase
        self.steps = 0
        self.drivers: list[Driver] = []
        self.epochs_left: int | None = None
        self.last: Sample | None = None
        # Each gets every record.
        self.listeners: list[Callable[[Record], None]] = []
        # These three are set only for the training of a supervised process.
        self.headroom: HeadroomCheck | None = None
        self.must_stop: Callable[[], bool] | None = None
        self.save_progress: Callable[[], None] | None = None
        self._process = reporter.process
        self._reporter = reporter
        self._guard = reporter.guard
        self._adapters = adapters
        self._cleaner = cleaner
        self._meter = meter
        self._tracing = Tracing(reporter, cleaner.collect, settings.memory_limit)
        inspector = Inspector(reporter.process, adapters, phase.number, meter)
        self._looks = Looks(inspector, self._tracing, cleaner, reporter, self._emit, by_clock=phase.unit == Unit.SECOND)
        self._looks.settings = settings
        self._given = settings
        self._sampler = Sampler(adapters, cleaner, peak)
        self._pacing = Pacing()
        self._sampling = threading.RLock()  # Fits may run in several threads.
        self._epochs = 0
        self._epochs_before: int | None = None
        self._fits = 0
        self._epoch_started = time.perf_counter()

    @property
    def settings(self) -> Settings:
        return self._looks.settings

    @property
    def epochs_done(self) -> int:
        """The epochs of the whole run, with those before this process resumed it."""
        return self._epochs + (self._epochs_before or 0)

    @contextmanager
    def driven_by(self, driver: Driver) -> Iterator[None]:
        self.drivers.append(driver)
        try:
            yield
        finally:
            self.drivers.remove(driver)

    def number_epochs_on(self, done: int | None = None) -> None:
        """Makes samples carry their number from now on, so that an epoch that is trained twice is logged once."""
        self._epochs_before = (self.epochs_done if done is None else done) - self._epochs

    def adopt(self, own: Settings) -> None:
        """Takes on the thresholds of a monitor that the script has added itself."""
        merged = with_monitors(self._given, own)
        if merged != self._looks.settings:
            self._looks.settings = merged
            self._emit(Thresholds(process=self._process, settings=own))

    def begin_fit(self) -> None:
        self._fits += 1

    def begin_reading(self, dataset: Any) -> None:
        with self._guard("reading an input pipeline"):
            for buffers in self._buffers():
                buffers.begin_reading(dataset, self.steps)

    def end_reading(self, dataset: Any, *, exhausted: bool) -> None:
        with self._guard("reading an input pipeline"):
            for buffers in self._buffers():
                buffers.end_reading(dataset, self.steps, exhausted=exhausted)

    def begin_epoch(self) -> None:
        if self.headroom and not self.headroom.next_epoch_fits:
            self._reporter.notify("if memory goes on rising as it has, the next epoch will reach the limit.")
            if self.save_progress:
                self.save_progress()
        self.stop_if_asked(between_epochs=True)
        self._epoch_started = time.perf_counter()

    def step(self, least_steps_between_samples: int, count: int = 1) -> None:
        self.steps += count
        self._tracing.tick()
        if self._pacing.is_due(self.steps, least_steps_between_samples):
            self.stop_if_asked()
            self._sample(None)

    def sample_now(self) -> None:
        self._sample(None)

    def tick_by_clock(self, seconds: float) -> None:
        self.stop_if_asked()
        self._sample(None, round(seconds, 2))

    def end_epoch(self, logs: Mapping[str, Any]) -> None:
        with self._sampling:
            self._epochs += 1
            self._pacing.end_epoch(self._epochs, self.steps)
            self._sample(logs)
        self._epoch_started = time.perf_counter()

    def amend_epoch(self, logs: Mapping[str, Any]) -> None:
        self._write_metrics(_in_parts(_scalars(logs)))

    def stop_tracing(self) -> None:
        with self._sampling, self._guard("looking for the cause"):
            self._looks.stop_tracing(self._epochs, self.steps)

    def stop_if_asked(self, *, between_epochs: bool = False) -> None:
        stops = False
        with self._guard("judging the run"):
            stops = self.must_stop is not None and self.must_stop()
        if stops:
            if between_epochs and self.save_progress:
                self.save_progress()
            stop_script(self._reporter, StopReason.LEAK)

    def _buffers(self) -> list[Buffers]:
        known = self._looks.buffers
        for adapter in self._adapters.imported():
            if adapter not in known and (buffers := adapter.new_buffers()):
                known[adapter] = buffers
        return list(known.values())

    def _emit(self, record: Record) -> None:
        for listener in self.listeners:
            listener(record)

    def _write_metrics(self, parts: list[dict[str, float | str | None]]) -> None:
        for part in parts:
            self._emit(Metrics(process=self._process, time=time.time(), metrics=part))

    def _sample(self, logs: Mapping[str, Any] | None, seconds: float | None = None) -> None:
        with self._sampling, self._guard("sampling", loses_sample=True):
            started = time.perf_counter()
            sample = Sample(
                process=self._process,
                time=time.time(),
                epochs=self._epochs,
                phase=msgspec.structs.replace(self.phase, site=calling_loop()),
                steps=self.steps if seconds is None else seconds,
                fit=self._fits,
                ends_epoch=logs is not None,
                number=None if self._epochs_before is None else self.epochs_done,
                epochs_left=self.epochs_left,
            )
            parts = _in_parts(_scalars(logs or {}))
            if logs is not None:
                sample.metrics = parts[0]
                sample.seconds = round(started - self._epoch_started, 6)
            if self.last is None:
                self._buffers()
            self._measure(sample)
            with self._guard("looking into growth", loses_sample=True):
                self._looks.review(sample, self._sampler.fill)
            if self.headroom:
                self.headroom.observe(sample)
                self._tracing.limit = self.headroom.limit
            sample.pause = round(time.perf_counter() - started, 6)
            self.last = sample
            self._emit(sample)
            told = sample.epochs, sample.steps, sample.held, sample.cleanup, sample.pause
            log.debug("sampled epoch %d, step %d: %d bytes held, cleanup %r, pause %s s", *told)
            self._write_metrics(parts[1:])
            sample.metrics = {}  # The sample is kept for a while, and they are of no further use.

    def _measure(self, sample: Sample) -> None:
        cleaned = None
        with self._guard("cleaning up"):
            if self._meter:
                self._meter.release_dropped()
            # A collection in the clock's thread would run the script's finalizers there.
            cleaned = None if self.phase.unit == Unit.SECOND else self._cleaner.clean()
        self._sampler.fill(sample, cleaned.levels if cleaned else None)
        if cleaned:
            sample.cleanup = cleaned.steps
            sample.settled = cleaned.settled
            sample.freed = cleaned.freed
            sample.returned = cleaned.returned
            sample.cycle = cleaned.cycle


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
