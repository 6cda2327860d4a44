"""Tells whether the files that a run's checkpoints came from are still the same."""

import os
import zlib
from collections.abc import Iterator
from urllib.parse import unquote_to_bytes

from fitguard.journal.records import Attempt, Input, InputRest, Record, Saved

HEAD_BYTES = 1 << 20
_CODE_AND_SETTINGS = (".py", ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".gin")


def is_code_or_settings(path: str) -> bool:
    return path.lower().endswith(_CODE_AND_SETTINGS)


def stamp(path: str) -> str:
    """What any write to a file changes. While it stays the same, the content need not be read."""
    facts = os.stat(path)
    return f"{facts.st_size}-{facts.st_mtime_ns}-{facts.st_ctime_ns}"


def head_checksum(path: str) -> int:
    """A checksum of a file's first MiB and of the size of the rest. Line ends do not count."""
    with open(path, "rb") as file:
        head = file.read(HEAD_BYTES)
        rest = os.fstat(file.fileno()).st_size - len(head)
    if b"\0" not in head:
        head = b"\n".join(head.splitlines())
    return zlib.crc32(b"%d:%b" % (rest, head))


def rest_checksum(path: str) -> int:
    """A checksum of all that follows the first MiB."""
    checksum = 0
    with open(path, "rb") as file:
        file.seek(HEAD_BYTES)
        while block := file.read(HEAD_BYTES):
            checksum = zlib.crc32(block, checksum)
    return checksum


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
