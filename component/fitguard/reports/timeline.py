"""The chart of the whole job's memory over time, stacked by line."""

import itertools
import os
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from fitguard.analysis.peak import parts_over_time
from fitguard.analysis.run import Run, assess_run
from fitguard.journal.records import Rise, Usage
from fitguard.reports.chart import BOTTOM, Chart, chart_of
from fitguard.reports.report import Report, chosen_limit

_MOST_MOMENTS = 150
_MOST_BANDS = 6
_OTHERS = "other lines"


class Timeline(NamedTuple):
    chart: Chart
    # The name and the outline of each band, from the bottom up.
    bands: list[tuple[str, list[tuple[float, float]]]]


def timeline(report: Report, run: Run) -> Timeline | None:
    moments = _moments(run)
    if len(moments) < 2:
        return None
    findings = assess_run(run, report.settings).findings
    root = run.start.directory + os.sep
    sizes: list[Counter[str]] = []
    for parts in parts_over_time(run, findings, moments):
        sizes.append(Counter())
        for part in parts:
            sizes[-1][part.name.removeprefix(root)] += part.bytes
    highest = {name: max(at[name] for at in sizes) for name in dict.fromkeys(name for at in sizes for name in at)}
    largest = sorted(highest, key=lambda name: -highest[name])[:_MOST_BANDS]
    names = [name for name in highest if name in largest]  # In the order in which they were allocated.
    seconds = [moment.time - run.start.time for moment in moments]
    tops: dict[str, list[tuple[float, float]]] = {}
    for count, name in enumerate(names, 1):
        tops[name] = [
            (second, sum(at[lower] for lower in names[:count])) for second, at in zip(seconds, sizes, strict=True)
        ]
    if len(highest) > len(names):
        tops[_OTHERS] = [(second, at.total()) for second, at in zip(seconds, sizes, strict=True)]
    if not tops:
        return None
    chart = chart_of(
        "Memory of all processes, by the line that took it", "seconds", tops, chosen_limit(run), from_zero=True
    )
    outlines = list(chart.lines.values())
    floor = [(x, float(BOTTOM)) for x, _ in outlines[0]]
    bands = [
        (name, [*top, *reversed(below)]) for name, top, below in zip(tops, outlines, [floor, *outlines], strict=False)
    ]
    return Timeline(replace(chart, lines={}), bands)


def _moments(run: Run) -> list[Usage]:
    """The curve's points, the peak and each rise. Of neighbours that are too many to draw, the highest stays."""
    moments = []
    levels: dict[str, int] = {}
    records: list[Usage | Rise] = [
        *run.curve,
        *run.rises,
        *([run.at_peak] if run.at_peak and run.at_peak.levels else []),
    ]
    for record in sorted(records, key=lambda record: record.time):
        levels = record.levels if isinstance(record, Usage) else levels | {record.process: record.high}
        size = min(sum(levels.values()), run.peak or 0)
        moments.append(record if isinstance(record, Usage) else Usage(size=size, time=record.time, levels=levels))
    width = (moments[-1].time - moments[0].time) / _MOST_MOMENTS if moments else 0
    cells = itertools.groupby(moments, key=lambda moment: moment.time // (width or 1))
    return [max(cell, key=lambda moment: moment.size) for _, cell in cells]
