"""Who allocated it: memray, for a few epochs in the middle of the run."""

import contextlib
import os
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from fitguard.imports import own_imports
from fitguard.inspection.other_threads import other_threads_paused
from fitguard.journal.observations import Location, Site
from fitguard.source.user_code import is_own_file, is_user_file, printable
from fitguard.threads import signals_blocked

_MOST_SECONDS = 0.2
_MOST_SITES = 8
_MOST_FRAMES = 12


def obstacle() -> str | None:
    """Why memray must stay out of this process."""
    if sys.gettrace() or sys.getprofile():
        return "the script runs under a debugger or profiler"
    return None


class AllocationTrace:
    def __init__(self, *, small_objects: bool) -> None:
        """`small_objects` follows Python's own allocator too, at several times the cost."""
        with own_imports():
            import memray

        self._reader = memray.FileReader
        self.is_halted = False
        self._pid = os.getpid()
        self._cleanup = contextlib.ExitStack()
        self._path = os.path.join(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="fitguard-")), "trace")
        # Aggregated, so that the file grows with the number of distinct stacks and not with the allocations.
        self._tracker: Any = memray.Tracker(
            self._path,
            trace_python_allocators=small_objects,
            file_format=memray.FileFormat.AGGREGATED_ALLOCATIONS,
            memory_interval_ms=1000,
        )
        # memray records the frames that are already running only for threads other than the one that starts it.
        with signals_blocked(), other_threads_paused(), ThreadPoolExecutor(1) as starter:
            starter.submit(self._tracker.__enter__).result()

    def halt(self) -> None:
        if not self.is_halted:
            self.is_halted = True
            # memray visits each thread, which runs any audit hook. A thread that ended meanwhile would crash it.
            with other_threads_paused():
                self._tracker.__exit__(None, None, None)

    def stop(self) -> list[Site]:
        """What was allocated since the start and is still there, by the innermost frame in the user's code."""
        if os.getpid() != self._pid:
            return []
        with contextlib.closing(self._cleanup):
            self.halt()
            with contextlib.closing(self._reader(self._path)) as reader:
                return _by_line(reader.get_leaked_allocation_records(merge_threads=True))


def _by_line(records: Any) -> list[Site]:
    sizes: Counter[Location] = Counter()
    largest: dict[Location, tuple[int, Any]] = {}
    deadline = time.monotonic() + _MOST_SECONDS
    for record in sorted(records, key=lambda record: -record.size):
        if time.monotonic() > deadline:
            break
        stack = record.stack_trace()
        inner = next((index for index, (_, file, _) in enumerate(stack) if is_user_file(file)), None)
        if inner is None or (inner and is_own_file(stack[0][1])):
            continue
        location = Location(file=printable(stack[inner][1]), line=stack[inner][2])
        sizes[location] += record.size
        if record.size > largest.get(location, (-1,))[0]:
            largest[location] = record.size, stack
    return [
        Site(location=location, size=size, stack=_described(largest[location][1]))
        for location, size in sizes.most_common(_MOST_SITES)
    ]


def _described(stack: Any) -> list[str]:
    """The user's frames, and the first few of the library that they called."""
    inner = next(index for index, (_, file, _) in enumerate(stack) if is_user_file(file))
    below = [frame for frame in stack[:inner] if not is_own_file(frame[1]) and "traceback_utils" not in frame[1]]
    frames = [*below[-4:], *(frame for frame in stack[inner:] if is_user_file(frame[1]))][:_MOST_FRAMES]
    return [
        printable(f"{file.rpartition('-packages' + os.sep)[2]}:{line} in {name}")
        for name, file, line in reversed(frames)
    ]
