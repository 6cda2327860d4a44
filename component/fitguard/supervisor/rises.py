"""Follows each process's level, and writes down where its stack stood at each rise."""

import os
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from fitguard import journal
from fitguard.budget import Budget
from fitguard.journal.enums import Obstacle
from fitguard.journal.observations import Location
from fitguard.journal.records import COPIES, Rise, StacksUnread
from fitguard.redaction import redact
from fitguard.sizes import MIB
from fitguard.source.stacks import RawFrame, count_own_frames, stack_of
from fitguard.source.user_code import printable
from fitguard.supervisor.stack_reader import read_frames

LEAST_RISE = 16 * MIB
# So the number of readings grows only with the logarithm of a large job's size.
_SHARE_OF_LEVEL = 0.03
# A rise to a new high is always read. Any other is read within this budget, or else counts toward the next.
_SHARE_OF_TIME = 0.002
_RESERVE_SECONDS = 0.5
_MOST_FORKS_READ = 4
_MOST_SECONDS_AT_THE_END = 5.0


@dataclass
class _Course:
    # The lowest level since the last rise that was written.
    low: int = 0
    highest: int = 0


class Rises:
    """Reads stacks in a thread, so that the guard at the limit never waits for one."""

    def __init__(self, journal_path: Path, shown_as: Mapping[str, str]) -> None:
        self._journal = journal_path
        self._shown_as = shown_as
        self._courses: dict[str, _Course] = {}
        self._budget = Budget(_SHARE_OF_TIME, _RESERVE_SECONDS)
        self._reading: threading.Thread | None = None
        self._quoted: set[Location] = set()
        self._obstacle: Obstacle | None = None
        self._has_read = False

    def observe(self, levels: Mapping[str, int], forks: Sequence[int]) -> None:
        """`forks` are those that may have made the copies, the likeliest first."""
        self._courses = {name: self._courses.get(name) or _Course() for name in levels}
        for name, course in self._courses.items():
            course.low = min(course.low, levels[name])
        if self._reading and self._reading.is_alive():
            return
        due = [name for name, level in levels.items() if self._is_due(self._courses[name], level)]
        if due:
            name = max(due, key=lambda name: levels[name] - self._courses[name].low)
            course = self._courses[name]
            rise = Rise(time=time.time(), process=name, low=course.low, high=levels[name])
            course.low = rise.high
            course.highest = max(course.highest, rise.high)
            pids = forks[:_MOST_FORKS_READ] if name == COPIES else [int(name)]
            self._reading = threading.Thread(target=self._read, args=(rise, pids), name="stacks", daemon=True)
            self._reading.start()

    def finish(self, levels: Mapping[str, int], forks: Sequence[int]) -> None:
        """Reads what is still due of a job that stands still."""
        deadline = time.monotonic() + _MOST_SECONDS_AT_THE_END
        self._budget = Budget(1, _MOST_SECONDS_AT_THE_END)
        self.wait()
        self.observe(levels, forks)
        while self._reading and self._reading.is_alive() and time.monotonic() < deadline:
            self.wait()
            self.observe(levels, forks)

    def wait(self) -> None:
        if self._reading:
            self._reading.join(_MOST_SECONDS_AT_THE_END)

    def _is_due(self, course: _Course, level: int) -> bool:
        step = max(LEAST_RISE, _SHARE_OF_LEVEL * level)
        return level - course.low >= step and (level - course.highest >= step or self._budget.available())

    def _read(self, rise: Rise, pids: Sequence[int]) -> None:
        started = time.monotonic()
        frames = max(map(partial(self._frames_of, rise), pids), key=count_own_frames, default=[])
        self._budget.spend(time.monotonic() - started)
        rise.stack, source = stack_of(frames, self._shown_as)
        if not self._quoted.issuperset(rise.stack.locations):
            self._quoted.update(rise.stack.locations)
            rise.source = source
        with suppress(OSError):
            journal.append(self._journal, rise)

    def _frames_of(self, rise: Rise, pid: int) -> list[RawFrame]:
        program = _other_program(pid)
        if program:
            rise.program = program
            return []
        found = self._obstacle if self._obstacle in (Obstacle.NO_READER, Obstacle.NOT_PERMITTED) else read_frames(pid)
        if not isinstance(found, Obstacle):
            self._has_read |= bool(found)
            return found
        if not self._has_read and found != self._obstacle:
            self._obstacle = found
            with suppress(OSError):
                journal.append(self._journal, StacksUnread(obstacle=found))
        return []


def _other_program(pid: int) -> str:
    """The name of a process that is not Python."""
    with suppress(OSError):
        name = os.path.basename(os.readlink(f"/proc/{pid}/exe"))
        return "" if "python" in name.lower() else printable(redact(name))
    return ""
