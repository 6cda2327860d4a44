"""Runs the lint in a child Python, so that no crash, hang or use of memory there can cost a run its report."""

import os
import resource
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

import msgspec

from fitguard.journal.observations import Remark
from fitguard.redaction import redact
from fitguard.sizes import MIB

_SECONDS = 20
_MOST_MEMORY = 1024 * MIB
# The child starts isolated, and looks in the standard library before the folders that this process imports from.
_CHILD = f"import sys; sys.path += sys.argv[1:]; from {__name__} import print_remarks; print_remarks()"


def review_sources(files: Mapping[Path, str]) -> list[Remark]:
    """What `fitguard check` finds in these files, each under the name given for it. Empty if the lint fails."""
    try:
        child = subprocess.run(
            [sys.executable, "-I", "-c", _CHILD, *sys.path, str(Path(__file__).parents[2])],
            input=msgspec.msgpack.encode([(os.fsencode(path), redact(name)) for path, name in files.items()]),
            capture_output=True,
            timeout=_SECONDS,
            check=True,
        )
        return msgspec.json.decode(child.stdout, type=list[Remark])
    except (OSError, ValueError, subprocess.SubprocessError, msgspec.DecodeError):
        return []


def print_remarks() -> None:
    """The child's side: reads the files' paths and names from standard input, and prints the remarks."""
    from fitguard.lint.check import check_file

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for kind, most in ((resource.RLIMIT_DATA, _MOST_MEMORY), (resource.RLIMIT_CPU, _SECONDS)):
        hard = resource.getrlimit(kind)[1]
        if hard == resource.RLIM_INFINITY or hard > most:
            resource.setrlimit(kind, (most, most))
    remarks = [
        msgspec.structs.replace(remark, file=name)
        for path, name in msgspec.msgpack.decode(sys.stdin.buffer.read())
        for remark in check_file(Path(os.fsdecode(path))).remarks
        if remark.name != "unreadable"
    ]
    sys.stdout.buffer.write(msgspec.json.encode(remarks))
