"""How close the run is to its memory limit. File cache does not count: the kernel can drop it."""

import time
from typing import NamedTuple

from fitguard.probes import process
from fitguard.probes.cgroup import Cgroup, memory_cgroup
from fitguard.sizes import MIB

# Room for the script to grow between two polls, and for the kernel's page tables.
_MARGIN_SHARE = 0.005
# A machine's size also covers the kernel and every other program.
_MARGIN_SHARE_OF_MACHINE = 0.03
_LEAST_MARGIN = 24 * MIB
_MOST_MARGIN = 512 * MIB
# A pod can be resized while it runs.
_SECONDS_BETWEEN_READINGS = 1.0


class Limits(NamedTuple):
    # What the run is told, and judged against.
    limit: int
    # What it may take in swap on top of that.
    swap: int
    # The most that the script may hold, and the most that all of the container may. None where nothing is enforced.
    script_ceiling: int | None
    container_ceiling: int | None


def read_limits(chosen: int | None = None, cgroup: Cgroup | None = None) -> Limits:
    """`chosen` is the user's own limit."""
    cgroup = cgroup or memory_cgroup()
    machine, host_swap = process.machine_memory_and_swap()
    most = cgroup.memory_limit()
    allowed_swap = cgroup.swap_limit()
    swap = host_swap if allowed_swap is None else min(allowed_swap, host_swap)
    # Past `memory.high` the kernel kills nothing. But with no swap to turn to, it slows the job to a standstill.
    high = None if swap else cgroup.memory_high()
    container = _least(most and _less_margin(most + swap), high)
    # gVisor makes up the machine's size.
    of_machine = _less_margin(machine + swap, _MARGIN_SHARE_OF_MACHINE) if process.tells_anonymous() else None
    script = _least(chosen and _less_margin(chosen), container, of_machine)
    return Limits(min(filter(None, (chosen, most, high, machine))), swap, script, container)


class Pressure:
    def __init__(self, chosen: int | None) -> None:
        self._chosen = chosen
        self._read()

    def refresh(self) -> None:
        if time.monotonic() > self._read_at + _SECONDS_BETWEEN_READINGS:
            self._read()

    def headroom(self, tree: int, wanted: float = 0) -> int | None:
        """The bytes that the script, which holds `tree`, may still take. None if no limit is enforced."""
        self.refresh()
        room = self._room(tree)
        if room is not None and room <= wanted:
            self._read()  # Never stop a job by a limit that has just been raised.
            room = self._room(tree)
        return room

    def _read(self) -> None:
        self.limits = read_limits(self._chosen)
        self._read_at = time.monotonic()

    def _room(self, tree: int) -> int | None:
        script = self.limits.script_ceiling
        container = self.limits.container_ceiling
        if script is None:
            return None
        # The container's limit also covers the supervisor, a RAM disk, and whatever else runs in it.
        used = container and (memory_cgroup().unreclaimable() or process.sandbox_anonymous())
        return min(script - tree, container - used) if container and used else script - tree


def _less_margin(limit: int, share: float = _MARGIN_SHARE) -> int:
    return limit - min(_MOST_MARGIN, max(_LEAST_MARGIN, round(share * limit)))


def _least(*sizes: int | None) -> int | None:
    return min(filter(None, sizes), default=None)
