"""One process's memory, as the kernel counts it."""

import os
import re
from typing import NamedTuple

import psutil

_KILOBYTES = re.compile(rb"^(\w+):\s+(\d+) kB", re.MULTILINE)


class Status(NamedTuple):
    rss: int
    highest_rss: int | None = None
    anonymous: int | None = None
    shared: int | None = None
    private_mapped: int | None = None
    other_mapped: int | None = None


def _sizes(pid: int, name: str) -> dict[bytes, int]:
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return {key: int(value) * 1024 for key, value in _KILOBYTES.findall(file.read())}
    except OSError:
        return {}


def status(pid: int) -> Status | None:
    """Cheap figures, or None if the process has ended. Without /proc there is only the RSS."""
    sizes = _sizes(pid, "status")
    if b"RssAnon" in sizes:
        return Status(
            rss=sizes[b"VmRSS"],
            highest_rss=sizes[b"VmHWM"],
            anonymous=sizes[b"RssAnon"] + sizes.get(b"VmSwap", 0),
            shared=sizes[b"RssShmem"],
            private_mapped=sizes[b"VmData"],
            other_mapped=sizes[b"VmSize"] - sizes[b"VmData"],
        )
    try:
        rss = psutil.Process(pid).memory_info().rss
    except psutil.Error:
        return None
    return Status(rss) if rss else None


def unreclaimable(pid: int) -> int | None:
    """Anonymous and shared memory. Cheap, but counts pages shared with a fork in both processes."""
    figures = status(pid)
    if figures is None or figures.anonymous is None:
        return None
    return figures.anonymous + (figures.shared or 0)


def unreclaimable_share(pid: int) -> int | None:
    """As `unreclaimable`, with shared pages divided among their users. Takes tens of milliseconds."""
    sizes = _sizes(pid, "smaps_rollup")
    return sizes[b"Pss_Anon"] + sizes[b"Pss_Shmem"] if b"Pss_Anon" in sizes else unreclaimable(pid)


def inherited(pid: int) -> int:
    """The anonymous memory that a fork still shares with its parent."""
    sizes = _sizes(pid, "smaps_rollup")
    return max(0, sizes.get(b"Anonymous", 0) - sizes.get(b"Private_Dirty", 0))


def threads_and_files() -> tuple[int, int]:
    process = psutil.Process(os.getpid())
    return process.num_threads(), process.num_fds()
