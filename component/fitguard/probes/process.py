"""One process's memory, as the kernel counts it."""

import ctypes
import mmap
import os
import re
from contextlib import suppress
from functools import cache
from typing import NamedTuple

_STATUS_SIZES = re.compile(rb"\n(Vm(?:RSS|HWM|Swap|Data|Size)|RssAnon|RssShmem):\s+(\d+)")
_ROLLUP_SIZES = re.compile(rb"\n(Pss\w*|SwapPss|Private_Dirty|LazyFree):\s+(\d+)")
_MACHINE_SIZES = re.compile(rb"^(\S+):\s+(\d+)", re.MULTILINE)
_PR_SET_PTRACER = 0x59616D61
_HAS_PROC = os.path.exists("/proc/self/status")


class Status(NamedTuple):
    rss: int
    highest_rss: int | None = None
    anonymous: int | None = None
    shared: int | None = None
    private_mapped: int | None = None
    other_mapped: int | None = None


class Share(NamedTuple):
    """A process's anonymous and shared memory: with each page divided among its users, and what it alone uses."""

    proportional: int
    private: int


def _read(pid: int, name: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.read(65536)
    except OSError:
        return b""


def _sizes(pid: int, name: str, pattern: re.Pattern[bytes]) -> dict[bytes, int]:
    return {key: int(value) * 1024 for key, value in pattern.findall(_read(pid, name))}


def status(pid: int) -> Status | None:
    """Cheap figures, or None if the process has ended. Without /proc there is only the RSS."""
    sizes = _sizes(pid, "status", _STATUS_SIZES)
    if b"RssAnon" in sizes:
        return Status(
            rss=sizes[b"VmRSS"],
            highest_rss=sizes[b"VmHWM"],
            anonymous=sizes[b"RssAnon"] + sizes.get(b"VmSwap", 0),
            shared=sizes[b"RssShmem"],
            private_mapped=sizes[b"VmData"],
            other_mapped=sizes[b"VmSize"] - sizes[b"VmData"],
        )
    if _HAS_PROC:
        return Status(sizes[b"VmRSS"]) if sizes.get(b"VmRSS") else None
    import psutil

    try:
        rss = psutil.Process(pid).memory_info().rss
    except psutil.Error:
        return None
    return Status(rss) if rss else None


def machine_memory_and_swap() -> tuple[int, int]:
    """Not from psutil where it can be helped: that fails in a script whose project has a `psutil.py`."""
    if _HAS_PROC:
        sizes = _machine_sizes()
        return sizes[b"MemTotal"], sizes.get(b"SwapTotal", 0)
    import psutil

    return psutil.virtual_memory().total, psutil.swap_memory().total


def _machine_sizes() -> dict[bytes, int]:
    with open("/proc/meminfo", "rb") as file:
        return {name: int(size) * 1024 for name, size in _MACHINE_SIZES.findall(file.read())}


@cache
def tells_anonymous() -> bool:
    """False under gVisor, and where there is no /proc."""
    return unreclaimable(os.getpid()) is not None


def sandbox_anonymous() -> int | None:
    """Under gVisor, the anonymous and shared memory of the whole sandbox, which is all that it tells. Else None."""
    if tells_anonymous() or not _HAS_PROC:
        return None
    sizes = _machine_sizes()
    return sizes.get(b"Active(anon)", 0) + sizes.get(b"Inactive(anon)", 0) or None


def unreclaimable(pid: int) -> int | None:
    """Anonymous and shared memory. Cheap, but counts pages shared with a fork in both processes."""
    figures = status(pid)
    if figures is None or figures.anonymous is None:
        return None
    return figures.anonymous + (figures.shared or 0)


def share(pid: int) -> Share:
    """Reads a process's share, which is zero if it has ended. Takes tens of milliseconds."""
    sizes = _sizes(pid, "smaps_rollup", _ROLLUP_SIZES)
    if not sizes:
        size = unreclaimable(pid) or 0
        return Share(size, size)
    # Before Linux 5.3 the share is not split by kind, and includes mapped files.
    resident = sizes[b"Pss"] - sizes.get(b"Pss_File", 0)
    return Share(min(resident + sizes.get(b"SwapPss", 0), unreclaimable(pid) or 0), sizes[b"Private_Dirty"])


def lazily_freed(pid: int) -> int:
    """The anonymous pages that the kernel may drop, since an allocator has freed them. As slow as `share`."""
    return _sizes(pid, "smaps_rollup", _ROLLUP_SIZES).get(b"LazyFree", 0)


def resident(pid: int) -> int:
    fields = _read(pid, "statm").split()
    return int(fields[1]) * mmap.PAGESIZE if fields else 0


def parent(pid: int) -> int:
    fields = _read(pid, "stat").rpartition(b")")[2].split()
    return int(fields[1]) if fields else 0


def allow_reading_by(pid: int) -> None:
    """Lets that process and its children read this one's stack, where the Yama policy allows only ancestors."""
    with suppress(AttributeError, OSError):
        ctypes.CDLL(None).prctl(_PR_SET_PTRACER, ctypes.c_ulong(pid), 0, 0, 0)


def faults(pid: int) -> int:
    """The page faults so far that needed no disk."""
    fields = _read(pid, "stat").rpartition(b")")[2].split()
    return int(fields[7]) if fields else 0


def threads_and_files() -> tuple[int, int]:
    if _HAS_PROC:
        return len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd"))
    import psutil

    process = psutil.Process()
    return process.num_threads(), process.num_fds()
