"""Turns samples and reports into MLflow's metrics."""

import math
import sys
from collections.abc import Mapping

from fitguard.analysis.series import EpochCount
from fitguard.journal.enums import Unit
from fitguard.journal.records import Attempt, Forecast, Metrics, Peak, Record, Sample, Start, Usage
from fitguard.reports.report import Report
from fitguard.sizes import MIB
from fitguard.tracking.keys import Keys, valid_key
from fitguard.tracking.past_runs import SUFFICIENT_METRIC, TREE_CURVE
from fitguard.tracking.writer import Point, RunWriter

# Metric name, the sample's field, the divisor, and the meaning.
METRICS = (
    ("live_mib", "live", MIB, "Heap in use, with TensorFlow's pool counted by what is used of it"),
    ("rss_mib", "rss", MIB, "Resident memory of the training process"),
    ("anonymous_mib", "tree", MIB, "Anonymous and shared memory of the process and its long-lived workers"),
    ("tensors_mib", "tensors", MIB, "Tensors in TensorFlow's CPU pool (only with oneDNN on)"),
    ("epoch_peak_mib", "peak", MIB, "Highest resident memory within the epoch"),
    ("cgroup_used_mib", "cgroup_used", MIB, "Memory charged to the container, file cache included"),
    ("cgroup_limit_mib", "cgroup_limit", MIB, "The container's limit"),
    ("cleanup_freed_mib", "freed", MIB, "Garbage that cleanup freed"),
    ("cleanup_returned_mib", "returned", MIB, "Heap that cleanup returned to the system"),
    ("python_blocks", "blocks", 1, "Blocks in Python's small-object heap"),
    ("threads", "threads", 1, "Threads of the training process"),
    ("open_files", "files", 1, "Open file descriptors"),
    ("epoch_seconds", "seconds", 1, "Duration of the epoch, without fitguard's pause"),
    ("pause_seconds", "pause", 1, "Duration of cleanup and sampling"),
)
CURVE = "fitguard/memory_mib"
# Under their own names, the script's search for its best run could find ours.
_SCRIPT_PREFIX = "fitguard/script/"
_BY_STEP = ("live_mib", "rss_mib", "anonymous_mib")


def memory_metrics(sample: Sample) -> dict[str, float]:
    figures = ((name, getattr(sample, field), divisor) for name, field, divisor, _ in METRICS)
    metrics = {f"memory/{name}": value / divisor for name, value, divisor in figures if value is not None}
    for device, (current, peak) in sample.gpus.items():
        prefix = f"memory/{device.replace(':', '')}"
        metrics |= {f"{prefix}_mib": current / MIB, f"{prefix}_peak_mib": peak / MIB}
        if device in sample.gpu_reserved:
            metrics[f"{prefix}_reserved_mib"] = sample.gpu_reserved[device] / MIB
    return metrics


def leading_metric(sample: Sample) -> dict[str, float]:
    """The one chart to look at first. MLflow sorts its sections by name, and `forecast/` comes before `memory/`."""
    return {CURVE: sample.held_on_host / MIB}


def script_metrics(metrics: Mapping[str, float | str | None], keys: Keys) -> dict[str, float]:
    """Returns the script's metrics by key. The journal has None for NaN, and "inf" and "-inf" as text."""
    key_of = keys.of({name: _SCRIPT_PREFIX + name for name in metrics})
    return {key_of[name]: math.nan if value is None else float(value) for name, value in metrics.items()}


def summary_metrics(report: Report, keys: Keys) -> dict[str, float]:
    """The figures that a run has once."""
    sizes = {
        "summary/peak_mib": report.peak_bytes,
        "summary/mean_mib": report.profile.mean_bytes,
        "summary/recommended_limit_mib": report.profile.recommended_limit_bytes,
        "summary/baseline_peak_mib": report.comparison.baseline_peak_bytes if report.comparison else None,
        SUFFICIENT_METRIC: report.history[-1].sufficient_bytes,
    }
    metrics = {name: size / MIB for name, size in sizes.items() if size is not None}
    if report.recommended_memory_bytes:
        metrics["summary/recommended_memory_bytes"] = report.recommended_memory_bytes
    values = {}
    texts = {}
    for function in report.profile.functions:
        figures = {"calls": function.calls, "seconds": function.seconds}
        figures |= {"peak_mib": function.peak_bytes / MIB, "retained_mib": function.retained_bytes / MIB}
        for figure, value in figures.items():
            name = f"\0{function.name}/{figure}"  # Never the name of a script's metric.
            values[name] = value
            texts[name] = f"profile/{function.name[:200]}/{figure}"
    return metrics | {key: values[name] for name, key in keys.of(texts).items()}


