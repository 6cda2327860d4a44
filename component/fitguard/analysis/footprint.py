"""Splits a run's peak into its parts, and gathers the facts that could explain them."""

import shlex

from fitguard.analysis.run import Run
from fitguard.analysis.series import Series
from fitguard.journal.past import Footprint, Part
from fitguard.journal.records import BYTES_PER_BLOCK, Sample

# The environment report has the versions of these, in the runs of every release.
_ALWAYS_LISTED = ("tensorflow", "keras", "tf_keras", "mlflow")


def footprint_of(run: Run) -> Footprint:
    series = run.main_series
    unit, track = series.axis() if series else ("epoch", None)
    curve = [(track.position(sample), sample.need) for sample in track.samples() if sample.need] if track else []
    devices: dict[str, int] = {}
    for one in run.series.values():
        devices |= {name: max(peak, devices.get(name, 0)) for name, peak in one.device_peaks.items() if peak}
    environment = run.start.host | run.framework
    listed = {name.replace("_", "-"): environment[name] for name in _ALWAYS_LISTED if environment.get(name)}
    return Footprint(
        peak_bytes=run.peak,
        parts=_parts(run),
        devices=devices,
        facts=_facts(run),
        packages=listed | run.workload.get("packages", {}),
        lists_all_packages="packages" in run.workload,
        unit=unit,
        curve=curve,
    )


def _parts(run: Run) -> dict[Part, int]:
    """Takes the parts from the bottom up, each as far as the peak has room for it."""
    series = max(run.series.values(), key=_highest_need, default=None)
    if run.peak is None or series is None or series.first is None or series.highest is None:
        return {}
    highest = series.highest
    own = run.processes_at_peak.get(series.process.partition("-")[0], run.peak)
    workers = min(run.peak, max(run.peak - own, highest.workers or 0))
    start = min(_kept(series.first), _kept(highest))
    model = None if any(series.device_peaks.values()) else run.workload.get("model_bytes")
    levels = {
        Part.FLOOR: start - (model or 0),
        **({} if model is None else {Part.MODEL: start}),
        Part.GROWTH: _kept(highest),
        Part.EPOCH: (highest.need or 0) - (highest.workers or 0),
        Part.OUTSIDE: run.peak,
    }
    parts = {}
    reached = 0
    for part, level in levels.items():
        parts[part] = max(0, min(level, run.peak - workers) - reached)
        reached += parts[part]
    return parts | {Part.WORKERS: workers}


def _highest_need(series: Series) -> int:
    return (series.highest and series.highest.need) or 0


def _kept(sample: Sample) -> int:
    """What the process holds between steps, without what its allocators keep ready for the next."""
    anonymous = sample.anonymous or 0
    if sample.live is not None:
        heaps = (sample.heap_reserved or anonymous) + BYTES_PER_BLOCK * (sample.blocks or 0)
        anonymous = min(anonymous, sample.live + max(0, anonymous - heaps))
    return anonymous + (sample.shared or 0)


def _facts(run: Run) -> dict[str, str]:
    environment = run.start.host | run.framework
    workload = run.workload
    facts = {
        "batch size": workload.get("batch_size"),
        "parameters": workload.get("parameters") and f"{workload['parameters']:,}",
        "dtype": workload.get("dtype"),
        "bytes of arrays given to fit": workload.get("array_bytes") and f"{workload['array_bytes']:,}",
        "command": shlex.join(run.start.command),
        "git commit": run.start.git and run.start.git.commit[:10],
        "Keras backend": environment.get("keras_backend"),
        "Python": environment.get("python"),
        "allocator": environment.get("allocator"),
        "CPUs": environment.get("host", {}).get("cpus"),
        "variables": " ".join(_variables(environment.get("variables", {}))) or "none",
    }
    return {name: str(value) for name, value in facts.items() if value}


def _variables(variables: dict[str, str]) -> list[str]:
    return [f"{name}={value}" for name, value in sorted(variables.items()) if not name.startswith("MLFLOW_")]
