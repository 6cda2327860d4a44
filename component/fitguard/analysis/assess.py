"""The verdict on one process: measure, attribute, decide."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import msgspec

from fitguard.analysis.acceptance import Acceptances
from fitguard.analysis.attribute import Share, attribute
from fitguard.analysis.causes import UNKNOWN
from fitguard.analysis.decide import Decision, decide, limit_of
from fitguard.analysis.describe import cycle_finding, finding_of
from fitguard.analysis.evidence import MIN_EPOCHS, Evidence, evidence_of
from fitguard.analysis.findings import Assessment, Finding, worst_first
from fitguard.analysis.held import shares_of_holders
from fitguard.analysis.measure import Measured, ended, measure
from fitguard.analysis.series import Series
from fitguard.journal.enums import Resource, Severity, Unit, Verdict
from fitguard.journal.records import Inspection, Sample
from fitguard.settings.settings import Settings
from fitguard.sizes import MIB

# A stop acts on a prefix of the run, in which warm-up can still pass for a leak.
_LARGE_GROWTH = 64 * MIB
_EPOCHS_TO_CONFIRM = 16
_EPOCHS_TO_CONFIRM_LARGE = 7
_STEPS_TO_CONFIRM_LARGE = 1000
# Growth that took this share of a limit which then ran out is a leak, whatever the thresholds allow.
_EXHAUSTING_SHARE = 0.05
NO_EPOCH = "No epoch has ended, so what the job keeps of each epoch was not seen. Let it run for longer."
SAMPLES_MISSING = (
    "Samples are missing, through a fault in fitguard or a journal that could not be written. Run it again."
)


def assess(
    series: Series, settings: Settings, inspections: Sequence[Inspection] = (), *, exhausted: str | None = None
) -> Assessment:
    """`exhausted` is the resource that ran out while this process was training."""
    evidence = evidence_of(series)
    usual = _assess(series, evidence, settings, inspections)
    if not exhausted or usual.verdict == Verdict.LEAK or series.last is None or series.freed_since is not None:
        return usual
    limit, need = limit_of(exhausted, settings, series.last)
    least = round(_EXHAUSTING_SHARE * (limit or need or 0))
    strictest = msgspec.structs.replace(settings, tolerance=0, allow_growth=least)
    # Such a run had no epoch to spare for warm-up, so two rises must do.
    whole = [axis._replace(is_short=False) for axis in evidence if len(axis.samples) > 2]
    again = _assess(series, whole, strictest, inspections, exhausted)
    return again if again.verdict == Verdict.LEAK else usual


def is_confirmed(leak: Finding, latest: Sample) -> bool:
    """Whether the evidence is strong enough to act before training has ended."""
    if leak.severity != Severity.LEAK or not leak.ongoing:
        return False
    if leak.per == "epoch":
        needed = _EPOCHS_TO_CONFIRM_LARGE if leak.total >= _LARGE_GROWTH else _EPOCHS_TO_CONFIRM
        return latest.epochs - leak.since >= needed
    # A cache of unknown length may yet turn out to end with the first pass.
    caps_known = all(cap is not None for _, cap in latest.buffers.values())
    return caps_known and leak.total >= _LARGE_GROWTH and latest.steps - leak.since >= _STEPS_TO_CONFIRM_LARGE


def _assess(
    series: Series,
    evidence: Sequence[Evidence],
    settings: Settings,
    inspections: Sequence[Inspection],
    exhausted: str | None = None,
) -> Assessment:
    latest = series.last
    if latest is None or all(axis.is_short for axis in evidence):
        return Assessment(verdict=Verdict.INCONCLUSIVE, reason=_too_short(series))
    if latest.live is None and latest.anonymous is None:
        reason = "Neither the heap nor anonymous memory can be measured here. Run it on Linux, or in the container."
        return Assessment(verdict=Verdict.INCONCLUSIVE, reason=reason)
    candidates = []
    for axis in evidence:
        acceptances = Acceptances(settings.accept, inspections)
        shares = [share for one in _measured(axis, series, exhausted) for share in attribute(one, inspections)]
        shares = _with_unseen(shares, shares_of_holders(series, axis, inspections))
        assessment = _summed_up(decide(shares, settings, latest, acceptances), settings, inspections)
        assessment.unused_acceptances = acceptances.unused()
        candidates.append(assessment)
    worst = min(candidates, key=lambda assessment: list(Verdict).index(assessment.verdict))
    worst.unused_acceptances = unused_by_all(candidates)
    worst.findings += filter(None, [cycle_finding(series)])
    if latest.fit and not series.epochs and worst.verdict == Verdict.CLEAN:
        return msgspec.structs.replace(worst, verdict=Verdict.INCONCLUSIVE, reason=NO_EPOCH)
    if series.unread_devices and worst.verdict == Verdict.CLEAN:
        worst.verdict = Verdict.INCONCLUSIVE
        worst.reason = (
            f"The memory of {' and '.join(sorted(series.unread_devices))} cannot be read, so a leak there would go "
            "unseen. The rest is clean. Use the framework's default allocator, and the latest fitguard."
        )
    return worst


def _with_unseen(shares: list[Share], of_holders: Iterable[Share]) -> list[Share]:
    """Adds the holders of whose growth the totals show little. They account for what the totals left open."""
    unseen = [own for own in of_holders if _counted(shares, own) < own.total / 2]
    paths = {own.holder.path for own in unseen if own.holder}

    def stands_beside(share: Share) -> bool:
        if share.holder:
            return share.measured.counts and share.holder.path not in paths
        is_rest = share.cause is UNKNOWN and share.measured.signal.resource == Resource.MEMORY
        return not is_rest or share.total > 2 * sum(own.total for own in unseen)

    return [*filter(stands_beside, shares), *unseen] if unseen else shares


def _counted(shares: Sequence[Share], own: Share) -> float:
    same = (share for share in shares if share.holder and own.holder and share.holder.path == own.holder.path)
    return sum(share.total for share in same if share.measured.counts)


def unused_by_all(assessments: Sequence[Assessment]) -> list[str]:
    lists = [assessment.unused_acceptances for assessment in assessments]
    return [what for what in lists[0] if all(what in unused for unused in lists)] if lists else []


def _measured(evidence: Evidence, series: Series, exhausted: str | None) -> Iterable[Measured]:
    for measured in measure(evidence):
        if exhausted and measured.signal.resource == exhausted:
            is_even = measured.growth.high <= 2 * measured.growth.rate
            yield replace(measured, growth=measured.growth._replace(certain=measured.growth.certain or is_even))
        elif series.freed_since is not None and measured.ongoing:
            yield ended(measured, measured.points[-1][1] - series.freed_since)
        elif not exhausted:
            yield measured


def _summed_up(decisions: Sequence[Decision], settings: Settings, inspections: Sequence[Inspection]) -> Assessment:
    cells = {file: name for inspection in inspections for file, name in inspection.cells.items()}
    findings = [finding_of(one, one.severity, settings, cells) for one in decisions if one.severity]
    doubt = next((decision.doubt for decision in decisions if decision.doubt), None)
    if any(finding.severity == Severity.LEAK for finding in findings):
        return Assessment(verdict=Verdict.LEAK, findings=worst_first(findings))
    return Assessment(
        verdict=Verdict.INCONCLUSIVE if doubt else Verdict.CLEAN, findings=worst_first(findings), reason=doubt
    )


def _too_short(series: Series) -> str:
    if series.last and series.step_unit == Unit.SECOND:
        return "The job was too short to judge. Let it run for some seconds at least."
    if series.is_scoring:
        return "No training was seen, and too few predictions to judge. Score more batches."
    return (
        f"Too little training to judge: {series.epochs} of the {MIN_EPOCHS} epochs needed, and too few steps "
        "to stand in for them. Train for longer."
    )
