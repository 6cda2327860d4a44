"""Finds all the processes of a job, and ends them when the job is cut short, even if the supervisor itself is killed.

Run as a script, this file waits for its standard input to close, which happens however the supervisor ends. It imports
only the standard library, since its memory counts against the run's limit.
"""

import os
import signal
import sys
import time
from contextlib import suppress

_TRACKER_SECONDS = 2.0


def kill_leftovers(marker: bytes, group: int | None) -> None:
    """Kills the script's process group, every process that inherited its marker, and their descendants."""
    # Once its users are gone, multiprocessing's tracker removes the shared memory that they left, and then ends.
    trackers = set(filter(is_tracker, job_processes(marker, group)))
    _kill(marker, group, spared=trackers)
    deadline = time.monotonic() + _TRACKER_SECONDS
    while any(map(is_tracker, trackers)) and time.monotonic() < deadline:
        time.sleep(0.01)
    if trackers:
        _kill(marker, group, spared=set())
    with suppress(OSError):
        if group:
            os.killpg(group, signal.SIGKILL)


def _kill(marker: bytes, group: int | None, spared: set[int]) -> None:
    done = set(spared)
    left = job_processes(marker, group) - done
    while left:
        for pid in left:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        done |= left
        left = job_processes(marker, group) - done


def is_tracker(pid: int) -> bool:
    """Whether it is the helper of multiprocessing that ends by itself once its users have."""
    with suppress(OSError), open(f"/proc/{pid}/cmdline", "rb") as command:
        return b".resource_tracker import main" in command.read()
    return False


def job_processes(marker: bytes, group: int | None) -> set[int]:
    """The living members of the group, the processes that inherited the marker, and the descendants of both."""
    parents = {}
    found = set()
    for pid in map(int, filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc") else ())):
        with (
            suppress(OSError),
            open(f"/proc/{pid}/stat", "rb") as stat,
            open(f"/proc/{pid}/environ", "rb") as variables,
        ):
            state, parent, its_group = stat.read().rpartition(b")")[2].split()[:3]
            if state == b"Z":
                continue
            parents[pid] = int(parent)
            if int(its_group) == group or marker in variables.read():
                found.add(pid)
    children = found
    while children:
        children = {pid for pid, parent in parents.items() if parent in found} - found
        found |= children
    return found


if __name__ == "__main__":
    script = sys.stdin.read()
    kill_leftovers(sys.argv[1].encode(), int(script) if script else None)
