"""Tells which of the processes that a launcher has left behind are still training."""

import os
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass

import psutil

from fitguard.redaction import redact_command

# A Python counts as idle once it has not worked for this long.
_IDLE_SECONDS = 2.0
_BUSY_SHARE = 0.2
# One that works but never trains may be a server that polls, so it is not waited for without end.
_MOST_SECONDS_BEFORE_TRAINING = 600.0
_MOST_NAMED = 20
_LONGEST_COMMAND = 200


@dataclass
class _Activity:
    since: float
    processor_seconds: float
    polls: int = 0
    busy_polls: int = 0
    was_busy: bool = True


class BackgroundPythons:
    """A Python is waited for while it works, or while its next sample is still due."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._activity: dict[int, _Activity] = {}

    def still_training(self, pids: Collection[int], samples_due: Mapping[int, float]) -> list[int]:
        """`samples_due` has, for each process that has trained, the time by which it would be heard of again."""
        may_begin = time.monotonic() < self._started + _MOST_SECONDS_BEFORE_TRAINING
        training = []
        for pid in pids:
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                if pid in samples_due:
                    is_training = self._is_busy(process) or time.time() < samples_due[pid]
                else:
                    is_training = may_begin and _is_python(process) and self._is_busy(process)
                training += [pid] * is_training
        return training

    def _is_busy(self, process: psutil.Process) -> bool:
        """Waiting for a core or for the disk counts as work too."""
        now = time.monotonic()
        seconds = sum(process.cpu_times()[:2])
        activity = self._activity.setdefault(process.pid, _Activity(now, seconds))
        activity.polls += 1
        activity.busy_polls += process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
        if now >= activity.since + _IDLE_SECONDS:
            computing = (seconds - activity.processor_seconds) / (now - activity.since)
            is_busy = max(computing, activity.busy_polls / activity.polls) >= _BUSY_SHARE
            self._activity[process.pid] = _Activity(now, seconds, was_busy=is_busy)
        return self._activity[process.pid].was_busy


def commands_of(pids: Collection[int]) -> list[str]:
    commands = []
    for pid in sorted(pids)[:_MOST_NAMED]:
        with suppress(psutil.Error):
            words = psutil.Process(pid).cmdline()
            commands += [" ".join(redact_command(words))[:_LONGEST_COMMAND]] if words else []
    return commands


def _is_python(process: psutil.Process) -> bool:
    return os.path.basename(process.exe()).lower().startswith("python")
