"""The verdict on a job of several members, from what each has last said of itself."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from fitguard.journal.enums import Ending, Verdict


class MemberState(msgspec.Struct, kw_only=True, omit_defaults=True):
    """What a member has last said of itself. Only the first two fields are known while it runs."""

    run_id: str
    alive_at: float
    ending: Ending | None = None
    verdict: Verdict | None = None
    exit_code: int | None = None
    summary: str = msgspec.field(default="", name="story")


class JobVerdict(NamedTuple):
    """A job's MLflow status, its verdict, and the member that is most to blame."""

    status: str
    # None while a member that is still running could make it worse.
    verdict: Verdict | None
    worst: str | None


def assess_job(finishers: Sequence[str], states: Mapping[str, MemberState]) -> JobVerdict:
    # A server's normal end is to be killed once the job is done, so only a leak or a fault of its own counts.
    counted = {
        name: state
        for name, state in sorted(states.items())
        if name in finishers
        or state.verdict == Verdict.LEAK
        or state.ending not in (None, Ending.FINISHED, Ending.INTERRUPTED)
    }
    running = any(state.ending is None for state in counted.values())
    verdicts = {name: state.verdict or Verdict.INCONCLUSIVE for name, state in counted.items() if state.ending}
    verdicts |= {name: Verdict.INCONCLUSIVE for name in finishers if name not in states and not running}
    worst = min(verdicts, key=lambda name: _rank(verdicts[name], states.get(name)), default=None)
    verdict = verdicts[worst] if worst and (verdicts[worst] == Verdict.LEAK or not running) else None
    failed = [state for state in counted.values() if state.exit_code or state.ending == Ending.DIED]
    if any(state.ending != Ending.INTERRUPTED or state.verdict == Verdict.LEAK for state in failed):
        status = "FAILED"
    else:
        status = "KILLED" if failed else "RUNNING" if running else "FINISHED"
    return JobVerdict(status, verdict, worst if verdict and (verdict != Verdict.CLEAN or failed) else None)


def _rank(verdict: Verdict, state: MemberState | None) -> tuple[int, int]:
    """Sorts the worst verdict first, and among equals the member that brought the others down: those only crash."""
    causes = (Ending.DIED, Ending.OUT_OF_MEMORY, Ending.STOPPED, Ending.INTERRUPTED, Ending.CRASHED)
    ending = state.ending if state else None
    return list(Verdict).index(verdict), causes.index(ending) if ending in causes else len(causes)
