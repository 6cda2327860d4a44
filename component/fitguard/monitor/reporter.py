"""A process's way to the journal and to the user, and the guard that keeps our errors from the script."""

import json
import os
import signal
import sys
import time
from contextlib import suppress
from traceback import walk_tb
from types import TracebackType

import msgspec

from fitguard.schema import journal
from fitguard.schema.records import Fault, Notice, Record
from fitguard.schema.redaction import redact
from fitguard.schema.settings import WATCH_VARIABLE, Assignment


def read_assignment() -> Assignment | None:
    """What the supervisor asks of this process. None outside `fitguard run`."""
    text = os.environ.get(WATCH_VARIABLE)
    return msgspec.convert(json.loads(text), Assignment) if text else None  # A path may not be UTF-8.


class Reporter:
    """Writes records to the journal. Without an assignment there is none, and messages go to stderr."""

    def __init__(self, assignment: Assignment | None) -> None:
        self._assignment = assignment
        self._failed_activities: set[str] = set()
        self._notices: set[str] = set()
        self.has_lost_samples = False
        self.name_process()

    def name_process(self) -> None:
        """Names the process by its pid and the time: containers and long runs reuse pids."""
        self.process = f"{os.getpid()}-{time.time_ns() // 1_000_000:x}"

    def is_script_itself(self) -> bool:
        """Whether the supervisor started this process. False in the script's children."""
        return self._assignment is not None and os.getppid() == self._assignment.supervisor

    def write(self, record: Record) -> None:
        if self._assignment:
            journal.append(self._assignment.journal, record)

    def notify(self, message: str) -> None:
        """Tells the user, once."""
        if message in self._notices:
            return
        self._notices.add(message)
        with self.guard("passing on a message"):
            if self._assignment:
                self.write(Notice(message=redact(message)))
            else:
                say(message)

    def guard(self, activity: str, *, loses_sample: bool = False) -> "ErrorGuard":
        """A block whose errors are reported instead of raised. After one that `loses_sample`, no run is clean."""
        return ErrorGuard(self, activity, loses_sample)

    def fault(self, activity: str, reason: str, *, loses_sample: bool) -> None:
        """Reports that an activity failed, once for each activity."""
        self.has_lost_samples |= loses_sample
        if activity in self._failed_activities:
            return
        self._failed_activities.add(activity)
        message = redact(f"{activity} failed: {reason}")[:1000]
        say(f"{message}. Training goes on.")
        with suppress(OSError):
            self.write(Fault(process=self.process, message=message, lost_sample=loses_sample))


def say(message: str) -> None:
    """Prints to the script's stderr, which may be closed."""
    with suppress(OSError, ValueError):
        if sys.stderr is sys.__stderr__:
            # Text left in the buffer of a closed pipe would turn the exit code into 120.
            os.write(2, f"fitguard: {message}\n".encode(errors="replace"))
        elif sys.stderr:
            print(f"fitguard: {message}", file=sys.stderr)


class ErrorGuard:
    def __init__(self, reporter: Reporter, activity: str, loses_sample: bool) -> None:
        self._reporter = reporter
        self._activity = activity
        self._loses_sample = loses_sample

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> bool:
        if not isinstance(error, Exception) or _raised_by_signal_handler(traceback):
            return False
        self._reporter.fault(self._activity, f"{type(error).__name__}: {error}", loses_sample=self._loses_sample)
        return True


def _raised_by_signal_handler(traceback: TracebackType | None) -> bool:
    """Whether the error is that of a signal handler of the script's, which runs on top of any code, ours too."""
    handlers = {getattr(signal.getsignal(number), "__code__", None) for number in signal.valid_signals()}
    # The first frame is the guarded block's own, which may itself be a handler of ours.
    return any(frame.f_code in handlers for frame, _ in list(walk_tb(traceback))[1:])
