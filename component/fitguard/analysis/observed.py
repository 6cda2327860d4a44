"""Sums up what the inspections of a process saw while one signal grew."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec

from fitguard.analysis.measure import Measured
from fitguard.journal.observations import Event, Holder, Reading, Site
from fitguard.journal.records import Inspection

# A memo whose new keys have slowed to this share of their first pace is being hit.
_SLOWED = 0.85


@dataclass
class Observed:
    measured: Measured
    inspections: int = 0
    # The positions of the first and the last inspection.
    first: float = 0
    last: float = 0
    # The steps between them.
    steps: float = 0
    holders: list[Holder] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)
    events: Counter[Event] = field(default_factory=Counter)
    counts: Counter[str] = field(default_factory=Counter)

    @property
    def span(self) -> float:
        return self.last - self.first or 1  # All the inspections may lie within one epoch.

    def times(self, kind: str) -> int:
        return sum(count for event, count in self.events.items() if event.kind == kind)

    def recurring(self, kind: str) -> list[Event]:
        return [event for event, count in self.events.most_common() if event.kind == kind and count >= 2]

    def noted(self, kind: str) -> list[Event]:
        return [event for event, _ in self.events.most_common() if event.kind == kind]

    def piles_up(self, kind: str) -> bool:
        return self.counts[kind] >= 2

    def allocated_in(self, *names: str) -> bool:
        """Whether the largest site's stack passes through one of these library modules."""
        return any(name in frame for name in names for site in self.sites[:1] for frame in site.stack)


def observe(measured: Measured, inspections: Sequence[Inspection]) -> Observed:
    chosen = [inspection for inspection in inspections if _belongs(inspection, measured)]
    observed = Observed(measured, len(chosen))
    if not chosen:
        return observed
    observed.first = measured.evidence.interval(chosen[0])[0]
    observed.last = measured.evidence.interval(chosen[-1])[1]
    observed.steps = chosen[-1].steps[1] - chosen[0].steps[0]
    sightings: dict[str, list[tuple[Inspection, Holder]]] = {}
    for inspection in chosen:
        observed.sites = inspection.sites or observed.sites
        observed.events.update(dict(inspection.events))
        observed.counts.update({kind: after - before for kind, (before, after) in inspection.counts.items()})
        for holder in inspection.holders:
            sightings.setdefault(holder.path, []).append((inspection, holder))
    # What grew only once, and not lately, was filled and is not growing.
    growing = [seen for seen in sightings.values() if len(seen) > 1 or seen[0][0] is chosen[-1]]
    observed.holders = sorted((_summed(seen, inspections) for seen in growing), key=lambda holder: -holder.size)
    return observed


def _belongs(inspection: Inspection, measured: Measured) -> bool:
    if measured.signal.name == "workers":
        return inspection.of_worker  # A worker knows nothing of epochs.
    first, last = measured.evidence.interval(inspection)
    overlaps = last > measured.growth.since and (measured.ongoing or first < measured.growth.until)
    is_own = (inspection.process, inspection.phase) == measured.evidence.samples[-1].key
    return is_own and (overlaps or bool(inspection.sites))


def _summed(sightings: Sequence[tuple[Inspection, Holder]], inspections: Sequence[Inspection]) -> Holder:
    """The holder as it was last seen, with all its growth. One that was emptied meanwhile grew by less."""
    latest = sightings[-1][1]
    size = sum(holder.size for _, holder in sightings)
    items = sum(holder.items for _, holder in sightings)
    if latest.held_bytes and not sightings[-1][0].of_worker:
        # Items that the script is just then using elsewhere seem small, so the count decides where there is one.
        size = size * min(items, latest.length) // items if items else min(size, latest.held_bytes)
        items = min(items, latest.length)
    hits = latest.hits
    if hits is None and latest.reading == Reading.BY_KEY:
        hits = latest.reads.share > 0 if latest.reads.sampled else _slows_down(*sightings[-1], inspections)
    return msgspec.structs.replace(latest, size=size, items=items, hits=hits)


def _slows_down(last: Inspection, memo: Holder, inspections: Sequence[Inspection]) -> bool | None:
    """Whether new keys come more slowly in the later half of all its sightings, not just those of the even growth."""
    own = [seen for seen in inspections if (seen.process, seen.phase) == (last.process, last.phase)]
    gains = [(holder.items, seen) for seen in own for holder in seen.holders if holder.path == memo.path]
    spans = [(items, *(seen.steps if last.steps[1] else seen.epochs)) for items, seen in gains]
    timed = [(items, until - since) for items, since, until in spans if until > since]
    if len(timed) < 2:
        return None
    halves = (timed[: len(timed) // 2], timed[len(timed) // 2 :])
    early, late = (sum(items for items, _ in half) / sum(steps for _, steps in half) for half in halves)
    return late < _SLOWED * early
