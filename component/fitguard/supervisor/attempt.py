"""Follows one process of the script to its end, and ends it first when it must."""

import signal
import time
from collections.abc import Collection

from fitguard.errors import EXIT_USAGE
from fitguard.journal.enums import Ending, StopReason
from fitguard.journal.records import End, Peak, Resized, Stop
from fitguard.log import log
from fitguard.probes.cgroup import memory_cgroup
from fitguard.sizes import GIB, MIB
from fitguard.supervisor.background import BackgroundPythons, commands_of
from fitguard.supervisor.child import INTERRUPTS, Child
from fitguard.supervisor.live_verdict import LiveVerdict
from fitguard.supervisor.run_journal import RunJournal
from fitguard.supervisor.usage import TreeUsage

_LONGEST_POLL_SECONDS = 0.1
_SHORTEST_POLL_SECONDS = 0.003
# About as fast as a process can touch new pages. Polls come often enough to catch that.
_FASTEST_GROWTH_PER_SECOND = 4 * GIB
# How long a stopped script may take over its `finally` blocks and `atexit` handlers.
_STOP_GRACE_SECONDS = 10.0
_SECONDS_BETWEEN_SEARCHES = 0.25
# After these, what the job has left running goes on, as under plain Python.
_NORMAL_ENDINGS = (Ending.FINISHED, Ending.CRASHED)
_OUT_OF_MEMORY = Stop(process="", reason=StopReason.MEMORY, unwinds=False)


def follow(child: Child, journal: RunJournal, verdict: LiveVerdict, chosen_limit: int | None) -> End:
    """Polls the job until it ends, records its peaks, and kills it at the limit or after a stop."""
    watch = _Watch(child, journal, verdict, chosen_limit)
    run = journal.run
    oom_kills = memory_cgroup().oom_kills()
    while (status := child.wait(watch.pause)) is None:
        watch.poll([child.pid])
    journal.catch_up()
    verdict.update()
    if not run.stop and status == 128 + signal.SIGKILL and memory_cgroup().oom_kills() != oom_kills:
        journal.write(_OUT_OF_MEMORY)
    if _end(run.stop, status, interrupted=child.interrupted).ending in _NORMAL_ENDINGS:
        _wait_for_training(child, journal, watch)
    # Between exact readings our estimate lags behind the pages that workers copy.
    if journal.largest_sample - watch.usage.droppable > (run.peak or 0):
        journal.write(Peak(size=journal.largest_sample - watch.usage.droppable))
    if not run.stop and status and run.exhausted:
        journal.write(Stop(process="", reason=StopReason.MEMORY, unwinds=False, resource=run.exhausted.resource))
    log.debug("process %d ended with status %d", child.pid, status)
    end = _end(run.stop, status, interrupted=child.interrupted)
    if end.ending in _NORMAL_ENDINGS and not run.stop:
        child.spare_the_rest()
        end.left_running = commands_of(child.left_running())
    return end


class _Watch:
    """One look at the job's memory and journal for each call of `poll`."""

    def __init__(self, child: Child, journal: RunJournal, verdict: LiveVerdict, chosen_limit: int | None) -> None:
        self._child = child
        self._journal = journal
        self._verdict = verdict
        self.usage = TreeUsage(chosen_limit)
        self._kill_at: float | None = None
        # The time until the next poll.
        self.pause = _SHORTEST_POLL_SECONDS

    def poll(self, roots: Collection[int]) -> None:
        journal = self._journal
        run = journal.run
        size, room = self.usage.read(roots)
        if self.usage.pressure.limits.limit != run.settings.memory_limit:
            journal.write(Resized(limit=self.usage.pressure.limits.limit))
        if room is not None and room <= 0:
            self._child.kill()
            if not run.stop:
                log.debug("no room is left under the limit: the script's processes held %d bytes", size)
                journal.write(_OUT_OF_MEMORY)
        if size > (run.peak or 0) + MIB:
            journal.write(Peak(size=size, processes=self.usage.largest_processes()))
        journal.catch_up()
        self._verdict.update()
        if run.stop:
            self._kill_at = self._kill_at or time.monotonic() + (_STOP_GRACE_SECONDS if run.stop.unwinds else 0)
            if time.monotonic() >= self._kill_at:
                self._child.kill()
        seconds_left = _LONGEST_POLL_SECONDS if room is None else room / _FASTEST_GROWTH_PER_SECOND
        self.pause = min(_LONGEST_POLL_SECONDS, max(_SHORTEST_POLL_SECONDS, seconds_left))


def _wait_for_training(child: Child, journal: RunJournal, watch: _Watch) -> None:
    """Goes on watching after a launcher has returned, for as long as a Python that it started is training."""
    pythons = BackgroundPythons()
    left = child.left_running()
    if left:
        time.sleep(_LONGEST_POLL_SECONDS)  # A shell's child may not have become Python yet.
    while left and not journal.run.stop and (training := pythons.still_training(left, journal.samples_due())):
        child.pass_signals_to(training)
        until = time.monotonic() + _SECONDS_BETWEEN_SEARCHES
        while time.monotonic() < until:
            watch.poll(left)
            time.sleep(watch.pause)
        left = child.left_running()
    journal.catch_up()


def _end(stop: Stop | None, status: int, *, interrupted: bool) -> End:
    if stop and stop.reason == StopReason.REFUSED:
        return End(time=time.time(), ending=Ending.CRASHED, status=EXIT_USAGE)
    if stop:
        ending = Ending.STOPPED if stop.reason == StopReason.LEAK else Ending.OUT_OF_MEMORY
    elif interrupted or status - 128 in INTERRUPTS:
        ending = Ending.INTERRUPTED
    else:
        ending = Ending.CRASHED if status else Ending.FINISHED
    return End(time=time.time(), ending=ending, status=status)
