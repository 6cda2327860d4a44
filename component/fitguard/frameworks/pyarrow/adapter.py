"""Arrow's adapter. Its data lies in an allocator of its own, which the C heap's figures leave out."""

import sys
from typing import Any

from fitguard.inspection.adapter import Adapter, Buffer
from fitguard.inspection.objects import is_a
from fitguard.recorder.recorder import Recorder

_CONTAINERS = ("Array", "ChunkedArray", "Table", "RecordBatch")


class LibraryAdapter(Adapter):
    kinds = tuple(("tables", "pyarrow", name) for name in _CONTAINERS)

    def __init__(self, recorder: Recorder) -> None:
        self._arrow = sys.modules["pyarrow"]
        self._containers = tuple(getattr(self._arrow, name) for name in _CONTAINERS)

    def own_heap_bytes(self) -> int:
        pool = self._arrow.default_memory_pool()
        return 0 if pool.backend_name == "system" else int(pool.bytes_allocated())

    def tensor_bytes(self, value: Any) -> int | None:
        return int(value.get_total_buffer_size()) if is_a(value, self._containers) else None

    def buffer_of(self, value: Any) -> Buffer | None:
        if not is_a(value, self._containers):
            return None
        columns = value.columns if is_a(value, (self._arrow.Table, self._arrow.RecordBatch)) else [value]
        arrays = [array for column in columns for array in getattr(column, "chunks", [column])[:1]]
        buffers = [buffer for array in arrays for buffer in array.buffers() if buffer is not None and buffer.is_cpu]
        largest = max(buffers, key=lambda buffer: buffer.size, default=None)
        return None if largest is None else Buffer(largest.size, largest.address, value)
