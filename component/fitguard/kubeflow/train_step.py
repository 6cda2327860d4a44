"""What the train step does inside its container."""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from fitguard.errors import EXIT_USAGE, UsageError
from fitguard.reports import terminal
from fitguard.settings import parse_settings
from fitguard.supervisor.job import Job
from fitguard.supervisor.run import supervise
from fitguard.tracking.destination import choose_destination


class Outputs(NamedTuple):
    verdict: str


def run_train_step(
    *, report: Any, source: str, script: str, args: list[str], tracking_uri: str, on_leak: str
) -> Outputs:
    scratch = Path(tempfile.mkdtemp(prefix="fitguard-"))
    try:
        if bool(source) == bool(script):
            raise UsageError("give the code in one way: as text in `source`, or as a path in `script`.")
        if source:
            script = str(scratch / "train.py")
            Path(script).write_bytes(source.encode())
        job = Job(target=script, arguments=args)
        result = supervise(job, parse_settings(on_leak=on_leak), choose_destination(tracking_uri), scratch / "run")
    except UsageError as error:
        terminal.say(str(error), "red")
        sys.exit(EXIT_USAGE)
    shutil.copyfile(scratch / "run" / "report.html", report.path)
    if result.exit_code:
        sys.exit(result.exit_code)
    return Outputs(result.verdict)
