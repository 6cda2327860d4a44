"""The names under which a sample appears in MLflow."""

import math
from collections.abc import Mapping

from fitguard.reports.report import Report
from fitguard.schema.records import Sample
from fitguard.schema.sizes import MIB
from fitguard.tracking.jobs import SUFFICIENT_METRIC
from fitguard.tracking.keys import Keys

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
