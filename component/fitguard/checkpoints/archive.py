"""One checkpoint file: a zip of state.json and raw arrays, whose checksums tell a damaged file.

Keras' own formats lose the seed state of dropout, and keep some native memory at every save.
"""

import json
import os
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from fitguard.errors import UsageError

FORMAT = 1
_STATE = "state.json"


class DamagedError(Exception):
    pass


def write_archive(path: Path, state: dict[str, Any], groups: dict[str, Iterable[Any]]) -> None:
    """Writes the file whole or not at all. Takes one array at a time, since memory may be short."""
    draft = path.with_suffix(".draft")
    layout: dict[str, list[Any]] = {}
    try:
        with open(draft, "wb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                for group, values in groups.items():
                    layout[group] = []
                    for index, array in enumerate(map(np.asarray, values)):
                        layout[group].append([array.dtype.name, array.shape])
                        with archive.open(f"{group}/{index}", "w", force_zip64=True) as member:
                            member.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
                archive.writestr(_STATE, json.dumps({"format": FORMAT, "layout": layout, **state}, default=_plain))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class Archive:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with zipfile.ZipFile(path) as archive:
                self.state: dict[str, Any] = json.loads(archive.read(_STATE))
                broken = archive.testzip()
        except (OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile) as error:
            raise DamagedError from error
        if self.state.get("format", 0) > FORMAT:
            raise UsageError(f"{path} has checkpoint format {self.state['format']}, from a newer fitguard. Upgrade.")
        if broken:
            raise DamagedError

    def shapes(self, group: str) -> list[tuple[int, ...]]:
        return [tuple(shape) for _, shape in self.state["layout"].get(group, ())]

    def arrays(self, group: str) -> Iterator[Any]:
        with zipfile.ZipFile(self.path) as archive:
            for index, (dtype, shape) in enumerate(self.state["layout"].get(group, ())):
                # As a bytearray, since PyTorch warns of an array that cannot be written to.
                yield np.frombuffer(bytearray(archive.read(f"{group}/{index}")), dtype).reshape(shape)


def _plain(value: Any) -> Any:
    """A logged value as JSON can hold it. None for what is neither a number nor an array."""
    array = np.asarray(value)
    return array.tolist() if array.dtype.kind in "biuf" else None
