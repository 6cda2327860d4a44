"""The verdict's first step: finds which signals of a process grow."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from fitguard.analysis import buffers
from fitguard.analysis.evidence import MIN_EPOCHS, Evidence
from fitguard.analysis.signals import HEAP, MAPPINGS, POOL, Reader, Signal, signals_of
from fitguard.analysis.trend import MIN_RISES, Growth, Point, growth_at_end, rising_floor
from fitguard.journal.enums import Unit
from fitguard.sizes import MIB

# Growth that stopped only because its loop did still counts from this size on.
LASTING_BYTES = 64 * MIB
_MOST_LOOP_ENDS = 8


@dataclass(frozen=True)
class Measured:
    """The growth of one signal."""

    signal: Signal
    evidence: Evidence
    points: Sequence[Point]
    growth: Growth
    ongoing: bool = True
    # False for growth that was given back, or ended while it was small.
    counts: bool = True
    # For a tf.data cache, which is measured apart: its name, its bytes now, and its bytes when full.
    buffer: tuple[str, int, int] | None = None


def measure(evidence: Evidence) -> list[Measured]:
    found = [measured for signal in signals_of(evidence.samples) for measured in _measure(signal, evidence)]
    heap = next((one for one in found if one.signal is HEAP and one.ongoing and not one.buffer), None)
    pool = next((one for one in found if one.signal is POOL and one.ongoing), None)
    if heap and pool and pool.growth.certain:
        return [_summed(heap, pool), *(one for one in found if one is not heap and one is not pool)]
    return found


def ended(measured: Measured, lowest_after: float) -> Measured:
    """Growth whose loop has ended, by as much of it as was never given back."""
    growth = measured.growth
    given_back = max(0, dict(measured.points)[growth.until] - lowest_after)
    return replace(measured, ongoing=False, counts=growth.total - given_back > LASTING_BYTES)


def _measure(signal: Signal, evidence: Evidence) -> Iterator[Measured]:
    samples = evidence.samples
    points = _points(signal.read, evidence)
    # Growth counts only as far as these series show it too.
    backings = [_points(signal.mapped, evidence)] if signal.mapped else []
    # Where the heap cannot be read, its growth shows in the memory outside it.
    holds_buffers = signal is (MAPPINGS if samples[-1].live is None else HEAP)
    if holds_buffers and len(points) == len(samples):
        for name, (held, cap) in buffers.with_known_cap(samples).items():
            filling = buffers.held_by(name, samples, points)
            if _rise(points) < _rise(filling) / 2:
                continue  # It was full before these samples began.
            points = buffers.subtracted(points, filling)
            growth = growth_at_end(filling)
            if growth:
                yield Measured(signal, evidence, filling, growth, buffer=(name, held, cap))
    if (holds_buffers or signal is POOL) and len(points) == len(samples) and any(s.prefetched for s in samples):
        backings.append(buffers.without_prefetched(points, samples, in_pool=signal is POOL))
    if points:
        candidates = list(_candidates(signal, evidence, points, backings))
        if candidates:
            yield max(candidates, key=lambda measured: measured.growth.total * (100 if measured.counts else 1))


def _candidates(
    signal: Signal, evidence: Evidence, points: Sequence[Point], backings: Sequence[Sequence[Point]]
) -> Iterator[Measured]:
    """The growth up to the last sample, and to the end of each earlier loop."""
    last = points[-1][0]
    loop_ends = _loop_ends(evidence) if _rise(points) > LASTING_BYTES else []
    for until in dict.fromkeys([last, *loop_ends]):
        growths = [growth_at_end([point for point in series if point[0] <= until]) for series in (points, *backings)]
        if None in growths and evidence.per == Unit.SECOND and signal is HEAP:
            floor = rising_floor(points)
            growths = [floor if floor and floor.total > LASTING_BYTES else None]
        if None in growths:
            continue
        measured = Measured(signal, evidence, points, min(filter(None, growths), key=lambda growth: growth.rate))
        if until in loop_ends:
            yield ended(measured, min(level for position, level in points if position > until))
        else:
            yield measured


def _points(read: Reader, evidence: Evidence) -> list[Point]:
    """The levels without the step up into each new loop: code that runs once can take only so many of those."""
    points: list[Point] = []
    loops = set()
    steps = 0.0
    for sample in evidence.samples:
        level = read(sample)
        if level is not None:
            if points and sample.phase.site not in loops:
                steps += max(0, level - steps - points[-1][1])
            loops.add(sample.phase.site)
            points.append((evidence.position(sample), level - steps))
    return points


def _rise(points: Sequence[Point]) -> float:
    return points[-1][1] - min(level for _, level in points)


def _loop_ends(evidence: Evidence) -> list[float]:
    """The last position of each long fit, and of each loop that the script never came back to."""
    samples = evidence.samples
    last_of_loop = {sample.phase.site: sample for sample in samples}
    ends = []
    for index, (sample, following) in enumerate(pairwise(samples)):
        is_long = index >= MIN_RISES and samples[index - MIN_RISES].fit == sample.fit
        fit_ends = following.fit != sample.fit and is_long and evidence.position(sample) >= MIN_EPOCHS
        if fit_ends or last_of_loop[sample.phase.site] is sample:
            ends.append(evidence.position(sample))
    return ends[-_MOST_LOOP_ENDS:]


def _summed(heap: Measured, pool: Measured) -> Measured:
    larger = max(heap.growth, pool.growth, key=lambda growth: growth.total)
    growth = larger._replace(
        rate=heap.growth.rate + pool.growth.rate,
        low=heap.growth.low + pool.growth.low,
        high=heap.growth.high + pool.growth.high,
        total=heap.growth.total + pool.growth.total,
    )
    in_pool = dict(pool.points)
    points = [(position, level + in_pool[position]) for position, level in heap.points if position in in_pool]
    return replace(heap, points=points, growth=growth)
