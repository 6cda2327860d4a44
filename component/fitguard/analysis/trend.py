"""Tells growth in one series from noise, steps and sawteeth. docs/verdict.md explains the test."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from math import sqrt
from typing import NamedTuple

Point = tuple[float, float]

MIN_RISES = 3
# How unlikely the evenness of a stretch's rises must be for a random walk. It sets the rate of false alarms.
_SIGNIFICANCE = 0.0005
# A change of phase is a step, not a slope: so many rises may be left out, if they dwarf the others.
_ONE_OFF_STEPS = 2
_DWARFS = 3.0
# The part of a stretch at whose end the growth must still go on.
_TAIL = 0.15


class Growth(NamedTuple):
    rate: float
    low: float
    high: float
    total: float
    since: float
    until: float
    # False for a rise that the test can neither confirm nor dismiss.
    certain: bool = True


class _Stretch(NamedTuple):
    growth: Growth
    # The share of the squared slopes that their mean does not account for.
    unevenness: float


def growth_at_end(points: Sequence[Point]) -> Growth | None:
    """Finds the growth that lasts to the last point."""
    if len(points) < 2:
        return None
    spliced = _without_one_off_fall(points)
    least = 2 * _deepest_dip(spliced)
    certain = _even_growth(points, least)
    doubtful = _even_growth(spliced, least) if spliced is not points else None
    doubtful = doubtful or _uneven_growth(spliced)
    if doubtful and (certain is None or doubtful.total > _DWARFS * certain.total):
        return doubtful._replace(certain=False)
    return certain


def rising_floor(points: Sequence[Point]) -> Growth | None:
    """For samples from the midst of any work: growth if the lowest point of each third lies well above the last's."""
    thirds = [points[part * len(points) // 3 : (part + 1) * len(points) // 3] for part in range(3)]
    lows = [min(third, key=lambda point: point[1]) for third in thirds if third]
    rises = [after - before for (_, before), (_, after) in pairwise(lows)]
    if len(rises) < 2 or min(rises) <= max(rises) / _DWARFS:
        return None
    growth = _growth(points, _without_one_off_steps(lows, 0), margin=0)
    return growth._replace(certain=False)


def _even_growth(points: Sequence[Point], least: float) -> Growth | None:
    """The total is that of the largest significant stretch, and the rate that of the most even one near it."""
    if points[-1][1] - min(level for _, level in points) <= least:
        return None
    stretches = [stretch for stretch in _significant_stretches(points) if stretch.growth.total > least]
    if not stretches:
        return None
    total = max(stretch.growth.total for stretch in stretches)
    large = [stretch for stretch in stretches if stretch.growth.total >= 0.75 * total]
    evenest = min(large, key=lambda stretch: (round(stretch.unevenness, 2), -stretch.growth.total))
    return evenest.growth._replace(total=total)


def _significant_stretches(points: Sequence[Point]) -> Iterator[_Stretch]:
    """Tries ever shorter stretches, for a late start, and ever longer strides, for a leak that comes in bursts."""
    shortest = max(min(len(points) - 1, MIN_RISES + 1), len(points) // 10)
    for stride in _spaced(1, (len(points) - 1) // MIN_RISES):
        strides = points[::-stride]
        for skipped in _spaced(0, len(strides) - 1 - MIN_RISES):
            count = len(strides) - 1 - skipped
            stretch = _tested(strides[count::-1]) if count * stride >= shortest else None
            if stretch and _still_rises(points, stretch.growth, max(2, stride)):
                yield stretch


def _spaced(first: int, last: int) -> Iterator[int]:
    while first <= last:
        yield first
        first += 1 + first // 12


def _tested(points: Sequence[Point]) -> _Stretch | None:
    """Student's test that the mean slope is above zero, which is exact for a random walk."""
    intervals = _without_one_off_steps(points, min(_ONE_OFF_STEPS, len(points) - 1 - MIN_RISES))
    slopes = [slope for slope, _ in intervals]
    mean = sum(slopes) / len(slopes)
    if mean <= 0:
        return None
    scatter = sum((slope - mean) ** 2 for slope in slopes)
    unevenness = scatter / sum(slope**2 for slope in slopes)
    freedom = len(slopes) - 1
    if unevenness ** (freedom / 2) > _SIGNIFICANCE:
        return None
    margin = 2 * sqrt(scatter / freedom / len(slopes))
    return _Stretch(_growth(points, intervals, margin), unevenness)


def _uneven_growth(points: Sequence[Point]) -> Growth | None:
    """Memory that rose again and again, or at every one of a few samples, and was hardly ever given back."""
    needed = min(len(points) - 1, MIN_RISES + 1)
    intervals = _without_one_off_steps(points, min(_ONE_OFF_STEPS, len(points) - 1 - MIN_RISES))
    changes = [slope * width for slope, width in intervals]
    gained = sum(change for change in changes if change > 0)
    rises = sum(change > gained / (4 * len(changes)) for change in changes)
    if rises < min(needed, len(changes)) or sum(changes) < 0.9 * gained:
        return None
    growth = _growth(points, intervals, margin=0)
    growth = growth._replace(low=0.0, high=max(slope for slope, _ in intervals))
    return growth if _still_rises(points, growth, max(2, len(points) // rises)) else None


def _growth(points: Sequence[Point], intervals: Sequence[tuple[float, float]], margin: float) -> Growth:
    rate = sum(slope * width for slope, width in intervals) / sum(width for _, width in intervals)
    since = points[0][0]
    until = points[-1][0]
    return Growth(rate, max(0.0, rate - margin), rate + margin, rate * (until - since), since, until)


def _without_one_off_steps(points: Sequence[Point], most: int) -> list[tuple[float, float]]:
    """The slope and the width of each interval."""
    intervals = sorted(((y1 - y0) / (x1 - x0), x1 - x0) for (x0, y0), (x1, y1) in pairwise(points))
    usual = intervals[-1 - max(0, most)][0]
    return [interval for interval in intervals if interval[0] <= max(usual, _DWARFS * usual)]


def _still_rises(points: Sequence[Point], growth: Growth, intervals: int) -> bool:
    """Whether the tail, which has at least that many intervals of the usual width, rises by a third of the rate."""
    widths = sorted(after[0] - before[0] for before, after in pairwise(points[-intervals - 2 :]))
    length = max(intervals * widths[(len(widths) - 1) // 2], _TAIL * (growth.until - growth.since))
    first = max((index for index, (x, _) in enumerate(points) if x <= growth.until - length), default=0)
    rise = points[-1][1] - min(level for _, level in points[first:])
    return rise > growth.rate * (growth.until - points[first][0]) / 3


def _without_one_off_fall(points: Sequence[Point]) -> Sequence[Point]:
    """Undoes the largest fall, unless it gave back just what had been gained: else something unrelated was freed."""
    levels = [level for _, level in points]
    fall, index = max((before - after, index) for index, (before, after) in enumerate(pairwise(levels), 1))
    others = sum(max(0, before - after) for before, after in pairwise(levels)) - fall
    if fall <= _DWARFS * others or abs(levels[index] - min(levels[:index])) < fall / 4:
        return points
    return [*points[:index], *((x, level + fall) for x, level in points[index:])]


def _deepest_dip(points: Sequence[Point]) -> float:
    """The most that was given back after it had been held for two samples."""
    levels = [level for _, level in points]
    highs = accumulate(map(min, pairwise(levels)), max)
    return max(0.0, *(high - level for high, level in zip(highs, levels[1:], strict=True)))
