"""Splits the job's memory at a moment into parts, each with the line that allocated it."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import msgspec

from fitguard.analysis.findings import Finding
from fitguard.analysis.peak_causes import (
    ALLOCATION,
    COPYING_WORKERS,
    GROWTH,
    IMPORTS,
    OTHER_PROGRAM,
    READS_PIPELINE,
    STAGES,
    UNREAD,
    PeakCause,
    calls_text,
    peak_cause,
)
from fitguard.analysis.run import Run
from fitguard.journal.enums import Resource, Severity, StopReason, Unit
from fitguard.journal.observations import Location, Stack
from fitguard.journal.records import COPIES, Rise, Usage, pid_of
from fitguard.sizes import MIB

_MOST_PARTS = 12
_SECONDS_OF_A_READING = 1.0
# These wrap the call that the user made.
_WRAPPERS = (
    "error_handler",
    "wrapper",
    "wrapped",
    "inner",
    "inner_f",
    "safe_patch_function",
    "decorate_context",
    "_wrapped_call_impl",
    "_call_impl",
    "reraise_with_filtered_traceback",
)


class PeakPart(msgspec.Struct, kw_only=True):
    """An entry of `at_peak` in report.json."""

    bytes: int
    kind: str
    locations: list[Location] = []
    # The library's function that the line called.
    inside: str | None = None
    process: str
    holder: str | None = None
    cause: str
    fix: str
    # True for memory that was asked for and refused, which is no part of `peak_bytes`.
    refused: bool = False

    @property
    def name(self) -> str:
        if self.locations:
            return f"{self.locations[0].file}:{self.locations[0].line}"
        return self.inside or self.kind


@dataclass
class _Piece:
    """What is left of one rise."""

    size: float
    rise: Rise


class _Ledger:
    """The rises that each process still holds. A fall is taken off the latest."""

    def __init__(self) -> None:
        self._held: defaultdict[str, list[tuple[int, int, Rise]]] = defaultdict(list)

    def add(self, rise: Rise) -> None:
        held = self._held[rise.process]
        while held and held[-1][0] >= rise.low:
            held.pop()
        held.append((rise.low, rise.high, rise))

    def pieces(self, usage: Usage) -> list[_Piece]:
        """They add up to the tree's size. Each rise reaches up to the next, since a small one is not read."""
        pieces = []
        for name, level in usage.levels.items():
            held = [entry for entry in self._held[name] if entry[0] < level]
            unread = Rise(time=usage.time, process=name, low=0, high=level)
            bounds = [0, *(low for low, _, _ in held[1:]), level]
            rises = [rise for _, _, rise in held] or [unread]
            pieces += [_Piece(high - low, rise) for (low, high), rise in zip(pairwise(bounds), rises, strict=True)]
        total = sum(piece.size for piece in pieces)
        return [_Piece(piece.size * usage.size / total, piece.rise) for piece in pieces if piece.size]


def add_lines_of_rises(run: Run, findings: Sequence[Finding]) -> None:
    """The clock never traces, so a leak of its that has no line gets the one at which most of the memory rose."""
    for finding in findings:
        if finding.per == Unit.SECOND and finding.severity == Severity.LEAK and not finding.locations:
            began = run.series[finding.key].began or 0
            risen: Counter[Location] = Counter()
            for rise in run.rises:
                if rise.process == pid_of(finding.process) and rise.time > began and rise.stack.locations:
                    risen[rise.stack.locations[0]] += rise.high - rise.low
            finding.locations = [place for place, size in risen.items() if size > risen.total() / 2]


def parts_at_peak(run: Run, findings: Sequence[Finding]) -> list[PeakPart]:
    """Largest first. What an error for a lack of memory asked for comes ahead of them."""
    parts = next(parts_over_time(run, findings, [run.at_peak]))[:_MOST_PARTS] if run.at_peak else []
    error = run.exhausted
    if error and error.stack.frames and run.stop and run.stop.reason == StopReason.MEMORY:
        refused = _part(error.asked or 0, peak_cause(error.stack), error.stack, pid_of(error.process))
        refused.refused = True
        parts.insert(0, refused)
    return parts


def parts_over_time(run: Run, findings: Sequence[Finding], moments: Sequence[Usage]) -> Iterator[list[PeakPart]]:
    """The parts at each of these moments, which come in the order of their times."""
    ledger = _Ledger()
    coming = deque(sorted(run.rises, key=lambda rise: rise.time))
    for usage in moments:
        while coming and (coming[0].time <= usage.time or _began_before(coming[0], usage)):
            ledger.add(coming.popleft())
        pieces = ledger.pieces(usage)
        parts = [*_grown(run, findings, usage, pieces), *_in_stages(run, usage, pieces), *_by_line(run, pieces)]
        yield sorted((part for part in parts if part.bytes >= MIB), key=lambda part: -part.bytes)


