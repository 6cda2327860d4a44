"""The memory of the script's process tree, seen from outside."""

import time
from collections.abc import Collection

from fitguard.journal.records import COPIES
from fitguard.probes import process
from fitguard.probes.pressure import Pressure
from fitguard.probes.tree import Figures, TreeMemory, figures_of
from fitguard.probes.workers import children_of_thread, descendants
from fitguard.sizes import MIB
from fitguard.supervisor.rises import LEAST_RISE

_EXACT_SHARE_OF_TIME = 0.01
_EXACT_RESERVE_SECONDS = 1.0
_EXACT_SHARE_NEAR_THE_LIMIT = 0.05
# Finding all descendants takes a file for each thread, and so most of a poll's time.
_READS_PER_LISTING = 5


class TreeUsage:
    """Measures a process tree cheaply, and exactly once it is near the limit."""

    def __init__(self, chosen_limit: int | None) -> None:
        self.pressure = Pressure(chosen_limit)
        self._sandbox_before = process.sandbox_anonymous() or 0
        self._memory = TreeMemory(_EXACT_SHARE_OF_TIME, _EXACT_RESERVE_SECONDS)
        self._next_exact = 0.0
        self._pids: list[int] = []
        self._reads = 0
        self._latest: dict[int, Figures] = {}
        # The memory that each process shares with the one that it was forked from.
        self._inherited: dict[int, int] = {}
        # By pid, what each has added itself.
        self.levels: dict[str, int] = {}
        # What an allocator has freed lazily. It counts as anonymous memory until the kernel drops it.
        self.droppable = 0
        self._highest = 0
        self._next_count = 0.0

    def read(self, roots: Collection[int]) -> tuple[int, int | None]:
        """The tree's size, and the room that is left under the limit. Only an exact reading says that none is."""
        if self._reads % _READS_PER_LISTING == 0:
            self._pids = list(dict.fromkeys(pid for root in roots for pid in (root, *descendants(root))))
        else:  # Most workers are started by a main thread, and some live for only a moment.
            children = (child for pid in self._pids for child in children_of_thread(pid, pid))
            self._pids = list(dict.fromkeys([*self._pids, *children]))
        self._reads += 1
        now = figures_of(self._pids)
        size = self._memory.read(now) or max(0, (process.sandbox_anonymous() or 0) - self._sandbox_before)
        self._latest = now
        room = self.pressure.headroom(size)
        started = time.monotonic()
        is_in_doubt = room is not None and room <= self._memory.doubt(now) and started >= self._next_exact
        if room is not None and len(now) > 1 and (room + self.droppable <= 0 or is_in_doubt):
            size = self._memory.measure(now)
            room = self.pressure.headroom(size)
            self._next_exact = started + (time.monotonic() - started) / _EXACT_SHARE_NEAR_THE_LIMIT
        self._count_droppable(size, room)
        self._highest = max(self._highest, size - self.droppable)
        self._split(size - self.droppable)
        return size - self.droppable, None if room is None else room + self.droppable

    @property
    def forks(self) -> list[int]:
        """Those that share much with their parent, the one with the most page faults first."""
        forks = [pid for pid, shared in self._inherited.items() if shared > LEAST_RISE]
        return sorted(forks, key=lambda pid: -self._latest[pid].faults)

    def resident(self) -> int:
        """A figure that rises when the tree's size does, and takes microseconds to read."""
        return sum(map(process.resident, self._latest))

    def _split(self, size: int) -> None:
        now = self._latest
        for pid in now.keys() - self._inherited.keys():
            parent = now.get(process.parent(pid))
            self._inherited[pid] = parent.size if parent else 0
        # A fork that starts another program lets go of what it shared.
        self._inherited = {pid: min(self._inherited[pid], figures.size) for pid, figures in now.items()}
        own = {str(pid): figures.size - self._inherited[pid] for pid, figures in now.items()}
        self.levels = {name: level for name, level in own.items() if level >= MIB}
        if self.forks:
            self.levels[COPIES] = max(0, size - sum(own.values()))
        elif not now and self._pids:  # gVisor tells only the whole.
            self.levels = {str(self._pids[0]): size}

    def _count_droppable(self, size: int, room: int | None) -> None:
        """Counts anew before a stop, and as often as time allows while the count could change a peak or a stop."""
        started = time.monotonic()
        would_stop = room is not None and room + self.droppable <= 0
        if would_stop or (size > self._highest + MIB and started >= self._next_count):
            self.droppable = min(size, sum(map(process.lazily_freed, self._latest)))
            self._next_count = started + (time.monotonic() - started) / _EXACT_SHARE_OF_TIME
