"""Turns a decided share into the finding that reports show."""

from collections.abc import Mapping
from math import ceil

from fitguard.analysis import advice
from fitguard.analysis.acceptance import suggested_acceptance
from fitguard.analysis.attribute import Share
from fitguard.analysis.causes import BOUNDED_BUFFER, OVERSIZED_BUFFER, REFERENCE_CYCLES, UNKNOWN
from fitguard.analysis.decide import Decision, limit_of
from fitguard.analysis.findings import Finding
from fitguard.analysis.series import Series
from fitguard.journal.enums import Resource, Severity
from fitguard.journal.observations import Location
from fitguard.settings.settings import Settings
from fitguard.sizes import format_size


def finding_of(decision: Decision, severity: Severity, settings: Settings, cells: Mapping[str, str]) -> Finding:
    """`cells` gives the names that a notebook's user knows its made-up files by."""
    share = decision.share
    measured = share.measured
    growth = measured.growth
    per_epoch = measured.evidence.units_per_epoch if measured.signal.in_bytes else None
    cause = share.cause
    if severity == Severity.BOUNDED or decision.room is not None:
        cause = BOUNDED_BUFFER if decision.room is None else OVERSIZED_BUFFER
    fix = advice.fix_for(cause, share, decision.room)
    # A search for an unknown cause is worth the user's time only for a leak.
    is_advised = severity == Severity.LEAK or cause not in (BOUNDED_BUFFER, UNKNOWN)
    frames = [frame.rpartition(":") for site in share.sites[:1] for frame in site.stack]
    return Finding(
        severity=severity,
        kind=cause.name,
        resource=measured.signal.resource,
        signal=measured.signal.name,
        process=measured.evidence.samples[-1].process,
        phase=measured.evidence.samples[-1].phase.number,
        rate=share.rate,
        rate_interval=(growth.low * share.fraction, growth.high * share.fraction),
        per=measured.evidence.per,
        total=round(share.total),
        since=growth.since,
        ongoing=measured.ongoing,
        bytes_per_epoch=None if per_epoch is None else round(share.rate * per_epoch),
        limit_reached_at=None if severity == Severity.BOUNDED else _limit_reached_at(share, settings),
        cap_bytes=share.cap[1] if share.cap else None,
        locations=[Location(file=cells.get(place.file, place.file), line=place.line) for place in share.locations],
        holder=_holder_phrase(share),
        holder_path=share.holder.path if share.holder else None,
        cause=_ruled_out(share) if cause is UNKNOWN else advice.cause_for(cause, share),
        fix=fix.text if is_advised else None,
        change=list(fix.change) if is_advised else [],
        stack=[cells.get(file, file) + colon + rest for file, colon, rest in frames],
        grown_objects={kind: count for kind, count in share.observed.counts.items() if count > 1},
        reason=decision.reason,
        accept=suggested_acceptance(share) if severity == Severity.LEAK else None,
        upstream=cause.upstream or None,
    )


def cycle_finding(series: Series) -> Finding | None:
    """Garbage is no leak, since any collection frees it. It can still make the peak, above all without fitguard."""
    if series.around_cycle is None or series.around_cycle[1].cycle is None:
        return None
    before, after = series.around_cycle
    cycle = series.around_cycle[1].cycle
    by_epoch = after.steps == before.steps or (before.ends_epoch and after.ends_epoch)
    since, until = (before.epochs, after.epochs) if by_epoch else (before.steps, after.steps)
    rate = cycle.size / max(1, until - since)
    return Finding(
        severity=Severity.MINOR,
        kind=REFERENCE_CYCLES.name,
        resource=Resource.MEMORY,
        signal="garbage",
        process=series.process,
        phase=series.phase,
        rate=rate,
        rate_interval=(rate, rate),
        per="epoch" if by_epoch else series.step_unit,
        total=cycle.size,
        since=since,
        ongoing=True,
        bytes_per_epoch=round(rate) if by_epoch else None,
        cap_bytes=cycle.size,
        locations=[cycle.location],
        cause=REFERENCE_CYCLES.explanation,
        fix=REFERENCE_CYCLES.fix,
        reason=f"It is in a cycle through `{cycle.link}`, which only a collection frees. {REFERENCE_CYCLES.fix}",
    )


def _limit_reached_at(share: Share, settings: Settings) -> int | None:
    measured = share.measured
    sample = measured.evidence.samples[-1]
    limit, need = limit_of(measured.signal.resource, settings, sample)
    if limit is None or need is None or not (measured.signal.in_bytes and measured.ongoing):
        return None
    return ceil(measured.evidence.position(sample) + max(0, (limit - need) / measured.growth.rate))


def _holder_phrase(share: Share) -> str | None:
    holder = share.holder
    if holder is None:
        return share.measured.buffer[0] if share.measured.buffer else None
    per = share.measured.evidence.per
    if share.measured.signal.name == "workers":
        return f"{holder.path} ({holder.type}, in a worker process)"
    if not holder.items:
        return f"{holder.path} ({holder.type}, +{format_size(holder.size / share.observed.span)} per {per})"
    rate = holder.items / share.observed.span
    number = f"{rate:,.0f}" if rate >= 10 else f"{rate:.2g}"
    return f"{holder.path} ({holder.type}, +{number} {'item' if number == '1' else 'items'} per {per})"


def _ruled_out(share: Share) -> str:
    if not share.observed.inspections:
        return "The cause is unknown: the growth ended, or the run did, before it could be inspected."
    return (
        "fitguard could not find what holds this memory. It saw no growing list or dict, and none of the known "
        "framework leaks."
    )
