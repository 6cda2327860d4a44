"""Tells a slow rise in a job's peaks from their noise."""

from collections.abc import Sequence
from itertools import combinations
from math import sqrt
from statistics import median

import msgspec

from fitguard.journal.enums import Ending
from fitguard.journal.past import PastRun

RUNS_IN_A_TREND = 30
_FEWEST_RUNS = 6
# Noise alone passes this in one job of a hundred.
_LEAST_SCORE = 2.33
_LEAST_RISE = 0.05


class Trend(msgspec.Struct, kw_only=True):
    """How the peaks of a job's finished runs move."""

    runs: int
    bytes_per_run: int
    rising: bool


def finished_peaks(runs: Sequence[PastRun]) -> list[int]:
    """The latest peaks, oldest first. That of a run which ended early says nothing of the job's."""
    peaks = [run.peak_bytes for run in runs if run.ending == Ending.FINISHED and run.trained and run.peak_bytes]
    return peaks[-RUNS_IN_A_TREND:]


def trend_of(runs: Sequence[PastRun]) -> Trend | None:
    """Mann and Kendall's test, with the median slope, so that one odd night moves neither."""
    peaks = finished_peaks(runs)
    count = len(peaks)
    if count < _FEWEST_RUNS:
        return None
    slopes = [(late - early) / (j - i) for (i, early), (j, late) in combinations(enumerate(peaks), 2)]
    balance = sum((slope > 0) - (slope < 0) for slope in slopes)
    score = (balance - 1) / sqrt(count * (count - 1) * (2 * count + 5) / 18)
    slope = median(slopes)
    is_large = slope * (count - 1) > _LEAST_RISE * median(peaks)
    return Trend(runs=count, bytes_per_run=round(slope), rising=score > _LEAST_SCORE and is_large)
