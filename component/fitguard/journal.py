"""The append-only file through which all data leaves the script's processes."""

import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from fitguard.records import Record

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
