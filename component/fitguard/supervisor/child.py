"""The script's process: starting it, passing signals on to it and ending it."""

import json
import os
import secrets
import signal
import subprocess
import sys
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any

import msgspec

from fitguard.log import log
from fitguard.probes.workers import descendants
from fitguard.settings.assignment import WATCH_VARIABLE, Assignment
from fitguard.supervisor import leftovers, relay
from fitguard.supervisor.job import Job
from fitguard.supervisor.job_control import JobControl

_BOOT_FOLDER = Path(__file__).parent.parent / "boot" / "_boot"
INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_PASSED_ON = (
    *INTERRUPTS,
    signal.SIGQUIT,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGALRM,
    signal.SIGTSTP,
    signal.SIGCONT,
    signal.SIGWINCH,
)
# Running Python between fork and exec is not safe while the uploader's thread runs, but 3.10 has no other way.
_OWN_GROUP: dict[str, Any] = {"process_group": 0} if sys.version_info >= (3, 11) else {"preexec_fn": os.setpgrp}


class Signals:
    """Catches the signals that are meant for the script."""

    def __init__(self, on_interrupt: Callable[[], None]) -> None:
        self.interrupted: int | None = None
        # Logged later, since a handler must not write to a stream that it may have interrupted.
        self.unlogged: list[int] = []
        self._send: Callable[[int], None] | None = None
        self._on_interrupt = on_interrupt
        caught = [number for number in _PASSED_ON if signal.getsignal(number) != signal.SIG_IGN]
        self._before = {number: signal.signal(number, self._catch) for number in caught}

    def pass_to(self, send: Callable[[int], None] | None) -> None:
        self._send = send
        if send and self.interrupted:
            send(self.interrupted)  # It came while no script was running.

    def stop_catching(self) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def _catch(self, number: int, frame: FrameType | None) -> None:
        # First, so that a script which ends at once is known to have been interrupted.
        if number in INTERRUPTS and not self.interrupted:
            self.interrupted = number
            self._on_interrupt()
        if self._send:
            self._send(number)
        self.unlogged.append(number)


class Child:
    """The script, in a process group of its own: a signal then reaches it once, whoever it was addressed to."""

    def __init__(self, job: Job, variables: Mapping[str, str], assignment: Assignment, signals: Signals) -> None:
        marker = f"_FITGUARD_RUN_{secrets.token_hex(8)}"
        self._marker = marker.encode()
        self._leftover_killer = _start_helper(leftovers.__file__, marker, start_new_session=True)
        unblocked = signal.pthread_sigmask(signal.SIG_BLOCK, _PASSED_ON)
        self._relay = _start_helper(relay.__file__)  # It inherits the mask.
        signal.pthread_sigmask(signal.SIG_SETMASK, unblocked)
        self._process = subprocess.Popen(
            job.argv,
            cwd=job.directory,
            env={**_with_hooks(variables, assignment), marker: "1"},
            close_fds=False,
            **_OWN_GROUP,
        )
        self.pid = self._process.pid
        self._leftover_killer.stdin.write(str(self.pid).encode())  # type: ignore[union-attr]
        self._terminal = JobControl(self.pid)
        self._signals = signals
        self._heirs: Collection[int] = ()
        signals.pass_to(self._send)

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *error: object) -> None:
        self._signals.pass_to(None)
        self._terminal.close()
        self._relay.kill()
        self._relay.communicate()
        self._leftover_killer.communicate()

    @property
    def interrupted(self) -> bool:
        return self._signals.interrupted is not None

    def status(self) -> int | None:
        """The exit status as a shell gives it, or None if the script is still running."""
        status = self._process.poll()
        while self._signals.unlogged:
            log.debug("caught %s for the script", signal.Signals(self._signals.unlogged.pop(0)).name)
        if status is None:
            self._terminal.follow_script()
            return None
        return 128 - status if status < 0 else status

    def left_running(self) -> set[int]:
        """The processes of the job that are still there."""
        return {pid for pid in leftovers.job_processes(self._marker, self.pid) if not leftovers.is_tracker(pid)}

    def pass_signals_to(self, pids: Collection[int]) -> None:
        """Names those that get the signals once the first process has ended."""
        self._heirs = pids

    def spare_the_rest(self) -> None:
        """Lets whatever the job has left running go on."""
        self._leftover_killer.kill()

    def kill(self, number: int = signal.SIGKILL) -> None:
        for pid in (self.pid, *descendants(self.pid)) if self._process.returncode is None else self.left_running():
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def _send(self, number: int) -> None:
        if self._process.returncode is not None:
            for pid in self._heirs:
                with suppress(OSError):
                    os.kill(pid, number)
            return
        try:
            os.write(self._relay.stdin.fileno(), f"{number} {self.pid}\n".encode())  # type: ignore[union-attr]
        except BrokenPipeError:
            with suppress(OSError):
                os.kill(self.pid, number)


def _start_helper(*command: str, start_new_session: bool = False) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-I", "-S", *command],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        start_new_session=start_new_session,
    )


def _with_hooks(variables: Mapping[str, str], assignment: Assignment) -> dict[str, str]:
    """Returns the variables under which the script's Python processes load fitguard."""
    result = dict(variables)
    result.pop("_FITGUARD_TOPMOST", None)  # We may be running under another fitguard.
    result[WATCH_VARIABLE] = json.dumps(msgspec.to_builtins(assignment))  # msgspec refuses a path that is not UTF-8.
    result["_FITGUARD_BOOT"] = str(_BOOT_FOLDER)
    result["PYTHONPATH"] = os.pathsep.join(filter(None, [str(_BOOT_FOLDER), variables.get("PYTHONPATH")]))
    return result
