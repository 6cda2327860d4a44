"""The append-only file through which all data leaves the script's processes."""

import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from fitguard.errors import UsageError
from fitguard.records import Record, Start

JOURNAL_NAME = "journal.jsonl"

_decoder: msgspec.json.Decoder[Record] = msgspec.json.Decoder(Record)


def append(path: str | Path, record: Record) -> None:
    """Write one record in one system call, so that the lines of several processes never mix."""
    # Opened each time: a script may close descriptors that it does not know, and reuse their numbers.
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
    try:
        os.write(descriptor, msgspec.json.encode(record) + b"\n")
    finally:
        os.close(descriptor)


def read_start(path: Path) -> Start:
    """A stored journal's first record, with a clear refusal for a file that is not one."""
    try:
        start = next(Reader(path).read(), None)
    except OSError as error:
        raise UsageError(f"cannot read {path} ({error.strerror}). Give the output folder of a run.") from None
    if not isinstance(start, Start):
        raise UsageError(f"{path} does not begin as a fitguard journal does. Give the output folder of a run.")
    return start


class Reader:
    """Follows a journal: each `read` gives the whole records that were added since the last."""

    def __init__(self, path: str | Path) -> None:
        self._path = path
        self._offset = 0

    def read(self) -> Iterator[Record]:
        with open(self._path, "rb") as file:
            file.seek(self._offset)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                self._offset += len(line)
                try:
                    record = _decoder.decode(line)
                except (msgspec.DecodeError, UnicodeDecodeError):
                    continue  # Torn by a kill or a full disk. A lost epoch shows as a gap in the count.
                yield record
