"""The curves that stand for a run, and the geometry of their charts. The template draws them as SVG."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil, floor, log10
from operator import attrgetter
from typing import NamedTuple

from fitguard.analysis.creep import finished_peaks
from fitguard.analysis.findings import Finding
from fitguard.analysis.run import Run
from fitguard.analysis.signals import signals_of
from fitguard.journal.enums import Resource, Severity
from fitguard.journal.past import Footprint
from fitguard.reports.report import Report
from fitguard.sizes import GIB, MIB, format_size

WIDTH = 860
HEIGHT = 280
LEFT = 72
RIGHT = 844
TOP = 28
BOTTOM = 244
_LEAST_RANGE = 16 * MIB
_MOST_FIT_MARKS = 40

Points = Sequence[tuple[float, float]]


class Curve(NamedTuple):
    """Sizes by epoch, step or second, and the positions at which one fit gives way to the next."""

    label: str
    unit: str
    points: list[tuple[float, int]]
    fit_changes: list[float]
    # Set for a device, which has a limit of its own.
    limit: int | None


def memory_curve(run: Run, findings: list[Finding]) -> Curve | None:
    """The signal that leaks worst, else the live heap of the process that trained longest."""
    leak = next((finding for finding in findings if finding.severity == Severity.LEAK), None)
    series = run.series[leak.key] if leak else run.main_series
    if series is None:
        return None
    unit, track = series.axis(leak.per if leak else None)
    samples = track.samples()
    if leak and leak.resource != Resource.MEMORY:
        label = leak.resource
        read = next(signal.read for signal in signals_of(samples) if signal.name == leak.signal)
    elif (leak and leak.signal != "heap") or (samples and samples[0].live is None):
        label = "anonymous memory"
        read = attrgetter("tree")
    else:
        label = "live heap"
        read = attrgetter("live")
    values = ((track.position(sample), read(sample)) for sample in samples)
    points = [(position, value) for position, value in values if value is not None]
    if len(points) < 2:
        return None
    changes = [(track.position(a) + track.position(b)) / 2 for a, b in pairwise(samples) if a.fit != b.fit]
    return Curve(label, unit, points, changes, samples[-1].gpu_limits.get(label))


@dataclass
class Chart:
    """What the template draws, in the coordinates of the SVG."""

    label: str
    unit: str
    # The points of each line, by its CSS class.
    lines: dict[str, list[tuple[float, float]]]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    # The limit's height is None when it lies far above the data, and it is then only named.
    limit: tuple[float | None, str] | None
    fits: list[float]


def memory_chart(report: Report, run: Run) -> Chart | None:
    curve = memory_curve(run, report.findings)
    if curve is None:
        return None
    first, _ = curve.points[0]
    last, level = curve.points[-1]
    leaks = [leak for leak in report.leaks if leak.signal == report.findings[0].signal]
    lines: dict[str, Points] = {"run": curve.points}
    label = curve.label.capitalize()
    if leaks:
        ahead = ceil((last - first) / 3)
        lines["forecast"] = [(last, level), (last + ahead, level + sum(leak.rate for leak in leaks) * ahead)]
        label += " · dashed: forecast"
    fits = curve.fit_changes if len(curve.fit_changes) <= _MOST_FIT_MARKS else []
    label += " · dotted: a new fit" if fits else ""
    return chart_of(label, curve.unit, lines, curve.limit or report.settings.memory_limit, fits)


def comparison_chart(baseline: Footprint, now: Footprint) -> Chart | None:
    if not (baseline.curve and now.curve):
        return None
    unit = now.unit if now.unit == baseline.unit else f"{now.unit} (baseline: {baseline.unit})"
    return chart_of(
        "Peak memory · grey: the baseline", unit, {"baseline": baseline.curve, "run": now.curve}, from_zero=True
    )


def history_chart(report: Report) -> Chart | None:
    peaks = finished_peaks(report.history)
    if len(peaks) < 2:
        return None
    lines: dict[str, Points] = {"run": list(enumerate(peaks, 1))}
    return chart_of(
        "Peaks of this job's finished runs", "run, oldest first", lines, report.history[-1].limit_bytes, from_zero=True
    )


def chart_of(
    label: str,
    unit: str,
    lines: Mapping[str, Points],
    limit: int | None = None,
    fits: Sequence[float] = (),
    *,
    from_zero: bool = False,
) -> Chart:
    positions = [position for points in lines.values() for position, _ in points]
    values = [value for points in lines.values() for _, value in points]
    first = min(positions)
    last = max(*positions, first + 1)
    low = 0 if from_zero else min(values)
    high = max(*values, low + _LEAST_RANGE)
    drawn = limit is not None and limit <= high + 2 * (high - low)
    scale = GIB if high > 8 * GIB else MIB
    heights = [tick * scale for tick in _ticks(low / scale, max(high, limit if limit and drawn else 0) / scale)]

    def x(position: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * (position - first) / (last - first), 1)

    def y(size: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (size - heights[0]) / (heights[-1] - heights[0]), 1)

    return Chart(
        label=label,
        unit=unit,
        lines={name: [(x(position), y(value)) for position, value in points] for name, points in lines.items()},
        x_ticks=[(x(tick), f"{tick:,}") for tick in _ticks(first, last) if first <= tick <= last],
        y_ticks=[(y(size), f"{size // scale:,} {'GiB' if scale == GIB else 'MiB'}") for size in heights],
        limit=(y(limit) if drawn else None, format_size(limit)) if limit else None,
        fits=list(map(x, fits)),
    )


def _ticks(low: float, high: float) -> list[int]:
    """Round whole numbers that span the range."""
    rough = max(1.0, (high - low) / 5)
    magnitude = 10 ** floor(log10(rough))
    step = next(factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude >= rough)
    return [index * step for index in range(floor(low / step), max(ceil(high / step), floor(low / step) + 1) + 1)]
