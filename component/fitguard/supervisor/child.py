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

_BOOT_FOLDER = Path(__file__).parent.parent / "training" / "_boot"
_INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def script_environment(job: Job, assignment: Assignment) -> dict[str, str]:
    variables = {**os.environ, **job.variables, WATCH_VARIABLE: msgspec.json.encode(assignment).decode()}
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, [str(_BOOT_FOLDER), variables.get("PYTHONPATH")]))
    # A script that inherited it would take our run over, rename it and end it.
    variables.pop("MLFLOW_RUN_ID", None)
    return variables


class Child:
    def __init__(self, job: Job, variables: dict[str, str]) -> None:
        self.interrupt: int | None = None
        # On a terminal the script stays in our process group, or it could neither read keys nor get Ctrl-C.
        self._shares_terminal = _has_terminal()
        self._process = subprocess.Popen(
            [sys.executable, *job.command],
            cwd=job.directory,
            env=variables,
            close_fds=False,
            start_new_session=not self._shares_terminal,
        )
        self.pid = self._process.pid
        for number in _INTERRUPTS:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._pass_on)

    def wait(self, seconds: float) -> int | None:
        """The exit status as a shell gives it, or None if the script is still running after `seconds`."""
        try:
            status = self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            return None
        return 128 - status if status < 0 else status

    def kill(self) -> None:
        for pid in (self.pid, *descendants(self.pid)):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def _pass_on(self, number: int, frame: FrameType | None) -> None:
        self.interrupt = number
        if not (number == signal.SIGINT and self._shares_terminal):
            self._process.send_signal(number)


def _has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY))
    except OSError:
        return False
    return True
