"""The verdict on several processes, or on the training and the predictions of one."""

from collections.abc import Sequence

from fitguard.analysis.assess import unused_by_all
from fitguard.analysis.causes import UNKNOWN
from fitguard.analysis.evidence import evidence_of
from fitguard.analysis.findings import Assessment, Finding, worst_first
from fitguard.analysis.series import Series
from fitguard.journal.enums import Severity, Verdict

NO_TRAINING = (
    "No training was seen, so nothing was checked. "
    "Make sure that this script and these arguments reach a Keras fit, a training loop or many predictions, "
    "or mark its epochs with fitguard.epoch()."
)
_TOO_SHORT = "The job was too short to judge. Let it run for some seconds at least."


def combine(assessed: Sequence[tuple[Series, Assessment]], *, expects_model: bool = False) -> Assessment:
    """The worst verdict. A few predictions are no reason for doubt, if anything else can be judged."""
    # Beside ticks of the job's own, the clock can add a leak and nothing else.
    if expects_model or any(not series.is_by_clock and evidence_of(series) for series, _ in assessed):
        assessed = [pair for pair in assessed if not pair[0].is_by_clock or _has_own_leak(pair[1])]
    judged = [assessment for series, assessment in assessed if not series.is_scoring or evidence_of(series)]
    judged = judged or [assessment for _, assessment in assessed]
    if not judged:
        return Assessment(verdict=Verdict.INCONCLUSIVE, reason=NO_TRAINING if expects_model else _TOO_SHORT)
    worst = min(judged, key=lambda assessment: list(Verdict).index(assessment.verdict))
    findings = _distinct([finding for assessment in judged for finding in assessment.findings])
    unused = unused_by_all([assessment for assessment in judged if assessment.findings or not assessment.reason])
    return Assessment(verdict=worst.verdict, reason=worst.reason, findings=findings, unused_acceptances=unused)


def _has_own_leak(assessment: Assessment) -> bool:
    """Workers that train are judged by themselves."""
    return any(finding.severity == Severity.LEAK and finding.signal != "workers" for finding in assessment.findings)


def _distinct(findings: list[Finding]) -> list[Finding]:
    """A leak comes back in each process after a restart, and is still one leak."""
    distinct: dict[object, Finding] = {}
    for finding in sorted(worst_first(findings), key=lambda finding: finding.kind == UNKNOWN.name):
        twins = [one for one in distinct.values() if (one.signal, one.severity) == (finding.signal, finding.severity)]
        is_twin_uninspected = finding.kind == UNKNOWN.name and any(one.key != finding.key for one in twins)
        if not is_twin_uninspected:
            holder = finding.holder_path or finding.holder
            distinct.setdefault(
                (finding.severity, finding.signal, finding.kind, *finding.locations[:1], holder), finding
            )
    return worst_first(list(distinct.values()))
