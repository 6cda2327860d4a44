"""The buffers inside tf.data pipelines: caches, and those that tf.data enlarges whenever training has had to wait."""

import math
import weakref
from collections.abc import Iterator
from typing import Any

from fitguard.frameworks.private_names import works
from fitguard.frameworks.tensorflow.objects import DATASET, TensorFlowObjects
from fitguard.inspection.adapter import TENSOR_OVERHEAD, Buffers
from fitguard.inspection.objects import is_a, loaded
from fitguard.journal.records import Sample

_MOST_STAGES = 500
_UNKNOWN_CARDINALITY = -2
# A cached tensor has no Python object and no handle.
_CACHED_TENSOR_OVERHEAD = TENSOR_OVERHEAD // 2
_MOST_ITERATORS = 8


class CacheFill:
    def __init__(self, dataset: Any, ordinal: int) -> None:
        self.holder = f"tf.data cache() number {ordinal}"
        self._dataset = weakref.ref(dataset)
        count = int(dataset.cardinality())
        self._count = count if count >= 0 else None
        self._ends = count >= 0 or count == _UNKNOWN_CARDINALITY
        self._element_bytes = element_bytes(dataset)
        self._reading: tuple[int, float] | None = None
        self._elements = 0.0
        self._measured_elements = 0.0

    def begin_reading(self, steps: int, elements_per_step: float) -> None:
        """Notes that a new iterator starts at `steps`. It throws away a cache that the last one left incomplete."""
        if self._count is None or self._elements < self._count:
            self._reading = steps, elements_per_step

    def end_reading(self, steps: int, *, exhausted: bool) -> None:
        self._advance(steps)
        if exhausted and self._reading and self._ends and self._count is None:
            self._count = math.floor(self._elements)
        self._reading = None

    def measure(self, steps: int) -> tuple[int, int | None] | None:
        if self._dataset() is None:
            return 0, 0
        self._advance(steps)
        has_grown = self._elements > self._measured_elements
        self._measured_elements = self._elements
        if self._element_bytes is None:
            return None if has_grown else (0, 0)
        return round(self._elements * self._element_bytes), self._count and self._count * self._element_bytes

    def _advance(self, steps: int) -> None:
        if self._reading:
            started, elements_per_step = self._reading
            self._elements = min((steps - started) * elements_per_step, self._count or math.inf)


def memory_caches(dataset: Any) -> Iterator[tuple[Any, float]]:
    """Each cache() without a file in a pipeline, with how many of its elements go into one of the pipeline's."""
    pending = [(dataset, 1.0)] if is_a(dataset, loaded(*DATASET)) and works("caches") else []
    for _ in range(_MOST_STAGES):
        if not pending:
            return
        stage, share = pending.pop()
        kind = type(stage).__name__.lstrip("_")
        if kind == "CacheDataset" and _constant(stage._filename) == b"":
            yield stage, share
        if kind.endswith("BatchDataset"):
            share *= _constant(getattr(stage, "_batch_size", None)) or 1
        elif kind == "UnbatchDataset":
            share /= _leading_size(stage._inputs()[0])
        pending += [(source, share) for source in stage._inputs()]


def _constant(tensor: Any) -> Any:
    return tensor.numpy() if hasattr(tensor, "numpy") else None


def _leading_size(dataset: Any) -> int:
    return int(dataset._flat_shapes[0][0] or 1) if dataset._flat_shapes[0].rank else 1


def element_bytes(dataset: Any) -> int | None:
    # The last batch may be short, which makes the spec leave the size of all of them open.
    batch = batch_size(dataset)
    total = 0
    for shape, dtype in zip(dataset._flat_shapes, dataset._flat_types, strict=True):
        sizes: list[Any] = shape.as_list() if shape.rank is not None else [None, None]
        if sizes and sizes[0] is None:
            sizes[0] = batch
        if None in sizes or dtype.name in ("string", "variant"):
            return None
        total += math.prod(sizes) * dtype.size + _CACHED_TENSOR_OVERHEAD
    return int(total)


def batch_size(dataset: Any) -> int | None:
    while not type(dataset).__name__.endswith("BatchDataset"):
        if not dataset._inputs():
            return None
        dataset = dataset._inputs()[0]
    return _constant(getattr(dataset, "_batch_size", None))  # type: ignore[no-any-return]


class DataPipelines(Buffers):
    def __init__(self, objects: TensorFlowObjects) -> None:
        self._objects = objects
        self._caches: weakref.WeakKeyDictionary[Any, CacheFill] = weakref.WeakKeyDictionary()
        self._iterators: weakref.WeakSet[Any] = weakref.WeakSet()
        self._refused: weakref.WeakSet[Any] = weakref.WeakSet()

    def begin_reading(self, dataset: Any, steps: int) -> None:
        for cache, elements_per_step in memory_caches(dataset):
            if cache not in self._caches:
                self._caches[cache] = CacheFill(cache, len(self._caches) + 1)
            self._caches[cache].begin_reading(steps, elements_per_step)

    def end_reading(self, dataset: Any, steps: int, *, exhausted: bool) -> None:
        for cache, _ in memory_caches(dataset) if self._caches else ():
            if cache in self._caches:
                self._caches[cache].end_reading(steps, exhausted=exhausted)

    def fill(self, sample: Sample) -> None:
        sample.prefetched = self._prefetched_bytes()
        for cache in list(self._caches.values()):
            size = cache.measure(int(sample.steps))
            if size is None:
                sample.fills_unsized_cache = True
            elif size[0] or size[1] is None:
                sample.buffers[cache.holder] = size

    def follow(self, reached: list[Any]) -> None:
        if works("prefetching"):
            tuned = list(filter(_is_tuned, self._objects.all_iterators(reached)))
            self._iterators = weakref.WeakSet(tuned[-_MOST_ITERATORS:])

    def _prefetched_bytes(self) -> int | None:
        """The bytes in the fullest iterator. Not their sum, which would excuse iterators that pile up."""
        read = loaded("tensorflow.python.ops.gen_experimental_dataset_ops", "iterator_get_model_proto")
        if not self._iterators or not loaded("tensorflow", "executing_eagerly")():
            return None
        sizes = []
        for iterator in self._iterators - self._refused:
            try:
                sizes.append(_tuned_bytes(read(iterator._iterator_resource).numpy()))
            except loaded("tensorflow", "errors").OpError:
                # Nothing shows beforehand that it was restored from a checkpoint, and so keeps no figures.
                self._refused.add(iterator)
        return max(sizes, default=None)


def batch_size_of(data: Any) -> int | None:
    return batch_size(data) if is_a(data, loaded(*DATASET)) and works("caches") else None


def _is_tuned(iterator: Any) -> bool:
    """Whether tf.data sizes its buffers. Asking any other iterator fails, with a warning in the script's log."""
    dataset = vars(iterator).get("_dataset")
    if dataset is None or dataset._options_attr.autotune.enabled is False:
        return False
    device = getattr(iterator._iterator_resource, "device", "")
    return device.startswith("/job:localhost/") and ":CPU:" in device


def _tuned_bytes(serialized: bytes) -> int:
    from tensorflow.core.framework.model_pb2 import ModelProto

    nodes = ModelProto.FromString(serialized).nodes.values()
    return sum(node.buffered_bytes for node in nodes if any(parameter.tunable for parameter in node.parameters))
