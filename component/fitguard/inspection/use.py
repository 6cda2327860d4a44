"""Measures whether a growing holder's older items are read again, by marking a page in each of a few."""

import os
import sys
import weakref
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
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
        # The earlier one goes on watching, since the last look may come during the holder's use, or after it.
        self._samples: dict[str, list[_Sample]] = {}
        self._unchecked: list[_Sample] = []
        self._pid = os.getpid()

    def mark(self, path: str, holder: Any) -> None:
        """Call it while the other threads are paused."""
        if path not in self._samples and len(self._samples) >= _MOST_HOLDERS:
            return
        samples = self._samples.get(path, [])
        watched = {mark.page for sample in self._all_samples() for mark in sample.marks if mark.owner is not None}
        items = objects.newest(holder, _MOST_ITEMS_LISTED)[_NEWEST_LEFT_OUT:]
        older = items[len(items) // 2 :]
        stride = max(1, len(older) // _SAMPLED_ITEMS)
        # Each item that is watched already gives way to its neighbour.
        chosen: dict[int, Buffer] = {}
        for start in range(0, len(older), stride)[:_SAMPLED_ITEMS]:
            buffers = (largest_buffer(item, self._adapters) for item in older[start : start + min(stride, 3)])
            large = (buffer for buffer in buffers if buffer and buffer.size >= LEAST_BYTES)
            pages = ((middle_page(buffer.address, buffer.size), buffer) for buffer in large)
            chosen.update(islice((pair for pair in pages if pair[0] not in watched), 1))
        if chosen:
            for mark in samples[0].marks if len(samples) > 1 else ():
                self._release(mark)
            sample = _Sample([], Controls(), self.forks)
            sample.controls.renew()
            sample.marks += filter(None, (self._new_mark(buffer, sample) for buffer in chosen.values()))
            self._samples[path] = [*samples[-1:], sample]
            self._unchecked.append(sample)

    def check_new_marks(self) -> None:
        """Drops those that the kernel has not cleared, as in a page that is shared, huge or not in memory."""
        pages = touched_pages() if self._unchecked else {}
        while self._unchecked:
            sample = self._unchecked.pop()
            for mark in [mark for mark in sample.marks if mark.owner is not None and pages.get(mark.page) is not False]:
                self._release(mark)
                sample.marks.remove(mark)

    def release_dropped(self) -> None:
        """Lets go of the objects that only their mark still keeps alive."""
        for sample in self._all_samples():
            for mark in sample.marks:
                if type(mark.owner) in (bytes, str) and sys.getrefcount(mark.owner) == 2:
                    self._settle(sample, mark)

    def result(self) -> dict[str, Reads]:
        pages = touched_pages() if self._samples else {}
        return {
            path: max(self._reads(sample, pages) for sample in samples) for path, samples in list(self._samples.items())
        }

    def _all_samples(self) -> list[_Sample]:
        return [sample for samples in list(self._samples.values()) for sample in samples]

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
