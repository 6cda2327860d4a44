"""Measures the script's process tree from outside."""

import time

from fitguard.probes import process
from fitguard.probes.workers import descendants

# Reading exact shares of a process tree is slow, and stalls the page faults of the processes that are read.
_EXACT_SHARE_OF_TIME = 0.01
# Finding the descendants takes a file for each thread, and so most of a poll's time.
_READS_PER_LISTING = 5


class TreeUsage:
    """The tree's memory that cannot be reclaimed, with pages that forks share counted once."""

    def __init__(self, root: int) -> None:
        self._root = root
        self._counted_twice: dict[int, int] = {}
        self._next_exact = 0.0
        self._pids: list[int] = []
        self._reads = 0

    def read(self) -> int | None:
        if self._reads % _READS_PER_LISTING == 0:
            self._pids = [self._root, *descendants(self._root)]
        self._reads += 1
        sizes = {pid: size for pid in self._pids if (size := process.unreclaimable(pid))}
        if len(sizes) <= 1:
            return sum(sizes.values()) or None
        started = time.monotonic()
        if started >= self._next_exact:
            self._counted_twice = {pid: size - (process.unreclaimable_share(pid) or 0) for pid, size in sizes.items()}
            self._next_exact = started + (time.monotonic() - started) / _EXACT_SHARE_OF_TIME
        # A process that is newer than the last exact reading is left out until the next.
        known = sum(max(0, size - self._counted_twice.get(pid, size)) for pid, size in sizes.items())
        return max(known, *sizes.values())
