"""How much memory to ask for."""

from collections.abc import Sequence
from math import ceil

from fitguard.analysis.findings import Finding
from fitguard.analysis.run import Run
from fitguard.errors import EXIT_REGRESSION
from fitguard.journal.enums import Ending, Resource, Severity, Verdict
from fitguard.journal.past import PastRun
from fitguard.journal.records import End
from fitguard.sizes import MIB

HEADROOM = 0.2
RECENT_RUNS = 10
_STEP = 32 * MIB
# Where it was not measured. It takes that much with a local store.
_SUPERVISOR_BYTES = 200 * MIB
# Nothing shows how much more a script would have taken, had it been let.
_AFTER_A_SHORTAGE = 2


def limit_for(need: int, supervisor: int | None = None) -> int:
    return round_up((need + (supervisor or _SUPERVISOR_BYTES)) * (1 + HEADROOM), _STEP)


def round_up(size: float, step: int) -> int:
    return ceil(size / step) * step


def sufficient_limit(run: Run, end: End, findings: Sequence[Finding]) -> int | None:
    """The limit under which this run would have come to its end."""
    if run.peak is None:
        return None
    ran_short = Resource.MEMORY in run.out_of_memory.values() or exhausted_resource(run, end) == Resource.MEMORY
    to_come = 0 if end.ending == Ending.FINISHED else _leaked_until_the_end(run, findings)
    if to_come is None:
        is_cut_short = ran_short or end.ending == Ending.STOPPED
        to_come = (_AFTER_A_SHORTAGE - 1) * run.peak if is_cut_short else 0
    refused = (run.exhausted.asked or 0) if run.exhausted and ran_short else 0
    sufficient = limit_for(run.peak + max(to_come, refused), end.supervisor)
    # A RAM disk or another process may have filled the container, and a sudden rise shows in no peak.
    least = (run.settings.memory_limit or 0) * (1 + HEADROOM) if ran_short else 0
    return max(sufficient, round_up(least, _STEP))


def exhausted_resource(run: Run, end: End) -> str | None:
    if end.ending != Ending.OUT_OF_MEMORY:
        return None
    return run.stop.resource if run.stop else Resource.MEMORY


def _leaked_until_the_end(run: Run, findings: Sequence[Finding]) -> int | None:
    """What the leaks would have added in the planned epochs that their process did not train."""
    leaks = [leak for leak in findings if leak.severity == Severity.LEAK and leak.resource == Resource.MEMORY]
    latest = run.series[leaks[0].key].last if leaks else None
    if latest is None or latest.epochs_left is None or not leaks[0].bytes_per_epoch:
        return None
    resumed_after = (latest.number or latest.epochs) - latest.epochs
    rate = sum(leak.bytes_per_epoch or 0 for leak in leaks if leak.process == latest.process)
    return rate * (resumed_after + latest.epochs_left)


def recommended_memory(runs: Sequence[PastRun]) -> int | None:
    """The limit for a job's next run. `runs` come oldest first."""
    telling = [run for run in runs if _tells_the_need(run)][-RECENT_RUNS:]
    sizes: list[int] = []
    is_mended = False
    for run in reversed(telling):
        if run.ending == Ending.DIED:
            # It may as well have lost its node, so it counts only until the next run has shown the need.
            sizes += [] if sizes else [round_up(_AFTER_A_SHORTAGE * (run.limit_bytes or 0), _STEP)]
        elif not is_mended or not (run.verdict == Verdict.LEAK or run.exit_code == EXIT_REGRESSION):
            sizes.append(_still_needed(run, is_mended))
        is_mended |= run.passed and run.verdict != Verdict.LEAK
    return max(sizes, default=0) or None


def _tells_the_need(run: PastRun) -> bool:
    """A run that crashed, was interrupted or never trained would size the job too small."""
    if run.ending == Ending.DIED:
        return run.limit_bytes is not None
    is_whole = run.ending == Ending.FINISHED and run.trained
    return run.sufficient_bytes is not None and (is_whole or run.ending in (Ending.STOPPED, Ending.OUT_OF_MEMORY))


def _still_needed(run: PastRun, has_passed_since: bool) -> int:
    """Once a later run has passed, the guess at a run that ran short gives way to what is known: it needed more."""
    if has_passed_since and run.ending == Ending.OUT_OF_MEMORY and run.limit_bytes:
        return min(run.sufficient_bytes or 0, round_up(run.limit_bytes * (1 + HEADROOM), _STEP))
    return run.sufficient_bytes or 0
