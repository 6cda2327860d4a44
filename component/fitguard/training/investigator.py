"""Looks closely at a process while its memory is suspect, and leaves it alone otherwise."""

import gc
from collections.abc import Callable

from fitguard.diagnosis.reachable import walk
from fitguard.findings import Assessment
from fitguard.records import Forecast, Record, Sample
from fitguard.settings import Settings
from fitguard.training.budget import Budget
from fitguard.training.buffer_watch import BufferWatch
from fitguard.training.suspicion import Suspicion
from fitguard.verdict.assess import assess, is_confirmed
from fitguard.verdict.series import Series


class Investigator:
    def __init__(self, settings: Settings, series: Series, sink: Callable[[Record], None]) -> None:
        self.buffers = BufferWatch()
        self.confirmed = False
        self._settings, self._series, self._sink = settings, series, sink
        self._suspicion = Suspicion(settings.tolerance)
        self._deciding = Budget(0.02, reserve=0.5)
        self._verdict = "inconclusive"
        self._samples = self._next_scan = 0

    def review(self, sample: Sample, measure_again: Callable[[Sample], None]) -> None:
        """Adds `sample` to the series, and what is known of the buffers to `sample`."""
        self._samples += 1
        self._suspicion.observe(sample)
        if self._suspicion.is_rising() and self._samples >= self._next_scan:
            self._scan(sample, measure_again)
        self.buffers.fill(sample)
        self._series.add(sample)
        if not (self._suspicion.has_news() or self._verdict == "leak") or not self._deciding.available():
            return
        self._suspicion.settle()
        assessment = self._assess()
        # Nothing is called a leak before it has been looked into.
        confirms = is_confirmed(assessment, sample) and not self.confirmed
        if confirms or (assessment.verdict == "leak" and self._verdict != "leak"):
            self._scan(sample, measure_again)
            self.buffers.fill(sample)
            assessment = self._assess()
        self._verdict, self.confirmed = assessment.verdict, is_confirmed(assessment, sample)
        if assessment.verdict == "leak":
            self._sink(
                Forecast(
                    process=sample.process,
                    time=sample.time,
                    steps=sample.steps,
                    leak=assessment.findings[0],
                    confirmed=self.confirmed,
                )
            )

    def _assess(self) -> Assessment:
        with self._deciding.spending():
            return assess(self._series, self._settings)

    def _scan(self, sample: Sample, measure_again: Callable[[Sample], None]) -> None:
        self._next_scan = self._samples + max(3, self._samples // 2)
        if not sample.cleanup.startswith("full"):
            gc.collect()
            sample.cleanup, sample.settled = "full", True
            measure_again(sample)
        self.buffers.discover(walk())
