"""The memory of a process tree: anonymous and shared pages, each counted once however many processes map it."""

import mmap
from collections.abc import Collection, Mapping
from typing import NamedTuple

from fitguard.budget import Budget
from fitguard.probes import process
from fitguard.sizes import MIB

# An error below this is worth neither an exact reading nor a step in a series that the verdict judges.
_SLACK = 24 * MIB
# Page faults may be a mere churn of buffers, so they have an allowance of their own, with a smaller reserve.
_RESERVE_FOR_FAULTS = 0.25


class Figures(NamedTuple):
    """What is cheap to read of a process. `size` counts every page that it shares in full."""

    size: int
    shared: int
    mapped: int
    faults: int

    @property
    def anonymous(self) -> int:
        return self.size - self.shared


def figures_of(pids: Collection[int]) -> dict[int, Figures]:
    found = {}
    for pid in pids:
        status = process.status(pid)
        if status and status.anonymous is not None:
            shared = status.shared or 0
            mapped = (status.private_mapped or 0) + (status.other_mapped or 0)
            found[pid] = Figures(status.anonymous + shared, shared, mapped, process.faults(pid))
    return found


def exact_shares(pids: Collection[int]) -> dict[int, process.Share]:
    """Each process's share. It takes tens of milliseconds, and stalls the page faults of the process that is read."""
    before = figures_of(pids)
    shares = {pid: process.share(pid) for pid in before}
    after = figures_of(pids)
    if any(_sharing_changed(before[pid], after.get(pid)) for pid in before):
        # Shares that were read at different moments overlap. The lesser of two readings of each does not.
        return {pid: min(share, process.share(pid)) for pid, share in shares.items()}
    return shares


def _sharing_changed(before: Figures, after: Figures | None) -> bool:
    return after is None or after.shared != before.shared or after.size < before.size - MIB


class TreeMemory:
    """Carries an exact reading forward with cheap figures, and takes another when those leave doubt.

    Exact readings take about `share_of_time` at most, after a first `reserve` of seconds.
    """

    def __init__(self, share_of_time: float, reserve: float) -> None:
        self._for_mappings = Budget(share_of_time / 2, reserve)
        self._for_faults = Budget(share_of_time / 2, _RESERVE_FOR_FAULTS * reserve)
        self._total = 0
        self._then: dict[int, Figures] = {}
        self._shares: dict[int, process.Share] = {}

    def read(self, now: Mapping[int, Figures], passing: Collection[int] = ()) -> int:
        """The size of the processes in `now`. Those in `passing` share pages with them, but are not counted."""
        if len(now) <= 1:
            self._then = {}
            self._total = 0
            return self._estimate(now)
        estimate = self._estimate(now)
        same_processes = now.keys() == self._then.keys()
        if (not same_processes or self._newly_shared(now) > _SLACK) and self._for_mappings.available():
            allowance = self._for_mappings
        elif self._maybe_copied(now) > _SLACK and self._for_faults.available():
            allowance = self._for_faults
        else:
            return estimate
        with allowance.spending():
            exact = self.measure(now, passing)
        if same_processes and abs(exact - estimate) < _SLACK:
            self._total = estimate
        return self._total

    def measure(self, now: Mapping[int, Figures], passing: Collection[int] = ()) -> int:
        """As `read`, but exact whatever it costs."""
        self._shares = exact_shares([*now, *passing])
        # Read anew, since what has grown meanwhile may be in the shares already.
        self._then = figures_of(now)
        self._total = sum(
            share.proportional - (0 if pid in self._then else min(share.private, share.proportional))
            for pid, share in self._shares.items()
        )
        return self._total

    def doubt(self, now: Mapping[int, Figures]) -> int:
        """How much more than the last `read` the tree may hold."""
        if len(now) <= 1:
            return 0
        unknown = sum(figures.size for pid, figures in now.items() if pid not in self._then)
        return unknown + self._newly_shared(now) + self._maybe_copied(now)

    def _estimate(self, now: Mapping[int, Figures]) -> int:
        """Estimates low: a new process, or much newly mapped shared memory, waits for an exact reading."""
        grown = sum(after.size - before.size for before, after in self._pairs(now))
        mapped = sum(after.shared - before.shared for before, after in self._pairs(now))
        ended = sum(self._shares[pid].proportional for pid in self._then if pid not in now)
        largest = max((figures.size for figures in now.values()), default=0)
        return max(largest, self._total + grown - ended - (mapped if mapped > _SLACK else 0))

    def _newly_shared(self, now: Mapping[int, Figures]) -> int:
        return sum(abs(after.shared - before.shared) for before, after in self._pairs(now))

    def _maybe_copied(self, now: Mapping[int, Figures]) -> int:
        """The bytes that writes to a fork's shared pages may have copied. They show as faults, and in no size."""
        return sum(
            max(0, (after.faults - before.faults) * mmap.PAGESIZE - (after.anonymous - before.anonymous))
            for before, after in self._pairs(now)
        )

    def _pairs(self, now: Mapping[int, Figures]) -> list[tuple[Figures, Figures]]:
        return [(before, now[pid]) for pid, before in self._then.items() if pid in now]
