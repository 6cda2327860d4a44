"""Collects garbage and returns freed heap to the system, as often as the time budget allows."""

import atexit
import gc
import os
import sys
import threading
import time
from typing import Any, NamedTuple

from fitguard.budget import Budget
from fitguard.inspection.adapter import Adapters, DeviceMemory
from fitguard.inspection.cycles import collect_cycle
from fitguard.journal.observations import Cycle
from fitguard.journal.records import BYTES_PER_BLOCK
from fitguard.probes import heap, process
from fitguard.probes.heap import Heap
from fitguard.sizes import KIB, MIB

# A collection visits about this many objects in `_LONGEST_SECONDS`.
_MOST_BLOCKS = 2_000_000
_LONGEST_SECONDS = 0.15
_OLDEST = 2
# Python collects everything by itself once its long-lived objects have grown by a quarter.
_GROWTH_BEFORE_A_COLLECTION = 1.25
DEFAULT_SHARE = 0.005
# What the recorder's chores may take at the start, and after a long rest.
RESERVE_SECONDS = 3.0
# A level that has moved by less than this holds no garbage worth a collection.
_MOVED = 128 * KIB
# Chores that the verdict can do without leave this part of the reserve alone.
_SPARED = 0.95
_SLOW_COUNT_SECONDS = 0.002
# So much possible garbage is collected whatever it costs.
_URGENT = 128 * MIB
# So are the first few, or a slow look could leave a short run without the samples for a verdict.
_COLLECTIONS_FOR_A_VERDICT = 12
# After so many collections that each freed this much, the next one looks at what it frees.
_MUCH_GARBAGE = 8 * MIB
_EXAMINED_AFTER = (2, 8, 32)
_WORTH_TRIMMING = 8 * MIB
# Pages that are handed back and needed again cost a page fault each.
_REFAULT_SECONDS_PER_BYTE = 2e-6 / 4096


class Collector:
    """Keeps its own collections short by freezing what is alive. Python's collections at exit still see it all."""

    def __init__(self) -> None:
        self._frozen_blocks = 0
        self._is_slow = False
        self._is_collecting = False

    def freeze(self, blocks: int | None = None) -> None:
        gc.freeze()
        self._frozen_blocks = blocks or sys.getallocatedblocks()
        self._is_slow = False
        # Else a file in a frozen cycle would never be flushed, nor a temporary one removed.
        atexit.unregister(gc.unfreeze)
        atexit.register(gc.unfreeze)
        if self._thaw_for_script not in gc.callbacks:
            gc.callbacks.append(self._thaw_for_script)

    def prepare(self, blocks: int) -> None:
        """Freezes the script's own objects too, if they are too many to visit in a pause."""
        if self._frozen_blocks and (self._is_slow or blocks - self._frozen_blocks > _MOST_BLOCKS):
            self.freeze(blocks)

    def collect(self) -> int:
        """Collects, and returns the number of objects that it found unreachable."""
        started = time.thread_time()
        self._is_collecting = True
        try:
            return gc.collect()
        finally:
            self._is_collecting = False
            self._is_slow |= time.thread_time() - started > _LONGEST_SECONDS

    def _thaw_for_script(self, phase: str, details: dict[str, Any]) -> None:
        """Unfreezes for each full collection that plain Python would make, so that it frees as much."""
        if phase != "start" or details["generation"] != _OLDEST or self._is_collecting:
            return
        is_automatic = gc.isenabled() and gc.get_count()[0] > gc.get_threshold()[0]
        if not is_automatic or sys.getallocatedblocks() > _GROWTH_BEFORE_A_COLLECTION * self._frozen_blocks:
            gc.unfreeze()
            self._is_slow = True


class Levels(NamedTuple):
    """One reading of all that garbage can hold."""

    blocks: int
    heap: Heap | None
    devices: dict[str, DeviceMemory | None]
    other_heaps: int
    # Only its changes mean something: the CPU's tensor pool counts twice.
    in_use: int


class Cleaned(NamedTuple):
    steps: str
    settled: bool
    freed: int
    returned: int
    levels: Levels
    cycle: Cycle | None


