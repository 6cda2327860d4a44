"""The verdict's last step: gives each share of growth its severity, by the first row of one table that applies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fitguard.analysis import explanations
from fitguard.analysis.acceptance import Acceptances
from fitguard.analysis.attribute import Share
from fitguard.analysis.causes import UNKNOWN
from fitguard.analysis.measure import LASTING_BYTES
from fitguard.journal.enums import Severity, Unit
from fitguard.journal.observations import Reading
from fitguard.journal.records import Sample
from fitguard.settings.settings import Settings
from fitguard.sizes import KIB, MIB, format_size

_LEAST_ALLOWANCE = 4 * MIB
_ALLOWED_SHARE_OF_HEAP = 0.01
_ORDINARY_SHARE_OF_LIMIT = 0.1
# Keras' History and our own bookkeeping stay below these, and are not worth a line in a report.
_NOTICEABLE_RATE = 16 * KIB
_NOTICEABLE_TOTAL = 256 * KIB
_NOTICEABLE_COUNT = 8


class Decision(NamedTuple):
    share: Share
    # None for growth that is not worth a finding.
    severity: Severity | None
    reason: str | None = None
    # Set if it would be a leak, were the evidence enough.
    doubt: str | None = None
    # For a cap that does not fit: the bytes that would.
    room: int | None = None


def decide(shares: Sequence[Share], settings: Settings, latest: Sample, acceptances: Acceptances) -> list[Decision]:
    """Decides all the shares of one process, which add up against one limit."""
    table = _Table(settings, latest)
    largest_first = sorted(shares, key=lambda share: -share.total)
    accepted = [acceptances.take(share) for share in largest_first]
    table.open = [share for share, outcome in zip(largest_first, accepted, strict=True) if not (outcome and outcome[0])]
    decisions = []
    for share, outcome in zip(largest_first, accepted, strict=True):
        if outcome and outcome[0]:
            decisions.append(Decision(share, Severity.ACCEPTED if _is_noticeable(share) else None, outcome[1]))
            continue
        decision = table.decide(share)
        is_past_acceptance = outcome and decision.severity == Severity.LEAK
        decisions.append(decision._replace(reason=outcome[1]) if outcome and is_past_acceptance else decision)
    return decisions


def limit_of(resource: str, settings: Settings, sample: Sample) -> tuple[int | None, int | None]:
    """The limit of a resource, and how much of it an epoch needs now."""
    if resource in sample.gpus:
        return sample.gpu_limits.get(resource), sample.gpus[resource][1]
    return settings.memory_limit, sample.need


@dataclass
class _Table:
    settings: Settings
    latest: Sample
    # The shares that are not accepted, largest first.
    open: Sequence[Share] = ()

    def decide(self, share: Share) -> Decision:
        if not share.measured.signal.in_bytes or not share.measured.counts or not self._is_over_thresholds(share):
            return Decision(share, Severity.MINOR if _is_noticeable(share) else None, explanations.why_kept(share))
        if share.cap:
            return self._decide_capped(share, share.cap[1])
        explanation = explanations.why_kept(share)
        if explanation:
            return self._decide_explained(share, explanation)
        return _leak(share, explanations.why_unused(share.holder))

    def _is_over_thresholds(self, share: Share) -> bool:
        """The largest share of waste stands for all of it, so that many small leaks are still one."""
        waste = [other for other in self.open if other.measured is share.measured and _is_waste(other)]
        judged = waste if waste and waste[0] is share else [share]
        evidence = share.measured.evidence
        per_epoch = evidence.units_per_epoch
        total = sum(part.total for part in judged)
        is_fast = per_epoch is None or sum(part.rate for part in judged) * per_epoch > self.settings.tolerance
        # Many short epochs add up, unless the user has said what an epoch may keep.
        adds_up = total >= LASTING_BYTES and not self.settings.tolerance_given
        return (is_fast or adds_up) and total > self._allowance(evidence.samples[0])

    def _allowance(self, baseline: Sample) -> float:
        if self.settings.allow_growth is not None:
            return self.settings.allow_growth
        return max(_LEAST_ALLOWANCE, _ALLOWED_SHARE_OF_HEAP * (baseline.live or baseline.anonymous or 0))

    def _decide_capped(self, share: Share, cap: int) -> Decision:
        """Smaller caps get their room first, so that one which is too large does not fail the others."""
        limit, need = limit_of(share.measured.signal.resource, self.settings, self.latest)
        caps = [other.cap for other in self._beside(share) if other.cap and other.cap[1] <= cap]
        to_come = sum(full - held for held, full in caps)
        if limit is None or (need or 0) + to_come <= limit:
            return Decision(share, Severity.BOUNDED, explanations.cap_sentence(share, cap))
        reason = f"{explanations.cap_sentence(share, cap)} That does not fit the limit of {format_size(limit)}."
        return _leak(share, reason)._replace(room=max(0, cap + limit - (need or 0) - to_come))

    def _decide_explained(self, share: Share, explanation: str) -> Decision:
        if self.settings.strict:
            return _leak(share, f"{explanation} In strict mode that fails too.")
        limit, _ = limit_of(share.measured.signal.resource, self.settings, self.latest)
        total = sum(map(_with_warm_up, filter(explanations.is_ordinary, self._beside(share))))
        if limit is None or not explanations.is_ordinary(share) or total < _ORDINARY_SHARE_OF_LIMIT * limit:
            return Decision(share, Severity.MINOR, explanation)
        figures = f"{format_size(total)}, over a tenth of the limit of {format_size(limit)}"
        return _leak(share, f"{explanation} But such growth has reached {figures}.")

    def _beside(self, share: Share) -> list[Share]:
        resource = share.measured.signal.resource
        return [other for other in self.open if other.measured.signal.resource == resource and other.measured.counts]


def _with_warm_up(share: Share) -> float:
    """Growth that was under way at the first sample that is judged has filled the limit since the start."""
    evidence = share.measured.evidence
    since = share.measured.growth.since
    is_from_start = evidence.per == "epoch" and since == evidence.position(evidence.samples[0])
    return share.total + share.rate * since * is_from_start


def _is_waste(share: Share) -> bool:
    return not share.cap and not explanations.why_kept(share)


def _leak(share: Share, reason: str | None) -> Decision:
    is_by_clock = share.measured.evidence.per == Unit.SECOND
    # Any job that loads data rises for a while, so the clock alone can tell little.
    if is_by_clock and share.cause is UNKNOWN and (share.total < LASTING_BYTES or not share.measured.growth.certain):
        return Decision(share, None)
    doubt = _doubt(share)
    return Decision(share, Severity.MINOR if doubt else Severity.LEAK, doubt or reason, doubt)


def _doubt(share: Share) -> str | None:
    measured = share.measured
    evidence = measured.evidence
    rose = f"{explanations.subject(measured.signal.name)} rose by {format_size(share.total)}"
    if evidence.is_short:
        return f"{rose}, but {len(evidence.samples)} epochs cannot tell a leak from warm-up. Train for at least 5."
    holder = share.holder
    if holder and holder.reading == Reading.HANDED_ON and holder.read_at and not holder.reads.sampled:
        handed = f"Line {holder.read_at.line} hands its owner to code that may read it"
        return f"{rose} in `{holder.path}`. {handed}. If that code does, accept the growth."
    if share.cause is not UNKNOWN:
        return None
    if evidence.per == Unit.SECOND:
        return f"{rose}, and no holder was found. If the job has a main loop, call `fitguard.epoch()` in each round."
    if any(
        sample.fills_unsized_cache for sample in evidence.samples if evidence.position(sample) > measured.growth.since
    ):
        return f"{rose} while a tf.data cache of unknown size was filling. Train until it is full, or cache to a file."
    return None if measured.growth.certain else f"{rose}, too unevenly to tell a leak from steps. Train for longer."


def _is_noticeable(share: Share) -> bool:
    if not share.measured.signal.in_bytes:
        return share.total >= _NOTICEABLE_COUNT
    if share.cause is UNKNOWN and not share.measured.growth.certain:
        return False
    per_epoch = share.measured.evidence.units_per_epoch
    return share.total >= _NOTICEABLE_TOTAL and (per_epoch is None or share.rate * per_epoch >= _NOTICEABLE_RATE)
