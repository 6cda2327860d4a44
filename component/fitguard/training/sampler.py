"""Reads every probe into one sample."""

import _thread
import os
import sys
import time
import weakref

from fitguard.probes import heap, process, tensors
from fitguard.probes.cgroup import memory_cgroup
from fitguard.probes.workers import Workers
from fitguard.records import Sample

_POLL_SECONDS = 0.1


class Sampler:
    def __init__(self) -> None:
        self._workers = Workers()
        self._pool = tensors.PoolEstimate()
        self._limit = memory_cgroup().memory_limit()
        self._polled_peak = 0
        status = process.status(os.getpid())
        self._highest_before = status.highest_rss if status else None
        # Not through `threading`, so that a script which lists or joins its threads does not meet this one.
        _thread.start_new_thread(_poll_peak, (weakref.ref(self),))

    def fill(self, sample: Sample) -> None:
        sample.blocks = sys.getallocatedblocks() or None
        if native := heap.read():
            sample.heap, sample.heap_reserved = native
        devices = tensors.read()
        if cpu := devices.pop("cpu:0", None):
            sample.tensors = cpu.current
            sample.tensor_pool = self._pool.update(native.in_use, cpu) if native else None
        sample.gpus = {name: (device.current, device.peak) for name, device in devices.items()}
        if status := process.status(os.getpid()):
            sample.rss, _, sample.anonymous, sample.shared, sample.private_mapped, sample.other_mapped = status
            if sample.ends_epoch:
                sample.peak = sample.peak or self._take_peak(status)
        if sample.workers is None:  # Reading them twice for one sample would make every worker look long-lived.
            sample.workers, sample.workers_mapped = self._workers.read()
        sample.threads, sample.files = process.threads_and_files()
        sample.cgroup_used, sample.cgroup_limit = memory_cgroup().memory_used(), self._limit

    def poll(self) -> None:
        if status := process.status(os.getpid()):
            self._polled_peak = max(self._polled_peak, status.rss)

    def _take_peak(self, status: process.Status) -> int:
        """The highest RSS since the last epoch: exact when it is a new record, else the highest that was polled.

        The kernel's mark could be reset instead, but the script may be reading it through `getrusage`.
        """
        record = status.highest_rss if status.highest_rss != self._highest_before else None
        peak = max(self._polled_peak, status.rss, record or 0)
        self._polled_peak, self._highest_before = 0, status.highest_rss
        return peak


def _poll_peak(reference: "weakref.ref[Sampler]") -> None:
    while (sampler := reference()) is not None:
        sampler.poll()
        del sampler
        time.sleep(_POLL_SECONDS)
