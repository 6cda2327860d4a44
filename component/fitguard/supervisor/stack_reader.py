"""Reads another process's Python stack with py-spy, which neither pauses that process nor runs inside it."""

import os
import re
import shutil
import subprocess
import sysconfig

import msgspec

from fitguard.journal.enums import Obstacle
from fitguard.probes import process
from fitguard.source.stacks import RawFrame, count_own_frames

_MOST_SECONDS = 3.0
# A stack that changes while it is read can make a reading fail.
_TRIES = 3
_FILE_NAME = re.compile(r"^[/<]|\.(py|pyx|pxi)$")
_NOT_PERMITTED = re.compile(r"permission denied|not permitted", re.IGNORECASE)


class _Frame(msgspec.Struct):
    name: str
    filename: str
    line: int


class _Thread(msgspec.Struct):
    active: bool
    frames: list[_Frame]
    os_thread_id: int | None = None


def read_frames(pid: int) -> list[RawFrame] | Obstacle:
    """The frames of the thread that is most likely allocating, innermost first. Empty if the process has gone."""
    reader = shutil.which("py-spy", path=os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]))
    if reader is None:
        return Obstacle.NO_READER
    command = [reader, "dump", "--nonblocking", "--json", "--pid", str(pid)]
    for _ in range(_TRIES):
        try:
            done = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_MOST_SECONDS, start_new_session=True
            )
            if not done.returncode:
                return _busiest(msgspec.json.decode(done.stdout, type=list[_Thread]), pid)
        except (OSError, subprocess.TimeoutExpired, msgspec.DecodeError):
            break
        if process.status(pid) is None:
            return []
        if _NOT_PERMITTED.search(done.stderr.decode(errors="replace")):
            return Obstacle.NOT_PERMITTED
    return Obstacle.UNSUPPORTED


def _busiest(threads: list[_Thread], pid: int) -> list[RawFrame]:
    """A running thread that is in the user's code, else the main one."""
    stacks = [(thread, _whole_frames(thread)) for thread in threads]
    ranked = [
        ((bool(count_own_frames(frames)), thread.active, thread.os_thread_id == pid, index), frames)
        for index, (thread, frames) in enumerate(stacks)
    ]
    return max(ranked)[1] if ranked else []


def _whole_frames(thread: _Thread) -> list[RawFrame]:
    """A frame that ends while it is read can come with any bytes for its file."""
    return [(frame.filename, frame.line, frame.name) for frame in thread.frames if _FILE_NAME.search(frame.filename)]
