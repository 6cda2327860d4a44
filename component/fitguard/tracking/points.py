"""The points of MLflow's metrics."""

from collections.abc import Mapping
from typing import NamedTuple

from fitguard.analysis.epochs import EpochCount
from fitguard.schema.records import Attempt, Forecast, Metrics, Record, Sample
from fitguard.schema.sizes import MIB
from fitguard.tracking.keys import Keys
from fitguard.tracking.metrics import leading_metric, memory_metrics, script_metrics

_BY_STEP = ("live_mib", "rss_mib", "anonymous_mib")


class Point(NamedTuple):
    """One value of a metric."""

    key: str
    value: float
    # The time of sampling, not of sending: MLflow then stores a point that is sent twice once.
    timestamp: int
    step: int


class Points:
    """Turns a journal's records into points, the same ones each time that it is read."""

    def __init__(self) -> None:
        self.keys = Keys()
        self._epochs = EpochCount()
        self._restarts = 0
        self._repeated = False
        self._without_epochs: list[Sample] = []

    def of(self, record: Record) -> list[Point]:
        match record:
            case Sample(ends_epoch=True):
                self._repeated = not self._epochs.add(record)
                if self._repeated:
                    return []
                self._without_epochs.clear()
                values = script_metrics(record.metrics, self.keys) | memory_metrics(record) | leading_metric(record)
                return _points(values, record.time, self._epochs.total - 1)
            case Sample():
                if not self._epochs.total:
                    self._without_epochs.append(record)
                figures = memory_metrics(record)
                group = "memory_by_call" if record.scoring else "memory_by_step"
                shown = {f"{group}/{name}": figures.get(f"memory/{name}") for name in _BY_STEP}
                return _points(shown, record.time, record.steps)
            case Attempt(restart=True):
                self._restarts += 1
                return _points({"summary/restarts": self._restarts}, record.time, self._epochs.total)
            case Metrics() if not self._repeated:
                return _points(script_metrics(record.metrics, self.keys), record.time, self._epochs.total - 1)
            case Forecast(leak=leak):
                low, high = leak.rate_interval
                forecast = {
                    f"forecast/mib_per_{leak.per}": leak.rate / MIB,
                    f"forecast/mib_per_{leak.per}_low": low / MIB,
                    f"forecast/mib_per_{leak.per}_high": high / MIB,
                    f"forecast/limit_at_{leak.per}": leak.limit_reached_at,
                }
                return _points(forecast, record.time, self._epochs.total if leak.per == "epoch" else record.steps)
        return []

    def in_place_of_epochs(self) -> list[Point]:
        """For a run that has ended without showing an epoch: one point for each sample."""
        points = []
        for step, sample in enumerate(self._without_epochs):
            points += _points(memory_metrics(sample) | leading_metric(sample), sample.time, step)
        self._without_epochs.clear()
        return points


def _points(values: Mapping[str, float | None], time: float, step: int) -> list[Point]:
    return [Point(key, value, int(time * 1000), step) for key, value in values.items() if value is not None]
