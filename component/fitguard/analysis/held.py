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
        total = points[-1][1] - seen[0][1].held_bytes + seen[0][1].size
        if len(points) < _LEAST_SIGHTINGS or min(rises) <= 0 or total < LASTING_BYTES or series.gained < total / 2:
            continue
        rates = [
            rise / (after - before) for rise, ((before, _), (after, _)) in zip(rises, pairwise(points), strict=True)
        ]
        rate = median(rates)
        until = points[-1][0]
        growth = Growth(rate, min(rates), max(rates), total, max(0, round(until - total / rate)), until)
        measured = Measured(HEAP, evidence, points, growth, ongoing=any(one.path == path for one in own[-1].holders))
        observed = observe(measured, own)
        for holder in [holder for holder in observed.holders if holder.path == path]:
            yield Share(observed, 1.0, *holder_cause(holder, observed), holder)
