"""Follows one process of the script to its end, and ends it first when it must."""

import signal
import time

from fitguard.errors import EXIT_USAGE
from fitguard.journal.enums import Ending, StopReason
from fitguard.journal.records import End, Stop
from fitguard.log import log
from fitguard.probes.cgroup import memory_cgroup
from fitguard.supervisor.background import BackgroundPythons, commands_of
from fitguard.supervisor.child import INTERRUPTS, Child
from fitguard.supervisor.run_journal import RunJournal
from fitguard.supervisor.watch import OUT_OF_MEMORY, Watch

_SECONDS_BETWEEN_SEARCHES = 0.25
_SECONDS_TO_BECOME_PYTHON = 0.1
# After these, what the job has left running goes on, as under plain Python.
_NORMAL_ENDINGS = (Ending.FINISHED, Ending.CRASHED)


def follow(child: Child, journal: RunJournal, watch: Watch) -> End:
    """Polls the job until it ends."""
    run = journal.run
    oom_kills = memory_cgroup().oom_kills()
    while (status := child.status()) is None:
        watch.poll([child.pid])
        watch.rest()
    journal.catch_up()
    if not run.stop and status == 128 + signal.SIGKILL and memory_cgroup().oom_kills() != oom_kills:
        journal.write(OUT_OF_MEMORY)
    if _end(run.stop, status, interrupted=child.interrupted).ending in _NORMAL_ENDINGS:
        _wait_for_training(child, journal, watch)
    watch.finish()
    exhausted = run.exhausted if status and not run.stop else None
    if exhausted:
        journal.write(Stop(process="", reason=StopReason.MEMORY, unwinds=False, resource=exhausted.resource))
    log.debug("process %d ended with status %d", child.pid, status)
    end = _end(run.stop, status, interrupted=child.interrupted)
    end.keeps_status = exhausted is not None and exhausted.is_memory_error
    if exhausted or (end.ending in _NORMAL_ENDINGS and not run.stop):
        child.spare_the_rest()
        end.left_running = commands_of(child.left_running())
    return end


def _wait_for_training(child: Child, journal: RunJournal, watch: Watch) -> None:
    """Goes on watching after a launcher has returned, for as long as a Python that it started is training."""
    pythons = BackgroundPythons()
    left = child.left_running()
    if left:
        time.sleep(_SECONDS_TO_BECOME_PYTHON)  # A shell's child may not have become Python yet.
    while left and not journal.run.stop and (training := pythons.still_training(left, journal.samples_due())):
        child.pass_signals_to(training)
        until = time.monotonic() + _SECONDS_BETWEEN_SEARCHES
        while time.monotonic() < until:
            watch.poll(left)
            watch.rest()
        left = child.left_running()
    journal.catch_up()


def _end(stop: Stop | None, status: int, *, interrupted: bool) -> End:
    if stop and stop.reason == StopReason.REFUSED:
        return End(time=time.time(), ending=Ending.CRASHED, status=EXIT_USAGE)
    if stop and stop.reason == StopReason.TRIAL:
        return End(time=time.time(), ending=Ending.TRIAL, status=0)
    if stop:
        ending = Ending.STOPPED if stop.reason == StopReason.LEAK else Ending.OUT_OF_MEMORY
    elif interrupted or status - 128 in INTERRUPTS:
        ending = Ending.INTERRUPTED
    else:
        ending = Ending.CRASHED if status else Ending.FINISHED
    return End(time=time.time(), ending=ending, status=status)
