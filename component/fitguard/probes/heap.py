"""The C heap: what is in use, what is reserved, and handing the difference back."""

import ctypes
import re
from functools import cache
from typing import NamedTuple

_FIELDS = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"

# Never touched, and too large to move the threshold above which glibc maps blocks of their own.
_TRIAL_BYTES = 256 * 2**20

_MAPPED_TOTALS = re.compile(rb'type="(?:mmap|mprotect)"[^>]* size="(\d+)"')


class Heap(NamedTuple):
    in_use: int
    reserved: int


class _Mallinfo2(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_size_t) for name in _FIELDS.split())


@cache
def _glibc() -> ctypes.CDLL | None:
    """glibc, if its allocator is the one in use and is new enough (2.33) to report 64-bit figures."""
    try:
        libc = ctypes.CDLL("libc.so.6")
        libc.mallinfo2.restype = _Mallinfo2
    except (OSError, AttributeError):
        return None
    # Tried rather than looked up: in Debian's Python, `malloc` has another address than in the library.
    program = ctypes.CDLL(None)
    program.malloc.restype = ctypes.c_void_p
    before = libc.mallinfo2()
    block = ctypes.c_void_p(program.malloc(ctypes.c_size_t(_TRIAL_BYTES)))
    after = libc.mallinfo2()
    program.free(block)
    return libc if after.uordblks + after.hblkhd - before.uordblks - before.hblkhd > _TRIAL_BYTES // 2 else None


def allocator() -> str:
    return "glibc" if _glibc() else "unknown"


def read() -> Heap | None:
    libc = _glibc()
    if libc is None:
        return None
    info = libc.mallinfo2()
    return Heap(info.uordblks + info.hblkhd, info.arena + info.hblkhd)


def mapped() -> int | None:
    """The writable address space of the heap. A thread's arena that shrinks keeps it, so it exceeds `reserved`."""
    libc = _glibc()
    if libc is None:
        return None
    text, length = ctypes.c_void_p(), ctypes.c_size_t()
    libc.open_memstream.restype = ctypes.c_void_p
    stream = ctypes.c_void_p(libc.open_memstream(ctypes.byref(text), ctypes.byref(length)))
    if not stream:
        return None
    libc.malloc_info(0, stream)
    libc.fclose(stream)
    totals = ctypes.string_at(text, length.value).rpartition(b"</heap>")[2]
    libc.free(text)
    return sum(map(int, _MAPPED_TOTALS.findall(totals))) or None


def trim() -> None:
    """Return the heap's free pages to the system."""
    if libc := _glibc():
        libc.malloc_trim(0)
