"""Gathers what a later run is compared with: the peak, its lines, and the facts that could explain them."""

import os
import shlex
from collections.abc import Sequence

from fitguard.analysis.peak import PeakPart, parts_at_peak
from fitguard.analysis.run import Run, assess_run
from fitguard.journal.past import Footprint, LineSize

# The environment report has the versions of these, in the runs of every release.
_ALWAYS_LISTED = ("tensorflow", "keras", "tf_keras", "mlflow")


def footprint_of(run: Run, parts: Sequence[PeakPart] | None = None) -> Footprint:
    parts = parts_at_peak(run, assess_run(run, run.settings).findings) if parts is None else parts
    series = run.main_series
    unit, track = series.axis() if series else ("epoch", None)
    curve = [(round(track.position(sample)), sample.need) for sample in track.samples() if sample.need] if track else []
    devices: dict[str, int] = {}
    for one in run.series.values():
        devices |= {name: max(peak, devices.get(name, 0)) for name, peak in one.device_peaks.items() if peak}
    environment = run.start.host | run.framework
    listed = {name.replace("_", "-"): environment[name] for name in _ALWAYS_LISTED if environment.get(name)}
    return Footprint(
        peak_bytes=run.peak,
        is_trial=bool(run.settings.trial),
        lines=[_line_size(run, part) for part in parts if not part.refused],
        devices=devices,
        facts=_facts(run),
        packages=listed | run.workload.get("packages", {}),
        lists_all_packages="packages" in run.workload,
        unit=unit,
        curve=curve,
    )


def _line_size(run: Run, part: PeakPart) -> LineSize:
    texts = [run.source.get(place.file, {}).get(place.line, "").strip() for place in part.locations[:1]]
    name = part.name.removeprefix(run.start.directory + os.sep)
    return LineSize(name=name, key="".join(texts) or name, bytes=part.bytes)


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
