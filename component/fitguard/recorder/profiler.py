"""Adds up the calls of the functions and blocks under `fitguard.profile`."""

import time
from typing import NamedTuple

from fitguard.inspection.adapter import Adapters
from fitguard.journal.records import Profile
from fitguard.probes import heap
from fitguard.recorder.peaks import PeakMeter, PeakPoller
from fitguard.recorder.reporter import Reporter

_WRITE_EVERY_SECONDS = 1.0
_MOST_NAMES = 200


class OpenCall(NamedTuple):
    peak: PeakMeter
    in_use: int
    started: float


class Profiler:
    def __init__(self, adapters: Adapters, reporter: Reporter, peaks: PeakPoller) -> None:
        self._adapters = adapters
        self._reporter = reporter
        self._peaks = peaks
        self._totals: dict[str, Profile] = {}
        self._written: dict[str, float] = {}

    def begin(self) -> OpenCall:
        return OpenCall(self._peaks.new_meter(), self._in_use(), time.perf_counter())

    def end(self, name: str, call: OpenCall) -> None:
        now = time.perf_counter()
        if name not in self._totals and len(self._totals) >= _MOST_NAMES:
            name = "(others)"
        total = self._totals.setdefault(name, Profile(process=self._reporter.process, name=name))
        total.calls += 1
        total.seconds += now - call.started
        total.peak_bytes = max(total.peak_bytes, (call.peak.read() or 0) - call.peak.start)
        total.retained_bytes += self._in_use() - call.in_use
        if now >= self._written.get(name, 0) + _WRITE_EVERY_SECONDS or total.calls == 1:
            self._written[name] = now
            self._reporter.write(total)

    def write_totals(self) -> None:
        for total in list(self._totals.values()):
            self._reporter.write(total)

    def _in_use(self) -> int:
        devices = self._adapters.device_memory()
        return heap.in_use() + sum(device.current for name, device in devices.items() if device and name != "cpu:0")
