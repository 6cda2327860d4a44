"""The append-only file through which all data leaves the script's processes."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from fitguard.errors import UsageError
from fitguard.journal.migration import migrated
from fitguard.journal.records import FORMAT, Record, Start
from fitguard.sizes import GIB, MIB, format_size

JOURNAL_NAME = "journal.jsonl"
# A sample takes about 700 bytes, and an inspection some tens of thousands.
LONGEST_LINE = 4 * MIB
LARGEST_JOURNAL = 8 * GIB
# Beside a working copy, the link to the stored journal.
_STORED_SUFFIX = ".stored"
# Also there, a file that is removed when a record is lost. That works on a full disk too.
_WHOLE_SUFFIX = ".whole"
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class _Versioned(msgspec.Struct):
    """The one field that every format has."""

    format: int


_decoder: msgspec.json.Decoder[Record] = msgspec.json.Decoder(Record)


def decode(line: bytes) -> Record:
    return migrated(_decoder.decode(line), line)


def append(path: str | Path, record: Record) -> None:
    """Writes one record in one system call, so that the lines of several processes never mix."""
    line = msgspec.json.encode(record) + b"\n"
    if len(line) > LONGEST_LINE:
        raise OSError(errno.EMSGSIZE, f"a record is longer than {format_size(LONGEST_LINE)}")
    with suppress(OSError):  # The working copy makes up for it at the end.
        _append_line(f"{path}{_STORED_SUFFIX}", line)
    try:
        _append_line(path, line)
    except OSError:
        with suppress(OSError):
            os.unlink(f"{path}{_WHOLE_SUFFIX}")
        raise


def is_whole(working_copy: Path) -> bool:
    return os.path.exists(f"{working_copy}{_WHOLE_SUFFIX}")


def _append_line(path: str | Path, line: bytes) -> None:
    # Opened each time: a script may close descriptors that it does not know, and reuse their numbers.
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
    try:
        if os.write(descriptor, line) < len(line):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    finally:
        os.close(descriptor)


@contextmanager
def working_copy(stored: Path) -> Iterator[Path]:
    """A copy for a run to work with, since a script may empty the folder of the stored journal.

    Whatever is appended to the copy goes to the stored journal too, which is all that a kill leaves.
    """
    import shutil  # Only here: every process of the script imports this module.
    import tempfile

    with tempfile.TemporaryDirectory(prefix=".fitguard-", ignore_cleanup_errors=True) as folder:
        path = Path(folder, JOURNAL_NAME)
        shutil.copyfile(stored, path)
        Path(f"{path}{_WHOLE_SUFFIX}").touch()
        os.symlink(stored, f"{path}{_STORED_SUFFIX}")
        with _folder_descriptor(stored) as descriptor:
            with suppress(OSError):  # Not every volume has locks.
                fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
            yield path


def is_being_written(stored: Path) -> bool:
    """Whether a run on this machine has a working copy of the journal."""
    try:
        with _folder_descriptor(stored) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


@contextmanager
def _folder_descriptor(stored: Path) -> Iterator[int]:
    """Opens the journal's folder for locking. On NFS, an open file would keep the script from removing the folder."""
    descriptor = os.open(os.path.dirname(os.path.realpath(stored)), os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def end_torn_line(path: Path) -> None:
    """Ends a last line that a kill cut short, so that the next record does not join it."""
    with open(path, "rb+") as file:
        file.seek(-1, os.SEEK_END)
        if file.read(1) != b"\n":
            file.write(b"\n")


def format_of(document: str | bytes) -> int:
    """The format number of a first record or a report, whatever else a later release has put in it."""
    return msgspec.json.decode(document, type=_Versioned).format


def read_start(path: Path) -> Start:
    """A stored journal's first record, with a clear refusal for a file that cannot be read as one."""
    try:
        if path.stat().st_size > LARGEST_JOURNAL:
            raise UsageError(f"{path} is larger than {format_size(LARGEST_JOURNAL)}. Keep its first part, with `head`.")
        with open(path, "rb") as file:
            line = file.readline(LONGEST_LINE).decode("utf-8-sig")
        version = format_of(line)
        if version > FORMAT:
            raise UsageError(f"{path} has journal format {version}, from a newer fitguard. Upgrade to read it.")
        return msgspec.json.decode(line, type=Start)
    except OSError as error:
        raise UsageError(f"cannot read {path} ({error.strerror}). Give the output folder of a run.") from None
    except _UNREADABLE:
        raise UsageError(f"{path} does not begin with a whole record of a fitguard journal. Give another.") from None


class Reader:
    """Follows a journal: each `read` gives the whole records that were added since the last."""

    def __init__(self, path: str | Path) -> None:
        self._path = path
        self._offset = 0

    def read(self) -> Iterator[Record]:
        with open(self._path, "rb") as file:
            if file.seek(0, os.SEEK_END) < self._offset:
                raise OSError(errno.EIO, "it has been cut short")
            file.seek(self._offset)
            while line := file.readline(LONGEST_LINE):
                if not line.endswith(b"\n"):
                    if len(line) == LONGEST_LINE:
                        raise UsageError(f"{self._path} has a line over {format_size(LONGEST_LINE)} long. Remove it.")
                    return
                self._offset += len(line)
                try:
                    record = decode(line)
                except _UNREADABLE:
                    continue  # Torn by a kill or a full disk. A lost epoch shows as a gap in the count.
                yield record
