"""Checksums of the data that a fit is given, so that it never resumes over other data."""

import os
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fitguard.checkpoints.fingerprints import head_checksum
from fitguard.frameworks.keras.fit_call import FitCall
from fitguard.frameworks.tensorflow.sources import source_tensors
from fitguard.inspection.objects import attributes, is_a, loaded
from fitguard.sizes import MIB

_ARGUMENTS = ("x", "y", "validation_data", "sample_weight")
_BLOCK_BYTES = 4 * MIB
_MOST_HEADS = 200


class FitData:
    """The checksum of each argument that holds data, and the files that tf.data is given by name."""

    def __init__(self, call: FitCall) -> None:
        self.files: list[str] = []
        given = {name: call.get(name) for name in _ARGUMENTS}
        self.checksums = {name: self._checksum(value) for name, value in given.items() if value is not None}

    def _checksum(self, value: Any) -> int:
        checksum = 0
        for block in self._blocks(value):
            checksum = zlib.crc32(block, checksum)
        return checksum

    def _blocks(self, value: Any) -> Iterator[Any]:
        if isinstance(value, Mapping):
            value = [value[key] for key in sorted(value, key=str)]
        if isinstance(value, (list, tuple)):
            for part in value:
                yield from self._blocks(part)
        elif isinstance(value, (int, float, str, bytes)):
            yield self._item(value)
        elif is_a(value, loaded("tensorflow.python.data.ops.dataset_ops", "DatasetV2")):
            yield from self._blocks(source_tensors(value))
        elif hasattr(value, "tocsr"):
            matrix = value.tocsr()
            yield from self._blocks([matrix.data, matrix.indices, matrix.indptr])
        elif _is_array(value):
            yield from self._array_blocks(np.asarray(value.detach().cpu() if hasattr(value, "detach") else value))
        elif hasattr(type(value), "__len__") and any(base.__name__ == "PyDataset" for base in type(value).__mro__):
            # An index of whole numbers is often shuffled anew at each start.
            held = [part for _, part in attributes(value) if _is_array(part) and not _is_index(part)]
            yield from self._blocks([len(value), *held])

    def _array_blocks(self, array: Any) -> Iterator[Any]:
        """Never copies more than a block, since the data may fill most of the memory."""
        yield f"{array.dtype.kind}{array.shape}".encode()
        if array.dtype.kind in "OSU":
            yield from map(self._item, array.flat)
            return
        rows = np.atleast_1d(array)
        step = max(1, _BLOCK_BYTES * len(rows) // max(1, rows.nbytes))
        for start in range(0, len(rows), step):
            yield np.ascontiguousarray(rows[start : start + step]).reshape(-1).view(np.uint8).data

    def _item(self, item: Any) -> bytes:
        """A file stands for its name and content, and not for its folder, which may differ in a retry."""
        if not isinstance(item, (str, bytes)):
            return repr(item).encode() if isinstance(item, (int, float, np.generic)) else b""
        text = item.encode(errors="replace") if isinstance(item, str) else bytes(item)
        if (b"." in text or b"/" in text) and os.path.isfile(text):
            self.files.append(os.fsdecode(text))
            content = head_checksum(self.files[-1]) if len(self.files) <= _MOST_HEADS else os.path.getsize(text)
            return b"%b %d" % (os.path.basename(text), content)
        return text


def _is_array(value: Any) -> bool:
    """False for one that is read from a file as it is used: that file is checked instead."""
    is_lazy = isinstance(value, np.memmap) or type(value).__module__.startswith(("h5py", "zarr", "dask"))
    return hasattr(type(value), "__array__") and not is_lazy


def _is_index(value: Any) -> bool:
    is_row = isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "iu"
    return bool(is_row and value.size and value.max() == value.size - 1)
