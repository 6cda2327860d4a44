"""Measures whether a growing holder's older items are read again, by marking a page in each of a few."""

import os
import sys
import weakref
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from fitguard.inspection import objects
from fitguard.inspection.adapter import Adapters, Buffer
from fitguard.inspection.retained_sizes import largest_buffer
from fitguard.journal.observations import Reads
from fitguard.probes import page_marks
from fitguard.probes.page_marks import LEAST_BYTES, Controls, middle_page, touched_pages
from fitguard.sizes import MIB

_SAMPLED_ITEMS = 8
# A loop's own variables still use the newest items.
_NEWEST_LEFT_OUT = 2
_MOST_ITEMS_LISTED = 20_000
_MOST_HOLDERS = 6
# Objects that allow no weak reference are kept alive until we are their last holder, so only this much of them.
_MOST_BYTES_KEPT = 16 * MIB


@dataclass(eq=False)
class _Mark:
    page: int
    # A weak reference to the page's owner, or the owner itself.
    owner: Any
    # None until it is known.
    was_read: bool | None = None


@dataclass
class _Sample:
    """The marks that one look has made in one holder."""

    marks: list[_Mark]
    controls: Controls
    # A forked child has page tables of its own, so what it reads does not show here.
    forks: int


class UseMeter:
    """One for the process. Each look marks anew, and the last two samples of a holder give the answer."""

    def __init__(self, adapters: Adapters) -> None:
        self.forks = 0
        self._adapters = adapters
        self._samples: dict[str, _Sample] = {}
        self._earlier: dict[str, Reads] = {}
        self._pid = os.getpid()

    def close_samples(self) -> dict[str, Reads]:
        """Reads all the marks, ahead of a look that may replace some."""
        pages = touched_pages() if self._samples else {}
        return {path: self._reads(sample, pages) for path, sample in list(self._samples.items())}

    def mark(self, path: str, holder: Any, so_far: Mapping[str, Reads]) -> None:
        """Call it while the other threads are paused."""
        if path in self._samples:
            self._earlier[path] = so_far.get(path, Reads())
            for mark in self._samples.pop(path).marks:
                self._release(mark)
        if len(self._samples) >= _MOST_HOLDERS:
            return
        items = objects.newest(holder, _MOST_ITEMS_LISTED)[_NEWEST_LEFT_OUT:]
        older = items[len(items) // 2 :]
        buffers = [largest_buffer(item, self._adapters) for item in older[:: max(1, len(older) // _SAMPLED_ITEMS)]]
        distinct = {
            buffer.address: buffer for buffer in buffers[:_SAMPLED_ITEMS] if buffer and buffer.size >= LEAST_BYTES
        }
        if distinct:
            sample = _Sample([], Controls(), self.forks)
            sample.controls.renew()
            marks = (self._new_mark(buffer, sample) for buffer in distinct.values())
            sample.marks += filter(None, marks)
            self._samples[path] = sample

    def check_new_marks(self, paths: Iterable[str]) -> None:
        """Drops those that the kernel has not cleared, as in a page that is shared, huge or not in memory."""
        samples = [self._samples[path] for path in paths if path in self._samples]
        pages = touched_pages() if samples else {}
        for sample in samples:
            for mark in [mark for mark in sample.marks if mark.owner is not None and pages.get(mark.page) is not False]:
                self._release(mark)
                sample.marks.remove(mark)

    def release_dropped(self) -> None:
        """Lets go of the objects that only their mark still keeps alive."""
        for sample in list(self._samples.values()):
            for mark in sample.marks:
                if type(mark.owner) in (bytes, str) and sys.getrefcount(mark.owner) == 2:
                    self._settle(sample, mark)

    def result(self) -> dict[str, Reads]:
        """Adds up each holder's last two samples, since the last look may have come during its use, or after it."""
        latest = self.close_samples()
        added = {}
        for path in {*latest, *self._earlier}:
            last = latest.get(path, Reads())
            earlier = self._earlier.get(path, Reads())
            both = Reads(min(1, last.share + earlier.share), max(last.sampled, earlier.sampled))
            added[path] = both if last.sampled or both.is_used else Reads()
        return added

    def _new_mark(self, buffer: Buffer, sample: _Sample) -> _Mark | None:
        new = _Mark(middle_page(buffer.address, buffer.size), buffer.owner)
        if type(buffer.owner) not in (bytes, str):
            new.owner = weakref.ref(buffer.owner, lambda _: self._settle(sample, new))
        elif buffer.size * (len(sample.marks) + 1) > _MOST_BYTES_KEPT:
            return None
        return new if page_marks.mark(new.page) else None

    def _settle(self, sample: _Sample, mark: _Mark) -> None:
        """Reads a mark for the last time, as its owner is freed. The page is still there then."""
        if os.getpid() == self._pid and not sys.is_finalizing():
            with suppress(Exception):  # It runs in the midst of the script's code.
                if not mark.was_read:
                    self._reads(sample, touched_pages())
                self._release(mark)

    def _reads(self, sample: _Sample, pages: dict[int, bool]) -> Reads:
        tells_unread = sample.controls.agree_with(pages) and sample.forks == self.forks
        for mark in sample.marks:
            if mark.owner is not None and not mark.was_read:
                touched = pages.get(mark.page)
                mark.was_read = touched if touched or tells_unread else None
        known = [mark.was_read for mark in sample.marks if mark.was_read is not None]
        is_telling = len(known) > len(sample.marks) / 2
        return Reads(sum(known) / len(known), len(known)) if is_telling else Reads()

    def _release(self, mark: _Mark) -> None:
        if mark.owner is not None:
            page_marks.unmark(mark.page)
            mark.owner = None
