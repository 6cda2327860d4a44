"""Asks the kernel whether a page of memory has been touched since it was marked.

A mark makes the page a mapping of its own and clears its accessed bit, so that smaps tells of that page alone. No
data is read and no fault is raised.
"""

import ctypes
import mmap
import re
from functools import cache

_MADV_DONTDUMP = 16
_MADV_DODUMP = 17
_MADV_COLD = 20
_PAGE_KIB = mmap.PAGESIZE // 1024
# A mapping of one page that is in memory: its address, and how much of it was touched.
_SINGLE_PAGE = re.compile(
    rb"\n([0-9a-f]+)-.*\nSize: +%d kB\n(?:[KM].*\n)*Rss: +%d kB\n(?:.*\n)*?Referenced: +(\d+)" % (_PAGE_KIB, _PAGE_KIB)
)
# Two marks next to each other would be one mapping.
LEAST_BYTES = 3 * mmap.PAGESIZE


def middle_page(address: int, size: int) -> int:
    return (address + size // 2) // mmap.PAGESIZE * mmap.PAGESIZE


def mark(page: int) -> bool:
    is_marked = _advise(page, _MADV_DONTDUMP) and _advise(page, _MADV_COLD)
    if not is_marked:
        unmark(page)
    return is_marked


def unmark(page: int) -> None:
    _advise(page, _MADV_DODUMP)


def touched_pages() -> dict[int, bool]:
    """For each mapping of one page that is in memory, whether it has been touched. Takes tens of milliseconds."""
    try:
        with open("/proc/self/smaps", "rb") as file:
            mappings = _SINGLE_PAGE.findall(b"\n" + file.read())
    except OSError:
        return {}
    return {int(start, 16): int(referenced) > 0 for start, referenced in mappings}


class Controls:
    """Two marked pages of our own, of which we touch one. They show whether the kernel's answers are true."""

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, 5 * mmap.PAGESIZE, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
        self._memory.write(b"\1" * len(self._memory))
        start = ctypes.addressof(ctypes.c_char.from_buffer(self._memory))
        self._touched = start + mmap.PAGESIZE
        self._untouched = start + 3 * mmap.PAGESIZE

    def renew(self) -> None:
        mark(self._touched)
        mark(self._untouched)
        self._memory[mmap.PAGESIZE]

    def agree_with(self, pages: dict[int, bool]) -> bool:
        """False where there are no such marks, or reclaim has cleared the bits since."""
        return (pages.get(self._touched), pages.get(self._untouched)) == (True, False)


def _advise(page: int, advice: int) -> bool:
    return bool(_libc().madvise(ctypes.c_void_p(page), ctypes.c_size_t(mmap.PAGESIZE), advice) == 0)


@cache
def _libc() -> ctypes.PyDLL:
    """Its calls keep the interpreter's lock, so no other thread can free a page meanwhile."""
    return ctypes.PyDLL(None)
