"""The files that a run's checkpoints came from, and which of them have changed since."""

import os
from collections.abc import Iterator
from urllib.parse import unquote_to_bytes

from fitguard.schema.fingerprints import head_checksum, is_code_or_settings, rest_checksum, stamp
from fitguard.schema.records import Attempt, Input, InputRest, Record, Saved


class SavedInputs:
    """Folds a journal's records. A checkpoint depends on what its attempt had read by then."""

    def __init__(self) -> None:
        self.files: dict[str, Input] = {}
        self.script: int | None = None
        self._running_script: int | None = None
        self._unsaved: dict[str, Input] = {}
        self._rests: dict[tuple[str, str], int] = {}

    def add(self, record: Record) -> None:
        match record:
            case Attempt():
                self._running_script = record.script
                self._unsaved = {}
            case Saved():
                self.script = self._running_script
                for file, read in self._unsaved.items():
                    self.files.setdefault(file, read)
                self._unsaved = {}
            case Input(checksum=None):
                self.files[record.file] = record
            case Input():
                self._unsaved[record.file] = record
            case InputRest():
                self._rests[record.file, record.stamp] = record.checksum

    def changed(self, project: str, *, own: bool) -> Iterator[str]:
        """The names of those that differ now, among the job's own files or among the others."""
        for read in self.files.values():
            if read.checksum is not None and read.is_own == own and self._differs(read, project):
                yield name_of(read)

    def _differs(self, read: Input, project: str) -> bool:
        name = name_of(read)
        path = os.path.join(project, name)
        try:
            if stamp(path) == read.stamp:
                return False
            if head_checksum(path) != read.checksum:
                return True
            return read.is_long and rest_checksum(path) != self._rests.get((read.file, read.stamp))
        except OSError:
            # Data, and whatever lies outside the project, may be put in another place for each retry.
            return is_code_or_settings(name) and not os.path.isabs(name) and not read.is_own


def name_of(read: Input) -> str:
    return os.fsdecode(unquote_to_bytes(read.file))
