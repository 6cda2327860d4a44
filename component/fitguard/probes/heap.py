"""The C heap: what is in use, what is reserved, and handing the difference back."""

import ctypes
import os
from contextlib import suppress
from functools import cache

from fitguard.probes import process
from fitguard.probes.allocators import Allocator, Glibc, Heap, Jemalloc, Tcmalloc


def allocator() -> str:
    return found.name if (found := _allocator()) else "unknown"


def read() -> Heap | None:
    return found.read() if (found := _allocator()) else None


def mapped() -> int | None:
    return found.mapped() if (found := _allocator()) else None


def in_use() -> int:
    """Where the heap cannot be read, all anonymous memory stands in for it."""
    return native.in_use if (native := read()) else process.unreclaimable(os.getpid()) or 0


def trim() -> None:
    """Return the heap's free pages to the system."""
    if found := _allocator():
        found.trim()


@cache
def _allocator() -> Allocator | None:
    for kind in (Tcmalloc, Jemalloc, Glibc):
        with suppress(OSError, AttributeError):
            if _serves_malloc(candidate := kind()):
                return candidate
    return None


def _serves_malloc(candidate: Allocator) -> bool:
    """Tried rather than looked up: in Debian's Python, `malloc` has another address than in the library."""
    program = ctypes.CDLL(None)
    program.malloc.restype = ctypes.c_void_p
    before = candidate.read()
    block = ctypes.c_void_p(program.malloc(ctypes.c_size_t(candidate.harmless_bytes)))
    after = candidate.read()
    program.free(block)
    return after.in_use - before.in_use > candidate.harmless_bytes // 2
