"""The script's process: starting it, passing signals on to it and ending it."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from types import FrameType

import msgspec

from fitguard.probes.workers import descendants
from fitguard.settings import WATCH_VARIABLE, Assignment
from fitguard.supervisor.job import Job
from fitguard.supervisor.job_control import JobControl

_BOOT_FOLDER = Path(__file__).parent.parent / "training" / "_boot"
INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_PASSED_ON = (signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2, signal.SIGTSTP, signal.SIGWINCH)


def script_environment(job: Job, assignment: Assignment) -> dict[str, str]:
    variables = {**os.environ, **job.variables, WATCH_VARIABLE: msgspec.json.encode(assignment).decode()}
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, [str(_BOOT_FOLDER), variables.get("PYTHONPATH")]))
    # A script that inherited it would take our run over, rename it and end it.
    variables.pop("MLFLOW_RUN_ID", None)
    return variables


class Child:
    """The script, in a process group of its own: a signal then reaches it once, whoever it was addressed to."""

    def __init__(self, job: Job, variables: dict[str, str]) -> None:
        self.interrupt: int | None = None
        self._process = subprocess.Popen(
            [sys.executable, *job.command], cwd=job.directory, env=variables, close_fds=False, preexec_fn=os.setpgrp
        )
        self.pid = self._process.pid
        self._terminal = JobControl(self.pid)
        for number in (*INTERRUPTS, *_PASSED_ON):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._pass_on)

    def wait(self, seconds: float) -> int | None:
        """The exit status as a shell gives it, or None if the script is still running after `seconds`."""
        try:
            status = self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            self._terminal.follow_script()
            return None
        self._terminal.take_back()
        return 128 - status if status < 0 else status

    def kill(self) -> None:
        for pid in (self.pid, *descendants(self.pid)):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def _pass_on(self, number: int, frame: FrameType | None) -> None:
        if number in INTERRUPTS:
            self.interrupt = number
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, number)