class Cleaner:
    """One for the process. Its budget is the recorder's only one, so it holds across fits and threads."""

    def __init__(self, adapters: Adapters, collector: Collector) -> None:
        self.budget = Budget(DEFAULT_SHARE, RESERVE_SECONDS)
        self.collect = collector.collect
        self._adapters = adapters
        self._collector = collector
        self._blocks = 0
        self._counting_is_slow = False
        self._collected_level = 0
        self._collections = 0
        self._finds_garbage = True
        self._large_collections = 0
        self._examines_next = False
        self._trimmed_level = 0
        self._lock = threading.RLock()  # Fits may run in several threads.

    def clean(self) -> Cleaned:
        with self._lock:
            skips_count = self._counting_is_slow and not self.budget.available(_SPARED)
            before = self.read_levels(self._blocks if skips_count else None)
            self._collector.prepare(before.blocks)
            growth = before.in_use - self._collected_level
            # After a fall there is no telling how much of the new level is garbage.
            has_moved = abs(growth) > _MOVED
            is_needed = growth > _URGENT or self._collections < _COLLECTIONS_FOR_A_VERDICT
            collects = has_moved and (is_needed or self.budget.available())
            levels, cycle = self._collect(before) if collects else (before, None)
            # Growth that was no garbage last time counts without a collection. A look that it leads to makes one.
            settled = collects or not has_moved or not self._finds_garbage
            steps = "full" if collects else "none"
            returned = self._trim()
            if returned is not None:
                steps += "+trim"
                levels = levels._replace(heap=heap.read())
            return Cleaned(steps, settled, max(0, before.in_use - levels.in_use), returned or 0, levels, cycle)

    def _collect(self, before: Levels) -> tuple[Levels, Cycle | None]:
        self._collections += 1
        with self.budget.spending():
            cycle = collect_cycle(self.collect, self._adapters) if self._examines_next else None
            has_freed = self._examines_next or self.collect()
        levels = self.read_levels(None if has_freed else before.blocks)
        freed = before.in_use - levels.in_use
        growth = before.in_use - self._collected_level
        if growth > 0:  # What is freed after a fall does not tell whether growth is garbage.
            self._finds_garbage = freed > max(_MOVED, growth / 2)
        self._collected_level = levels.in_use
        self._large_collections += freed > _MUCH_GARBAGE
        self._examines_next = freed > _MUCH_GARBAGE and self._large_collections in _EXAMINED_AFTER
        return levels, cycle if cycle and 2 * cycle.size > freed > _MUCH_GARBAGE else None

    def read_levels(self, blocks: int | None = None) -> Levels:
        """Reads the levels. Pass `blocks` if it is known: counting takes 10 ms beside 12 million objects."""
        blocks = self._count_blocks() if blocks is None else blocks
        native = heap.read()
        devices = self._adapters.device_memory()
        on_heap = native.in_use if native else heap.in_use()
        in_pools = sum(device.current for device in devices.values() if device)
        others = sum(adapter.own_heap_bytes() for adapter in self._adapters)
        return Levels(blocks, native, devices, others, on_heap + in_pools + others + BYTES_PER_BLOCK * blocks)

    def clear(self) -> int:
        """Frees all that can be freed between two models, whatever it costs. Returns the bytes freed."""
        before = self.read_levels().in_use
        for adapter in self._adapters.imported():
            adapter.clear_models()
        gc.collect()
        heap.trim()
        return max(0, before - self.read_levels().in_use)

    def _count_blocks(self) -> int:
        started = time.thread_time()
        self._blocks = sys.getallocatedblocks()
        seconds = time.thread_time() - started
        self._counting_is_slow = seconds > _SLOW_COUNT_SECONDS
        self.budget.spend(seconds * self._counting_is_slow)
        return self._blocks

    def _trim(self) -> int | None:
        before = process.unreclaimable(os.getpid())
        if before is None:
            return None
        self._trimmed_level = min(self._trimmed_level, before)
        growth = before - self._trimmed_level
        if growth < _WORTH_TRIMMING or not self.budget.available(_SPARED):
            return None
        started = time.perf_counter()
        heap.trim()
        self._trimmed_level = process.unreclaimable(os.getpid()) or before
        returned = max(0, before - self._trimmed_level)
        self.budget.spend(time.perf_counter() - started + returned * _REFAULT_SECONDS_PER_BYTE)
        return returned
