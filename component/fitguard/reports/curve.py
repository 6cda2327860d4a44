"""The one line of memory over training that stands for a run in its charts."""

from typing import NamedTuple

from fitguard.findings import Finding
from fitguard.verdict.evidence import MIN_EPOCHS
from fitguard.verdict.run import Run
from fitguard.verdict.series import Series
from fitguard.verdict.signals import signals_of


class Curve(NamedTuple):
    label: str
    unit: str
    points: list[tuple[int, int]]


def memory_curve(run: Run, findings: list[Finding]) -> Curve | None:
    """The signal that leaks worst, else the live heap of the process that trained longest."""
    if not run.series:
        return None
    leak = next((finding for finding in findings if finding.severity == "leak"), None)
    series = run.series[leak.process] if leak else max(run.series.values(), key=_length)
    unit = leak.per if leak else "epoch" if series.epochs >= MIN_EPOCHS or not series.by_step.samples() else "step"
    track = series.by_epoch if unit == "epoch" else series.by_step
    samples = track.samples()
    if leak and leak.resource != "memory":
        label, read = leak.resource, next(each.read for each in signals_of(samples) if each.name == leak.signal)
    elif (leak and leak.signal != "heap") or (samples and samples[0].live is None):
        label, read = "anonymous memory", lambda sample: sample.tree
    else:
        label, read = "live heap", lambda sample: sample.live
    points = [(track.position(sample), value) for sample in samples if (value := read(sample)) is not None]
    return Curve(label, unit, points) if len(points) > 1 else None


def _length(series: Series) -> tuple[int, int]:
    return series.epochs, series.last.steps if series.last else 0
