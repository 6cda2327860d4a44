"""Looks into a process whenever its memory has risen well past the last look, and leaves it alone otherwise."""

import math
import os
import signal
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from typing import Any

from fitguard.inspection.adapter import Adapter, Buffers
from fitguard.inspection.inspector import Inspector
from fitguard.journal.observations import NATIVE_KINDS, Site
from fitguard.journal.records import Inspection, Record, Sample
from fitguard.log import log
from fitguard.probes.workers import descendants
from fitguard.recorder.cleanup import Cleaner
from fitguard.recorder.reporter import Reporter
from fitguard.recorder.tracing import Tracing
from fitguard.settings.settings import DEFAULT_TOLERANCE, Settings
from fitguard.sizes import KIB, MIB

# Looks lie this share of the growth so far apart, so their number grows only with its logarithm.
_SHARE_BETWEEN_LOOKS = 0.3
_SHARE_WHEN_SHORT_OF_TIME = 1.0
_LEAST_MAPPED_RISE = 4 * MIB
_LEAST_COUNTED_RISE = 3
# The clock looks only at so large a rise, since it runs beside any code at all.
_LEAST_RISE_BY_CLOCK = 8 * MIB
# A holder that has gained so much is looked at again once the samples have grown by this share, whatever the totals do.
_FOLLOWED_RISE = 4 * MIB
_SHARE_BETWEEN_FOLLOWING_LOOKS = 0.5
# Once the chores have used the rest of the reserve, looks lie further apart.
_SPARED = 0.75
_MOST_OVERHEAD_OF_A_LOOK = 2 * MIB
# Warm-up can leave two looks without a holder, and must not be traced.
_LOOKS_BEFORE_A_TRACE = 3
_LEAST_TRACED_RISE = 2 * MIB
_SAMPLES_KEPT = 16
# These have a line, and say nothing of what it keeps.
_VAGUE_EVENTS = ("fit", "foreign call")
# Ignored by default, so a worker that is not Python, or has no handler yet, takes no notice.
_WORKER_REQUEST = signal.SIGURG


class _Course:
    """The levels of one kind of sample. Those at the ends of epochs and those between steps differ."""

    def __init__(self, first: Sample) -> None:
        self._first = _levels(first)
        self._highest_seen = self._first
        self.recent: deque[Sample] = deque(maxlen=_SAMPLES_KEPT)
        self._own_level: int | None = None
        self.samples = 0
        self.next_look = math.inf
        # The latest looks in a row that found no holder for most of their rise, as those rises.
        self.unexplained: list[int] = []

    def has_risen(self, sample: Sample, least_rises: Sequence[float], share: float) -> bool:
        rows = zip(_levels(sample), self._highest_seen, self._first, least_rises, strict=True)
        return any(level > seen + max(least, share * (seen - first)) for level, seen, first, least in rows)

    def note_holders(self, found: Inspection) -> None:
        """What a look of the other kind has explained is no open rise of this one."""
        if self._own_level is not None:
            self._own_level += sum(holder.size for holder in found.holders if holder.locations)

    def note_look(self, sample: Sample, found: Inspection | None, share: float) -> None:
        self._highest_seen = list(map(max, self._highest_seen, _levels(sample)))
        is_large = _levels(sample)[0] - self._first[0] > _FOLLOWED_RISE
        follows = any(holder.size > _FOLLOWED_RISE for holder in found.holders) if found else is_large
        self.next_look = (1 + share) * self.samples if follows else math.inf
        level = _own_level(sample)
        rise = level - (self._own_level or level)
        self._own_level = level
        is_open = found is not None and rise > 0 and not _explains(found, rise) and not sample.fills_unsized_cache
        self.unexplained = [*self.unexplained, rise] if is_open else []


