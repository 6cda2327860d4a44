"""Growth that the inspections saw in a holder, where noise or a plateau hides it in the totals."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median

from fitguard.analysis.attribute import Share
from fitguard.analysis.causes import holder_cause
from fitguard.analysis.evidence import Evidence
from fitguard.analysis.measure import LASTING_BYTES, Measured
from fitguard.analysis.observed import observe
from fitguard.analysis.series import Series
from fitguard.analysis.signals import HEAP
from fitguard.analysis.trend import Growth
from fitguard.journal.observations import Holder
from fitguard.journal.records import Inspection

_LEAST_SIGHTINGS = 2


def shares_of_holders(series: Series, evidence: Evidence, inspections: Sequence[Inspection]) -> Iterator[Share]:
    """A share for each holder that gained much from look to look, and still had it at the end."""
    own = [found for found in inspections if (found.process, found.phase) == evidence.samples[-1].key]
    sightings: dict[str, list[tuple[float, Holder]]] = {}
    for found in own:
        for holder in found.holders:
            sightings.setdefault(holder.path, []).append((evidence.interval(found)[1], holder))
    for path, seen in sightings.items():
        points = list({position: float(holder.held_bytes) for position, holder in seen}.items())
        rises = [after - before for (_, before), (_, after) in pairwise(points)]
        if len(points) < _LEAST_SIGHTINGS or min(rises) <= 0:
            continue
        rates = [
            rise / (after - before) for rise, ((before, _), (after, _)) in zip(rises, pairwise(points), strict=True)
        ]
        rate = median(rates)
        until = points[-1][0]
        ongoing = any(one.path == path for one in own[-1].holders)
        total = points[-1][1] - seen[0][1].held_bytes + seen[0][1].size
        growth = Growth(rate, min(rates), max(rates), total, max(0, round(until - total / rate)), until)
        if ongoing:
            growth = growth._replace(total=total + _gained_since(until, rate, evidence))
        if growth.total < LASTING_BYTES or series.gained < growth.total / 2:
            continue
        measured = Measured(HEAP, evidence, points, growth, ongoing)
        observed = observe(measured, own)
        for holder in [holder for holder in observed.holders if holder.path == path]:
            yield Share(observed, 1.0, *holder_cause(holder, observed), holder)


def _gained_since(look: float, rate: float, evidence: Evidence) -> float:
    """The last look may lie long before the end. The holder's pace counts from there, as far as the totals rose too."""
    later = [sample for sample in evidence.samples if evidence.position(sample) >= look]
    if not later:
        return 0
    return max(0, min(rate * (evidence.position(later[-1]) - look), later[-1].held - later[0].held))
