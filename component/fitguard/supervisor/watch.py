"""Polls a running job: records its memory, passes the news on, and kills it at the limit or after a stop."""

import signal
import time
from collections.abc import Collection

from fitguard.journal.enums import StopReason
from fitguard.journal.records import Peak, Resized, Stop, Usage
from fitguard.log import log
from fitguard.sizes import GIB, MIB
from fitguard.supervisor.child import Child
from fitguard.supervisor.live_verdict import LiveVerdict
from fitguard.supervisor.rises import LEAST_RISE, Rises
from fitguard.supervisor.run_journal import RunJournal
from fitguard.supervisor.usage import TreeUsage

_LONGEST_POLL_SECONDS = 0.1
_SHORTEST_POLL_SECONDS = 0.003
# Between polls, one cheap figure is read this often, so that a stack is read while its line still runs.
_GLANCE_SECONDS = 0.02
# About as fast as a process can touch new pages. Polls come often enough to catch that.
_FASTEST_GROWTH_PER_SECOND = 4 * GIB
_LAST_STRETCH = 64 * MIB
# How long a stopped script may take over its `finally` blocks and `atexit` handlers.
_STOP_GRACE_SECONDS = 10.0
# The points of the curve lie this share of the run so far apart, and at least a second.
_SHARE_BETWEEN_POINTS = 0.005
OUT_OF_MEMORY = Stop(process="", reason=StopReason.MEMORY, unwinds=False)


class Watch:
    def __init__(self, child: Child, journal: RunJournal, verdict: LiveVerdict, rises: Rises, usage: TreeUsage) -> None:
        self._child = child
        self._journal = journal
        self._verdict = verdict
        self._rises = rises
        self._usage = usage
        self._kill_at: float | None = None
        self._pause = _SHORTEST_POLL_SECONDS
        self._unwritten: Usage | None = None
        self._next_point = 0.0
        self._size = 0

    def poll(self, roots: Collection[int]) -> None:
        journal = self._journal
        run = journal.run
        size, room = self._usage.read(roots)
        is_full = room is not None and room <= 0
        if is_full:
            self._child.kill(signal.SIGSTOP)  # So that its stack can still be read.
        if self._usage.pressure.limits.limit != run.settings.memory_limit:
            journal.write(Resized(limit=self._usage.pressure.limits.limit))
        # The kernel is then short of pages for our own code too, so anything but polling could make us late.
        is_closing_in = room is not None and 0 < room < _LAST_STRETCH and size > self._size + MIB
        self._size = size
        self._record(size)
        if is_full:
            self._end_at_the_limit(size)
        elif not is_closing_in:
            self._rises.observe(self._usage.levels, self._usage.forks)
            journal.catch_up()
            self._verdict.update()
        if run.stop:
            self._kill_at = self._kill_at or time.monotonic() + (_STOP_GRACE_SECONDS if run.stop.unwinds else 0)
            if time.monotonic() >= self._kill_at:
                self._child.kill()
        seconds_left = _LONGEST_POLL_SECONDS if room is None else room / _FASTEST_GROWTH_PER_SECOND
        self._pause = min(_LONGEST_POLL_SECONDS, max(_SHORTEST_POLL_SECONDS, seconds_left))

    def rest(self) -> None:
        """Waits until the next poll is due, or memory has moved."""
        before = self._usage.resident()
        until = time.monotonic() + self._pause
        while (left := until - time.monotonic()) > 0:
            time.sleep(min(left, _GLANCE_SECONDS))
            if abs(self._usage.resident() - before) > LEAST_RISE / 2:
                return

    def finish(self) -> None:
        """Writes what is still open once the job has ended."""
        self._rises.wait()
        self._write_point()
        self._journal.catch_up()
        self._verdict.update()

    def _record(self, size: int) -> None:
        now = time.time()
        run = self._journal.run
        levels = self._usage.levels
        if size > (run.peak or 0) + MIB:
            self._journal.write(Peak(size=size, time=now, levels=levels))
        if size > (self._unwritten.size if self._unwritten else 0):
            self._unwritten = Usage(size=size, time=now, levels=levels)
        if now >= self._next_point:
            self._next_point = now + max(1, _SHARE_BETWEEN_POINTS * (now - run.start.time))
            self._write_point()

    def _write_point(self) -> None:
        if self._unwritten:
            self._journal.write(self._unwritten)
        self._unwritten = None

    def _end_at_the_limit(self, size: int) -> None:
        try:
            if not self._journal.run.stop:
                log.debug("no room is left under the limit: the script's processes held %d bytes", size)
                self._journal.write(OUT_OF_MEMORY)
                self._rises.finish(self._usage.levels, self._usage.forks)
        finally:
            self._child.kill()
