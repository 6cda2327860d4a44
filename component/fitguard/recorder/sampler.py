"""Reads every probe into one sample."""

import os
import time
from functools import lru_cache

from fitguard.inspection.adapter import Adapters, DeviceMemory
from fitguard.journal.records import Sample
from fitguard.probes import gpu, heap, process
from fitguard.probes.cgroup import memory_cgroup
from fitguard.probes.workers import Workers
from fitguard.recorder.cleanup import Cleaner, Levels
from fitguard.recorder.peaks import PeakMeter
from fitguard.sizes import MIB

_SMALLEST_REGION = 2 * MIB


class Sampler:
    def __init__(self, adapters: Adapters, cleaner: Cleaner, peak: PeakMeter) -> None:
        self._adapters = adapters
        self._cleaner = cleaner
        self._workers = Workers()
        self._pool = PoolEstimate()
        self._limit = lru_cache(maxsize=1)(lambda second: memory_cgroup().memory_limit())
        self._peak = peak
        # The heap's address space changes only when the process's does.
        self._heap_mapped = lru_cache(maxsize=1)(lambda private_mapped: heap.mapped())

    def fill(self, sample: Sample, levels: Levels | None = None) -> None:
        """Fills in the figures. `levels` are those that cleanup has just read: reading them takes much of a pause."""
        levels = levels or self._cleaner.read_levels()
        sample.blocks = levels.blocks or None
        sample.other_heaps = levels.other_heaps
        native = levels.heap
        if native:
            sample.heap = native.in_use
            sample.heap_reserved = native.reserved
        devices = dict(levels.devices)
        cpu = devices.pop("cpu:0", None)
        if cpu:
            sample.tensors = cpu.current
            sample.tensor_pool = self._pool.update(native.in_use, cpu) if native else None
        sample.gpus = {name: (device.current, device.peak) for name, device in devices.items() if device}
        sample.unread_devices = [name for name, device in devices.items() if device is None]
        if sample.gpus:
            self._ask_driver(sample)
        status = process.status(os.getpid())
        if status:
            sample.rss = status.rss
            sample.anonymous = status.anonymous
            sample.shared = status.shared
            sample.private_mapped = status.private_mapped
            sample.other_mapped = status.other_mapped
        sample.heap_mapped = self._heap_mapped(sample.private_mapped)
        if sample.peak is None and status:
            sample.peak = self._peak.highest(status)
            if sample.ends_epoch:
                self._peak.restart(status)
        if sample.workers is None:  # Reading them twice for one sample would make every worker look long-lived.
            sample.workers, sample.workers_mapped = self._workers.read()
        sample.threads, sample.files = process.threads_and_files()
        sample.cgroup_used = memory_cgroup().memory_used()
        sample.cgroup_limit = self._limit(int(time.monotonic()))

    def _ask_driver(self, sample: Sample) -> None:
        gpus = {name: one for adapter in self._adapters.imported() for name, one in adapter.gpus().items()}
        cards = {name: gpu.card(one.cuda_index) for name, one in gpus.items()}
        limits = {name: one.limit or cards[name].total for name, one in gpus.items()}
        sample.gpu_limits = {name: limit for name, limit in limits.items() if limit}
        if self._cleaner.budget.available(sparing=0.5):
            with self._cleaner.budget.spending():
                reserved = {name: card.reserved() for name, card in cards.items()}
            sample.gpu_reserved = {name: size for name, size in reserved.items() if size}


class PoolEstimate:
    """How much of the heap is TensorFlow's CPU pool, which TensorFlow does not tell.

    The pool grows by regions whose sizes are powers of two, each larger than all before it together. A jump of the
    heap is put down to it when such a region fits the jump and tensors have just needed more room. The estimate stays
    below a few times the peak of the tensors, so a wrong guess cannot hide a leak for long.
    """

    def __init__(self) -> None:
        self._size = 0
        self._next_region = 0
        self._before: tuple[int, DeviceMemory] | None = None

    def update(self, heap: int, tensors: DeviceMemory) -> int:
        if self._before is None:
            self._size = _power_of_two_above(tensors.peak)
            self._next_region = self._size
        else:
            heap_before, before = self._before
            if any(now > max(then, self._size / 2) for now, then in zip(tensors, before, strict=True)):
                self._take_regions(heap - heap_before, tensors.peak)
        self._before = heap, tensors
        return self._size

    def _take_regions(self, jump: int, peak: int) -> None:
        region = 2 * _power_of_two_above(peak)
        smallest = self._next_region
        while region >= smallest:
            if jump >= 0.9 * region:
                self._size += region
                self._next_region = max(self._next_region, 2 * region)
                jump -= region
            region //= 2


def _power_of_two_above(size: int) -> int:
    return max(_SMALLEST_REGION, 1 << size.bit_length())
