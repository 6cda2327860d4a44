"""The names under which a sample appears in MLflow."""

import math
import re

from fitguard.records import Sample
from fitguard.reports.report import Report
from fitguard.sizes import MIB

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


def memory_metrics(sample: Sample) -> dict[str, float]:
    metrics = {
        f"memory/{name}": value / divisor
        for name, field, divisor, _ in METRICS
        if (value := getattr(sample, field)) is not None
    }
    for device, (current, peak) in sample.gpus.items():
        prefix = f"memory/{device.replace(':', '')}"
        metrics |= {f"{prefix}_mib": current / MIB, f"{prefix}_peak_mib": peak / MIB}
        if device in sample.gpu_reserved:
            metrics[f"{prefix}_reserved_mib"] = sample.gpu_reserved[device] / MIB
    return metrics


def script_metrics(metrics: dict[str, float | None]) -> dict[str, float]:
    return {valid_key(name): math.nan if value is None else value for name, value in metrics.items()}


def summary_metrics(report: Report) -> dict[str, float]:
    """The figures that a run has once."""
    sizes = {
        "summary/peak_mib": report.peak_bytes,
        "summary/mean_mib": report.profile.mean_bytes,
        "summary/recommended_limit_mib": report.profile.recommended_limit_bytes,
    }
    metrics = {name: size / MIB for name, size in sizes.items() if size is not None}
    for each in report.profile.functions:
        figures = {"calls": each.calls, "seconds": each.seconds}
        figures |= {"peak_mib": each.peak_bytes / MIB, "retained_mib": each.retained_bytes / MIB}
        metrics |= {valid_key(f"profile/{each.name[:200]}/{name}"): value for name, value in figures.items()}
    return metrics


def valid_key(name: str) -> str:
    """MLflow rejects a whole batch for one key that it does not like."""
    parts = re.sub(r"[^\w\-. /]|\.(?=\.)", "_", name).split("/")
    return "/".join(part for part in parts if part.strip("."))[:250].rstrip("/") or "_"
