"""The verdict on a job of several members, from what each has last said of itself."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

DIED = "died"
_WORST_FIRST = ("leak", "inconclusive", "clean")


class Standing(msgspec.Struct, kw_only=True, omit_defaults=True):
    """Only the first two are known while a member runs."""

    run_id: str
    alive_at: float
    ending: str | None = None
    verdict: str | None = None
    exit_code: int | None = None
    story: str = ""


class JobVerdict(NamedTuple):
    status: str
    # None while a member that is still running could make it worse.
    verdict: str | None
    worst: str | None


def assess_job(finishers: Sequence[str], standings: Mapping[str, Standing]) -> JobVerdict:
    # A server's normal end is to be killed once the job is done, so only a leak or a fault of its own counts.
    counted = {
        name: each
        for name, each in sorted(standings.items())
        if name in finishers or each.verdict == "leak" or each.ending not in (None, "finished", "interrupted")
    }
    running = any(each.ending is None for each in counted.values())
    verdicts = {name: each.verdict or "inconclusive" for name, each in counted.items() if each.ending}
    verdicts |= {name: "inconclusive" for name in finishers if name not in standings and not running}
    worst = min(verdicts, key=lambda name: _rank(verdicts[name], standings.get(name)), default=None)
    verdict = verdicts[worst] if worst and (verdicts[worst] == "leak" or not running) else None
    failed = [each for each in counted.values() if each.exit_code or each.ending == DIED]
    if any(each.ending != "interrupted" or each.verdict == "leak" for each in failed):
        status = "FAILED"
    else:
        status = "KILLED" if failed else "RUNNING" if running else "FINISHED"
    return JobVerdict(status, verdict, worst if verdict and (verdict != "clean" or failed) else None)


def _rank(verdict: str, standing: Standing | None) -> tuple[int, int]:
    """Among equal verdicts, first the member that brought the others down: those only crash."""
    causes = (DIED, "out_of_memory", "stopped", "interrupted", "crashed")
    ending = standing.ending if standing else None
    return _WORST_FIRST.index(verdict), causes.index(ending) if ending in causes else len(causes)