class Looks:
    def __init__(
        self,
        inspector: Inspector,
        tracing: Tracing,
        cleaner: Cleaner,
        reporter: Reporter,
        emit: Callable[[Record], None],
        *,
        by_clock: bool,
    ) -> None:
        """The clock's looks run in a thread of ours, so they neither collect nor trace."""
        self._by_clock = by_clock
        self.buffers: dict[Adapter, Buffers] = {}
        self.settings = Settings()
        self._inspector = inspector
        self._tracing = tracing
        self._cleaner = cleaner
        self._reporter = reporter
        self._emit = emit
        self._courses: dict[bool, _Course] = {}
        self._overhead = 0

    def review(self, sample: Sample, measure_again: Callable[[Sample], None]) -> None:
        """Looks if `sample` calls for that, and adds to it what is known of the buffers and of our own memory."""
        sample.overhead = self._overhead
        sites = None
        if self._tracing.is_running:
            sites = self._tracing.review(sample)
            if sites is None:
                sample.traced = True
                return
        if sample.ends_epoch not in self._courses:
            self._courses[sample.ends_epoch] = _Course(sample)
        course = self._courses[sample.ends_epoch]
        course.samples += 1
        is_due = course.samples >= course.next_look or self._has_risen(course, sample)
        looks = sites is not None or (sample.settled and is_due)
        found = self._look(sample, measure_again, sites) if looks else None
        for buffers in list(self.buffers.values()):
            buffers.fill(sample)
        course.recent.append(sample)
        if looks:
            course.note_look(sample, found, self._spacing(_SHARE_BETWEEN_FOLLOWING_LOOKS))
        if found and sample.ends_epoch and False in self._courses:
            self._courses[False].note_holders(found)
        if looks and not self._by_clock:
            least = min(_LEAST_TRACED_RISE, self.settings.allow_growth or _LEAST_TRACED_RISE)
            if len(course.unexplained) >= _LOOKS_BEFORE_A_TRACE and sum(course.unexplained) > least:
                self._tracing.begin(list(course.recent))

    def stop_tracing(self, epochs: int, steps: float) -> None:
        self._tracing.stop()
        sites = self._tracing.take_sites()
        if sites:
            self._inspect(epochs, steps, sites)

    def _has_risen(self, course: _Course, sample: Sample) -> bool:
        least_held = 2 * max(4 * KIB, min(self.settings.tolerance, DEFAULT_TOLERANCE))
        share = self._spacing(_SHARE_BETWEEN_LOOKS)
        if self._by_clock:
            return course.has_risen(sample, (_LEAST_RISE_BY_CLOCK, math.inf, math.inf), share)
        return course.has_risen(sample, (least_held, _LEAST_MAPPED_RISE, _LEAST_COUNTED_RISE), share)

    def _spacing(self, usual: float) -> float:
        return usual if self._cleaner.budget.available(_SPARED) else _SHARE_WHEN_SHORT_OF_TIME

    def _has_time(self) -> bool:
        return self._cleaner.budget.available(sparing=0.5)

    def _look(
        self, sample: Sample, measure_again: Callable[[Sample], None], sites: Sequence[Site] | None
    ) -> Inspection | None:
        found = None
        # The clock leaves half of the budget to the collections of any training that follows.
        with nullcontext() if self._by_clock and not self._has_time() else self._cleaner.budget.spending():
            if not self._by_clock and (sites is not None or not sample.cleanup.startswith("full")):
                self._cleaner.collect()
                sample.cleanup = "full"
                sample.settled = True
                measure_again(sample)
            before = self._cleaner.read_levels().in_use
            with self._reporter.guard("looking for the cause"):
                found = self._inspect(sample.epochs, sample.steps, sites or ())
                if sample.workers and self._reporter.is_supervised:
                    _ask_workers()
            # Only a full collection empties Python's free lists, which would pass for overhead until the next.
            if not self._by_clock:
                self._cleaner.collect()
            left_behind = self._cleaner.read_levels().in_use - before
        # Bounded, since the script's other threads allocate meanwhile.
        self._overhead += min(max(0, left_behind), _MOST_OVERHEAD_OF_A_LOOK)
        return found

    def _inspect(self, epochs: int, steps: float, sites: Sequence[Site]) -> Inspection | None:
        found = self._inspector.inspect(epochs, steps, sites, self._follow)
        holders = [(holder.path, holder.size) for holder in found.holders] if found else "not known yet"
        log.debug("inspected at epoch %d, step %d: the holders that grew are %s", epochs, steps, holders)
        if found:
            self._emit(found)
        return found

    def _follow(self, reached: list[Any]) -> None:
        for buffers in list(self.buffers.values()):
            buffers.follow(reached)


def _levels(sample: Sample) -> list[int]:
    return [sample.held - sample.overhead, sample.mapped_outside_heap or 0, (sample.threads or 0) + (sample.files or 0)]


def _own_level(sample: Sample) -> int:
    """What memray could find an allocating line for."""
    buffered = sum(held for held, _ in sample.buffers.values()) + (sample.prefetched or 0)
    return sample.held - sample.overhead - (sample.workers or 0) - buffered


def _explains(found: Inspection, rise: int) -> bool:
    holders = [holder for holder in found.holders if holder.locations]
    return (
        2 * sum(holder.size for holder in holders) >= rise
        or any(holder.contents[0] in NATIVE_KINDS for holder in holders)
        or any(event.location and event.kind not in _VAGUE_EVENTS for event, _ in found.events)
    )


def _ask_workers() -> None:
    """Has each worker inspect itself. `sitecustomize` makes them listen."""
    for pid in descendants(os.getpid()):
        with suppress(OSError):
            os.kill(pid, _WORKER_REQUEST)
