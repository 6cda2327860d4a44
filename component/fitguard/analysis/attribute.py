"""The verdict's second step: splits growth into a share for each holder or cause, and a rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from fitguard.analysis.causes import BOUNDED_BUFFER, UNKNOWN, Cause, Match, causes_at_work, holder_cause
from fitguard.analysis.measure import Measured
from fitguard.analysis.observed import Observed, observe
from fitguard.journal.observations import GRAPHS, NATIVE_KINDS, Holder, Location, Site
from fitguard.journal.records import Inspection

# A rest below this share of the growth is the error in the holders' sizes.
_SIZE_ERROR = 0.2
# A holder or a line below this share of the growth is a bystander.
_LEAST_SHARE = 0.02
# A holder that grew this much faster than the signal did has its bytes elsewhere.
_IMPLAUSIBLE = 4.0
_IN_POOLS = {
    "tensors",
    "device arrays",
    GRAPHS,
    "variables",
    "closures",
    "exceptions",
    "histories",
    "models",
    "datasets",
}
_NEARBY_LINES = 12


@dataclass(frozen=True)
class Share:
    """A part of one signal's growth."""

    observed: Observed
    fraction: float
    cause: Cause
    match: Match = Match()  # noqa: RUF009 (it is immutable)
    holder: Holder | None = None
    sites: Sequence[Site] = ()

    @property
    def measured(self) -> Measured:
        return self.observed.measured

    @property
    def total(self) -> float:
        return self.fraction * self.measured.growth.total

    @property
    def rate(self) -> float:
        return self.fraction * self.measured.growth.rate

    @property
    def locations(self) -> list[Location]:
        """The lines to look at, the best first."""
        adding = self.holder.locations if self.holder else []
        allocating = [site.location for site in self.sites]
        ranked = [*self.match.locations[:1], *adding[:1], *allocating, *adding, *self.match.locations]
        return list(dict.fromkeys(ranked))[:4]

    @property
    def cap(self) -> tuple[int, int] | None:
        """The bytes that its holder has now and will have when full, if that is known."""
        if self.measured.buffer:
            return self.measured.buffer[1:]
        holder = self.holder
        if holder is None or holder.cap_items is None:
            return None
        held = max(holder.held_bytes, round(self.total) if holder.contents[0] in NATIVE_KINDS else 0)
        return held, held * holder.cap_items // max(1, holder.length)


def attribute(measured: Measured, inspections: Sequence[Inspection]) -> list[Share]:
    """The shares, whose fractions add up to one."""
    if measured.buffer:
        return [Share(Observed(measured), 1.0, BOUNDED_BUFFER)]
    observed = observe(measured, inspections)
    holders = [holder for holder in observed.holders if _can_hold(holder, measured)]
    grown = _grown(observed, sum(holder.size for holder in holders))
    shares = list(_holder_shares(observed, holders, grown))
    rest = 1 - sum(share.fraction for share in shares)
    if rest > _SIZE_ERROR:
        by_items = sorted(shares, key=lambda share: -share.holder.items if share.holder else 0)
        hiding = [share for kind in NATIVE_KINDS for share in by_items if _hides(share, kind)]
        if hiding:
            shares[shares.index(hiding[0])] = replace(hiding[0], fraction=hiding[0].fraction + rest)
        else:
            others = [site for site in observed.sites if not any(site in share.sites for share in shares)]
            shares += _cause_shares(replace(observed, sites=_large(others)), rest, grown)
    whole = sum(share.fraction for share in shares)
    return [replace(share, fraction=share.fraction / whole) for share in shares if share.fraction]


def _can_hold(holder: Holder, measured: Measured) -> bool:
    signal = measured.signal
    if not signal.in_bytes:
        return signal.name == "files" and holder.contents[:1] == ["log handlers"]
    if signal.is_pool:
        return not _IN_POOLS.isdisjoint(holder.contents)
    is_mapped = holder.contents[:1] == ["mappings"]
    sees_heap = signal.name in ("heap", "workers") or measured.evidence.samples[-1].live is None
    return (is_mapped and signal.name != "heap") or (not is_mapped and sees_heap)


def _grown(observed: Observed, held: float) -> float:
    """The growth between the first and the last inspection. The steps give it better where one lay within an epoch."""
    measured = observed.measured
    samples = measured.evidence.samples
    per_step = (measured.points[-1][0] - measured.points[0][0]) / max(1, samples[-1].steps - samples[0].steps)
    sizes = [measured.growth.rate * span for span in (observed.span, observed.steps * per_step) if span > 0]
    return min(sizes, key=lambda size: abs(size - held))


def _holder_shares(observed: Observed, holders: Sequence[Holder], grown: float) -> Iterator[Share]:
    signal = observed.measured.signal
    # A count of files, or the memory of workers, cannot be set against the holders' bytes.
    whole = sum(holder.size for holder in holders) if signal.name == "workers" or not signal.in_bytes else grown
    for holder in holders:
        fraction = holder.size / max(1, whole)
        if _LEAST_SHARE <= fraction <= _IMPLAUSIBLE or (holder.contents[0] in NATIVE_KINDS and _keeps_adding(holder)):
            cause, match = holder_cause(holder, observed)
            sites = [site for site in _large(observed.sites) if _feeds(site, holder)]
            yield Share(observed, min(fraction, 1.0), cause, match, holder, sites)


def _hides(share: Share, kind: str) -> bool:
    """Whether a share may hold more than was measured. A handler holds files, and hardly any memory."""
    holder = share.holder
    return holder is not None and _keeps_adding(holder) and holder.contents[0] == kind != "log handlers"


def _keeps_adding(holder: Holder) -> bool:
    """A sum of losses has no items, and grows by its graph."""
    return holder.items > 1 or (holder.contents[0] == GRAPHS and not holder.items)


def _cause_shares(observed: Observed, rest: float, grown: float) -> Iterator[Share]:
    """Gives the rest to each cause that was seen at work, as far as that cause can account for it."""
    for cause, match in causes_at_work(observed):
        fraction = min(rest, match.most_bytes / grown)
        if fraction > _LEAST_SHARE:
            yield Share(observed, fraction, cause, match, sites=observed.sites)
            rest -= fraction
        if rest <= _SIZE_ERROR:
            return
    yield Share(observed, rest, UNKNOWN, sites=observed.sites)


def _large(sites: Sequence[Site]) -> list[Site]:
    largest = max((site.size for site in sites), default=0)
    return [site for site in sites if site.size >= _SIZE_ERROR * largest]


def _feeds(site: Site, holder: Holder) -> bool:
    here = site.location
    near = (here.file == line.file and 0 <= line.line - here.line <= _NEARBY_LINES for line in holder.locations)
    return not holder.locations or any(near)
