"""The memory of a process's descendants."""

import os
from glob import glob
from typing import NamedTuple

import psutil

from fitguard.probes import process

_KERNEL_LISTS_CHILDREN = os.path.exists("/proc/thread-self/children")


def descendants(pid: int) -> list[int]:
    """Every process below `pid`."""
    if not _KERNEL_LISTS_CHILDREN:
        try:
            return [child.pid for child in psutil.Process(pid).children(recursive=True)]
        except psutil.Error:
            return []
    # psutil reads every process of the machine to find them, which takes too long for each epoch.
    children: list[int] = []
    for listing in glob(f"/proc/{pid}/task/*/children"):
        try:
            with open(listing, "rb", buffering=0) as file:
                children += map(int, file.read().split())
        except OSError:
            continue  # The thread ended meanwhile.
    return children + [below for child in children for below in descendants(child)]


class WorkerMemory(NamedTuple):
    resident: int
    mapped: int


class Workers:
    """Sums up the descendants that outlive an interval between samples. Those that come and go cannot leak."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._inherited: dict[int, int] = {}

    def read(self) -> WorkerMemory:
        now = set(descendants(os.getpid())) if _has_children() else set()
        self._inherited = {
            pid: self._inherited[pid] if pid in self._inherited else process.inherited(pid) for pid in now & self._seen
        }
        self._seen = now
        resident = mapped = 0
        for pid, inherited in self._inherited.items():
            if (status := process.status(pid)) and status.anonymous is not None:
                resident += max(0, status.anonymous + (status.shared or 0) - inherited)
                mapped += (status.private_mapped or 0) + (status.other_mapped or 0)
        return WorkerMemory(resident, mapped)


def _has_children() -> bool:
    if not hasattr(os, "waitid"):
        return True
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)  # Asks without reaping.
    except ChildProcessError:
        return False
    return True