class Points:
    """Turns a journal's records into points, the same ones each time that it is read."""

    def __init__(self) -> None:
        self.keys = Keys()
        self._epochs = EpochCount()
        self._by_step = EpochCount()
        self._started = 0.0
        self._restarts = 0
        self._repeated = False
        self._without_epochs: list[Sample] = []
        self._by_clock: list[Sample] = []

    def of(self, record: Record) -> list[Point]:
        match record:
            case Sample(ends_epoch=True):
                self._repeated = not self._epochs.add(record)
                if self._repeated:
                    return []
                self._without_epochs.clear()
                values = script_metrics(record.metrics, self.keys) | memory_metrics(record) | leading_metric(record)
                return self._in_lane(values, record.process, record.time)
            case Sample() if record.phase.unit == Unit.SECOND:
                self._by_clock.append(record)
            case Sample():
                if not self._epochs.total:
                    self._without_epochs.append(record)
                figures = memory_metrics(record)
                group = "memory_by_call" if record.phase.number else "memory_by_step"
                lane = self._by_step.lane_of(record.process)
                self._by_step.add(record)
                group = f"process_{lane + 1}/{group}" if lane else group
                shown = {f"{group}/{name}": figures.get(f"memory/{name}") for name in _BY_STEP}
                return _points(shown, record.time, round(record.steps))
            case Start():
                self._started = record.time
            case Usage() if not isinstance(record, Peak):
                return _points({TREE_CURVE: record.size / MIB}, record.time, round(record.time - self._started))
            case Attempt(restart=True):
                self._restarts += 1
                return _points({"summary/restarts": self._restarts}, record.time, self._epochs.total)
            case Metrics() if not self._repeated:
                return self._in_lane(script_metrics(record.metrics, self.keys), record.process, record.time)
            case Forecast(leak=leak):
                low, high = leak.rate_interval
                forecast = {
                    f"forecast/mib_per_{leak.per}": leak.rate / MIB,
                    f"forecast/mib_per_{leak.per}_low": low / MIB,
                    f"forecast/mib_per_{leak.per}_high": high / MIB,
                    f"forecast/limit_at_{leak.per}": leak.limit_reached_at,
                }
                return _points(
                    forecast, record.time, self._epochs.total if leak.per == "epoch" else round(record.steps)
                )
        return []

    def _in_lane(self, values: Mapping[str, float], process: str, time: float) -> list[Point]:
        """Each further process that trains beside the first has curves of its own."""
        lane = self._epochs.lane_of(process)
        named = {valid_key(f"process_{lane + 1}/{key}") if lane else key: value for key, value in values.items()}
        return _points(named, time, self._epochs.epochs_of(process) - 1)

    def in_place_of_epochs(self) -> list[Point]:
        """For a run that has ended without showing an epoch: one point for each sample."""
        points = []
        by_clock = [] if self._epochs.total else self._by_clock
        for step, sample in enumerate(self._without_epochs or by_clock):
            points += _points(memory_metrics(sample) | leading_metric(sample), sample.time, step)
        self._without_epochs.clear()
        self._by_clock.clear()
        return points


def _points(values: Mapping[str, float | None], time: float, step: int) -> list[Point]:
    return [Point(key, value, int(time * 1000), step) for key, value in values.items() if value is not None]


def log_to_active_run(sample: Sample) -> None:
    """Log to the user's run, if they have imported MLflow and started one. Their own metrics are left to them."""
    mlflow = sys.modules.get("mlflow")
    if mlflow is not None and sample.ends_epoch and mlflow.active_run() is not None:
        points = _points(memory_metrics(sample), sample.time, sample.epochs - 1)
        RunWriter(mlflow.MlflowClient(), mlflow.active_run().info.run_id).points(points)
