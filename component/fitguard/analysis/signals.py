"""The places in which growth is looked for, and how each is read from a sample."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from fitguard.analysis.findings import COUNTED
from fitguard.journal.enums import Resource
from fitguard.journal.records import Sample

Reader = Callable[[Sample], int | None]


class Signal(NamedTuple):
    name: str
    resource: str
    read: Reader
    # Pages that are touched for the first time add to what is resident, though the mapping was there all along.
    # So a resident figure counts only as far as the address space behind it grows too.
    mapped: Reader | None = None
    # Whether only tensors can be there.
    is_pool: bool = False

    @property
    def in_bytes(self) -> bool:
        return self.resource not in COUNTED


def _heap_outside_pool(sample: Sample) -> int | None:
    return None if sample.live is None else sample.live - sample.overhead - (sample.tensors or 0)


def _resident_outside_heap(sample: Sample) -> int | None:
    return None if sample.anonymous is None else sample.anonymous - (sample.live or 0)


# The CPU's tensor pool is tested apart, since its wandering would blur the exact figures of the rest.
HEAP = Signal("heap", Resource.MEMORY, _heap_outside_pool)
POOL = Signal("heap", Resource.MEMORY, lambda sample: sample.tensors, is_pool=True)
MAPPINGS = Signal("mappings", Resource.MEMORY, _resident_outside_heap, lambda sample: sample.mapped_outside_heap)
_OTHERS = (
    Signal("shared", Resource.MEMORY, lambda sample: sample.shared, lambda sample: sample.other_mapped),
    Signal("workers", Resource.MEMORY, lambda sample: sample.workers, lambda sample: sample.workers_mapped),
    Signal("threads", Resource.THREADS, lambda sample: sample.threads),
    Signal("files", Resource.FILES, lambda sample: sample.files),
)


def signals_of(samples: Sequence[Sample]) -> list[Signal]:
    devices = sorted({device for sample in samples for device in sample.gpus})
    return [HEAP, POOL, MAPPINGS, *_OTHERS, *map(_device_signal, devices)]


def _device_signal(device: str) -> Signal:
    return Signal(device, device, lambda sample: sample.gpus.get(device, (None,))[0], is_pool=True)
