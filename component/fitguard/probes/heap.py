"""The C heap under each allocator that can be read: what is in use, what is reserved, and handing the rest back."""

import ctypes
import os
import re
from contextlib import suppress
from functools import cache
from typing import NamedTuple, Protocol

from fitguard.probes import process
from fitguard.sizes import MIB

_MALLINFO_FIELDS = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"
_MAPPED_TOTALS = re.compile(rb'type="(?:mmap|mprotect)"[^>]* size="(\d+)"')
_ALL_ARENAS = 4096


class Heap(NamedTuple):
    in_use: int
    reserved: int


class Allocator(Protocol):
    name: str
    # The size of a block that can be allocated and freed without changing how it behaves afterwards.
    harmless_bytes: int

    def read(self) -> Heap: ...

    def mapped(self) -> int | None:
        """The heap's writable address space, which it keeps when it hands pages back."""

    def trim(self) -> None: ...


class _Mallinfo2(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_size_t) for name in _MALLINFO_FIELDS.split())


class Glibc:
    """glibc's allocator from 2.33 on, which reports 64-bit figures."""

    name = "glibc"
    # Too large to move the threshold above which glibc maps blocks of their own.
    harmless_bytes = 256 * MIB

    def __init__(self) -> None:
        self._libc = ctypes.CDLL("libc.so.6")
        self._libc.mallinfo2.restype = _Mallinfo2
        self._libc.open_memstream.restype = ctypes.c_void_p

    def read(self) -> Heap:
        info = self._libc.mallinfo2()
        return Heap(info.uordblks + info.hblkhd, info.arena + info.hblkhd)

    def mapped(self) -> int | None:
        text = ctypes.c_void_p()
        length = ctypes.c_size_t()
        stream = ctypes.c_void_p(self._libc.open_memstream(ctypes.byref(text), ctypes.byref(length)))
        if not stream:
            return None
        self._libc.malloc_info(0, stream)
        self._libc.fclose(stream)
        totals = ctypes.string_at(text, length.value).rpartition(b"</heap>")[2]
        self._libc.free(text)
        return sum(map(int, _MAPPED_TOTALS.findall(totals))) or None

    def trim(self) -> None:
        self._libc.malloc_trim(0)


class Tcmalloc:
    """The tcmalloc of gperftools."""

    name = "tcmalloc"
    harmless_bytes = 4 * MIB

    def __init__(self) -> None:
        self._library = ctypes.CDLL(None)

    def read(self) -> Heap:
        unmapped = self._figure(b"tcmalloc.pageheap_unmapped_bytes")
        return Heap(self._figure(b"generic.current_allocated_bytes"), self.mapped() - unmapped)

    def mapped(self) -> int:
        return self._figure(b"generic.heap_size")

    def trim(self) -> None:
        self._library.MallocExtension_ReleaseFreeMemory()

    def _figure(self, name: bytes) -> int:
        value = ctypes.c_size_t()
        self._library.MallocExtension_GetNumericProperty(name, ctypes.byref(value))
        return value.value


class Jemalloc:
    name = "jemalloc"
    harmless_bytes = 4 * MIB

    def __init__(self) -> None:
        self._control = ctypes.CDLL(None).mallctl
        self._control.argtypes = (ctypes.c_char_p, *[ctypes.c_void_p] * 3, ctypes.c_size_t)

    def read(self) -> Heap:
        self._control(b"epoch", None, None, ctypes.byref(ctypes.c_uint64(1)), 8)  # Renews the figures.
        return Heap(self._figure(b"stats.allocated"), self._figure(b"stats.resident"))

    def mapped(self) -> int:
        return self._figure(b"stats.mapped") + self._figure(b"stats.retained")

    def trim(self) -> None:
        self._control(b"arena.%d.purge" % _ALL_ARENAS, None, None, None, 0)

    def _figure(self, name: bytes) -> int:
        value = ctypes.c_size_t()
        self._control(name, ctypes.byref(value), ctypes.byref(ctypes.c_size_t(ctypes.sizeof(value))), None, 0)
        return value.value


def allocator() -> str:
    found = _allocator()
    return found.name if found else "unknown"


def read() -> Heap | None:
    found = _allocator()
    return found.read() if found else None


def mapped() -> int | None:
    found = _allocator()
    return found.mapped() if found else None


def in_use() -> int:
    """The heap's bytes in use. Where it cannot be read, all anonymous memory stands in for it."""
    native = read()
    return native.in_use if native else process.unreclaimable(os.getpid()) or 0


def trim() -> None:
    """Returns the heap's free pages to the system."""
    found = _allocator()
    if found:
        found.trim()


@cache
def _allocator() -> Allocator | None:
    for kind in (Tcmalloc, Jemalloc, Glibc):
        with suppress(OSError, AttributeError):
            candidate = kind()
            if _serves_malloc(candidate):
                return candidate
    return None


def _serves_malloc(candidate: Allocator) -> bool:
    """Whether `malloc` uses it. Tried, since in Debian's Python `malloc` has another address than in the library."""
    program = ctypes.CDLL(None)
    program.malloc.restype = ctypes.c_void_p
    before = candidate.read()
    block = ctypes.c_void_p(program.malloc(ctypes.c_size_t(candidate.harmless_bytes)))
    after = candidate.read()
    program.free(block)
    return after.in_use - before.in_use > candidate.harmless_bytes // 2