def _began_before(rise: Rise, usage: Usage) -> bool:
    """A rise is written only once the reading before it has ended, so it may be noted just after the moment."""
    return (
        rise.time < usage.time + _SECONDS_OF_A_READING
        and rise.low + MIB < usage.levels.get(rise.process, 0) <= rise.high
    )


def _take(pieces: Iterable[_Piece], wanted: float) -> int:
    """Takes up to that many bytes out of the pieces, in their order."""
    taken = 0.0
    for piece in pieces:
        part = min(piece.size, wanted - taken)
        piece.size -= part
        taken += part
    return round(taken)


def _grown(run: Run, findings: Sequence[Finding], usage: Usage, pieces: list[_Piece]) -> Iterator[PeakPart]:
    """Slow growth is read at whatever line happens to run, so a finding's own line replaces those."""
    for finding in findings:
        samples = run.series[finding.key].axis(finding.per)[1].samples()
        pid = pid_of(finding.process)
        if finding.resource != Resource.MEMORY or not finding.locations or finding.signal == "workers" or not samples:
            continue
        began = samples[0].time
        share = min(1, max(0, usage.time - began) / max(1e-3, samples[-1].time - began))
        later = [piece for piece in pieces if piece.rise.process == pid and piece.rise.time > began]
        later.sort(key=lambda piece: set(finding.locations).isdisjoint(piece.rise.stack.locations[:1]))
        yield PeakPart(
            bytes=_take(later, share * finding.total),
            kind=GROWTH.name if finding.severity != Severity.LEAK else finding.kind,
            locations=finding.locations,
            process=pid,
            holder=finding.holder_path,
            cause=(finding.cause if finding.severity == Severity.LEAK else finding.reason) or GROWTH.explanation,
            fix=(finding.fix if finding.severity == Severity.LEAK else None) or GROWTH.fix,
        )


def _in_stages(run: Run, usage: Usage, pieces: list[_Piece]) -> Iterator[PeakPart]:
    """What rose while a pipeline was being read goes to its stages, as far as they hold so much."""
    for stage in sorted(run.stages.values(), key=lambda stage: -(stage.size or 0)):
        pid = pid_of(stage.process)
        since = [piece for piece in pieces if piece.rise.process == pid and piece.rise.time > stage.time]
        reading = [piece for piece in since if READS_PIPELINE.search(calls_text(piece.rise.stack))]
        # A prefetch buffer fills at the start, while the script does anything else.
        taking = since if reading and stage.kind == "prefetch" and stage.size else reversed(reading)
        cause = STAGES[stage.kind]
        part = _part(_take(taking, stage.size or usage.size), cause, Stack(), pid)
        yield msgspec.structs.replace(part, locations=[stage.location], inside=f"Dataset.{stage.kind}")


def _by_line(run: Run, pieces: list[_Piece]) -> Iterator[PeakPart]:
    groups: defaultdict[object, list[_Piece]] = defaultdict(list)
    for piece in pieces:
        cause = _cause_of(piece.rise)
        is_one_part = cause.name in (IMPORTS.name, COPYING_WORKERS.name)
        place = next(iter(piece.rise.stack.locations), _inside_unread(run, piece.rise))
        groups[cause.name if is_one_part else place].append(piece)
    for group in groups.values():
        sizes: Counter[tuple[PeakCause, Stack]] = Counter()
        by_cause: Counter[PeakCause] = Counter()
        for piece in group:
            sizes[_cause_of(piece.rise), piece.rise.stack] += round(piece.size)
            by_cause[_cause_of(piece.rise)] += round(piece.size)
        cause, stack = max(sizes, key=lambda key: (key[0] is not ALLOCATION, by_cause[key[0]], sizes[key]))
        rise = max(group, key=lambda piece: piece.size).rise
        part = _part(sum(sizes.values()), cause, Stack() if cause.name == IMPORTS.name else stack, rise.process)
        if cause in (UNREAD, OTHER_PROGRAM):
            part.inside = _inside_unread(run, rise)
        yield part


def _cause_of(rise: Rise) -> PeakCause:
    if rise.process == COPIES:
        return COPYING_WORKERS
    return OTHER_PROGRAM if rise.program else peak_cause(rise.stack)


def _inside_unread(run: Run, rise: Rise) -> str:
    """Without a stack, the phases still tell when the memory was taken."""
    series = run.main_series
    if rise.program or series is None or series.began is None or series.last is None:
        return rise.program or "the job"
    if rise.time < series.began:
        return "the set-up and the first steps"
    return "training" if rise.time <= series.last.time else "the code after training"


def _part(size: int, cause: PeakCause, stack: Stack, process: str) -> PeakPart:
    called = next((frame for frame in stack.calls if frame.name not in _WRAPPERS), None)
    return PeakPart(
        bytes=size,
        kind=cause.name,
        locations=stack.locations,
        inside=f"{called.file.partition('/')[0].removesuffix('.py')}.{called.name}" if called else None,
        process=process,
        cause=cause.explanation,
        fix=cause.fix,
    )
