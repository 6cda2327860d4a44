"""Follows the training of one process: counts it, samples it and keeps the verdict so far."""

import math
import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from fitguard.records import Record, Sample
from fitguard.settings import Settings
from fitguard.training import stopping, supervision
from fitguard.training.cleanup import cleaner
from fitguard.training.sampler import Sampler
from fitguard.training.supervision import Shield
from fitguard.verdict.assess import assess, is_confirmed
from fitguard.verdict.series import Series

_MAX_METRICS = 500


class Watch:
    def __init__(self, settings: Settings, sink: Callable[[Record], None]) -> None:
        self.settings = settings
        self.series = Series(supervision.process_name())
        self._sink = sink
        self._sampler = Sampler()
        self._epochs = self._fits = 0
        self._epoch_started = time.perf_counter()

    def begin_fit(self) -> None:
        self._fits += 1

    def begin_epoch(self) -> None:
        if self.settings.on_leak == "stop" and self.leak_is_confirmed(self.settings):
            stopping.stop_script("leak")
        self._epoch_started = time.perf_counter()

    def end_epoch(self, logs: Mapping[str, Any]) -> None:
        self._epochs += 1
        with Shield("sampling", loses_sample=True):
            started = time.perf_counter()
            sample = Sample(process=self.series.process, time=time.time(), epochs=self._epochs, fit=self._fits)
            self._sampler.fill(sample)
            if cleaned := cleaner().take_result():
                sample.cleanup, sample.settled, sample.freed, sample.returned, seconds = cleaned
                started -= seconds
            sample.metrics = _scalars(logs)
            sample.seconds = round(started - self._epoch_started, 6)
            sample.pause = round(time.perf_counter() - started, 6)
            self.series.add(sample)
            self._sink(sample)

    def leak_is_confirmed(self, settings: Settings) -> bool:
        with Shield("deciding"):
            return self.series.last is not None and is_confirmed(assess(self.series, settings), self.series.last)
        return False


@cache
def supervised_watch() -> Watch | None:
    """The watch that all fits of this process share under `fitguard run`."""
    task = supervision.assignment()
    return Watch(task.settings, supervision.write) if task else None


os.register_at_fork(after_in_child=supervised_watch.cache_clear)


def _scalars(logs: Mapping[str, Any]) -> dict[str, float | None]:
    scalars: dict[str, float | None] = {}
    for name, value in list(logs.items())[:_MAX_METRICS]:
        if not isinstance(value, (str, bytes)) and tuple(getattr(value, "shape", ())) == ():
            with suppress(TypeError, ValueError, OverflowError):
                number = float(value)
                scalars[str(name)[:250]] = number if math.isfinite(number) else None
    return scalars
