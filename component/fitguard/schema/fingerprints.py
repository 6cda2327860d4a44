"""Tells whether a file that a script has read is still the same."""

import os
import zlib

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
