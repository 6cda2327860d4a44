"""A process's way to the journal, to the user and out of the script, and the guard that keeps our errors from it."""

import os
import signal
import sys
import threading
import time
from contextlib import suppress
from traceback import walk_tb
from types import TracebackType
from typing import NoReturn

from fitguard import journal
from fitguard.errors import EXIT_LEAK
from fitguard.journal.enums import StopReason
from fitguard.journal.records import Fault, Notice, Record, Stop, Workload, process_name
from fitguard.log import log
from fitguard.redaction import redact
from fitguard.settings.assignment import Assignment

_LONGEST_WAIT_SECONDS = 60


class Reporter:
    """Writes records to the journal. Without an assignment there is none, and messages go to stderr."""

    def __init__(self, assignment: Assignment | None) -> None:
        self._assignment = assignment
        self.is_supervised = assignment is not None
        self._faults: dict[str, Fault] = {}
        self._notices: set[str] = set()
        self._workload: dict[str, object] = {}
        self.name_process()

    def name_process(self) -> None:
        self.process = process_name(os.getpid(), time.time())

    def is_script_itself(self) -> bool:
        """Whether the supervisor started this process. False in the script's children."""
        return self._assignment is not None and os.getppid() == self._assignment.supervisor

    def write(self, record: Record) -> None:
        if self._assignment:
            journal.append(self._assignment.journal, record)

    def note_workload(self, **facts: object) -> None:
        """Writes those facts about the training that are known, and new."""
        new = {name: value for name, value in facts.items() if value not in (None, self._workload.get(name))}
        if new:
            self._workload |= new
            with self.guard("noting how the script trains"):
                self.write(Workload(facts=new))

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
        if activity in self._faults:
            return
        message = redact(f"{activity} failed: {reason}")[:1000]
        self._faults[activity] = Fault(process=self.process, message=message, lost_sample=loses_sample)
        say(f"{message}. Training goes on.")
        with suppress(OSError):
            self.write(self._faults[activity])

    @property
    def faults(self) -> list[Fault]:
        return list(self._faults.values())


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


class _Stopped(SystemExit):
    """Passes `except Exception`, lets `finally` and `atexit` run, and prints no traceback."""

    def __del__(self) -> None:
        # Dropped while Python code is running: a bare `except:` has swallowed it, and the script would go on.
        if sys._getframe().f_back is not None:
            _exit_now()


def stop_script(reporter: Reporter, reason: StopReason, message: str = "") -> NoReturn:
    """Ends the whole script, so that no later fit runs and no half-trained model is exported."""
    log.debug("decided to stop the script: %s", reason)
    _flush()
    is_main = reporter.is_script_itself() and threading.current_thread() is threading.main_thread()
    unwinds = is_main and reason != StopReason.TRIAL  # A `finally` block may export the model.
    with reporter.guard("noting the stop"):
        reporter.write(Stop(process=reporter.process, reason=reason, message=message, unwinds=unwinds))
    if unwinds:
        raise _Stopped(EXIT_LEAK)
    # An exception would end only this thread or child, and whoever waits for it would carry on. So stand still
    # until the supervisor has read the journal and ends them all.
    time.sleep(_LONGEST_WAIT_SECONDS)
    _exit_now()


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()


def _exit_now() -> NoReturn:
    _flush()
    os._exit(EXIT_LEAK)
