"""What the step that chooses the memory does inside its container."""

from pathlib import Path
from typing import Any

from fitguard.analysis.sizing import recommended_memory
from fitguard.errors import FitguardError, UsageError
from fitguard.journal.enums import Ending
from fitguard.journal.past import PastRun
from fitguard.kubeflow.step import step_scratch
from fitguard.reports import terminal
from fitguard.settings.options import parse_limit
from fitguard.sizes import as_quantity, format_size
from fitguard.supervisor.job import Job, Kind
from fitguard.supervisor.request import request_for
from fitguard.tracking.client import reading
from fitguard.tracking.destination import Destination
from fitguard.tracking.past_runs import history_of_step


def run_memory_step(inputs: dict[str, Any]) -> str:
    with step_scratch():
        if not inputs["max_memory"].strip():
            raise UsageError('max_memory: it is empty. Give a size, such as "16GiB".')
        most = parse_limit(inputs["max_memory"].strip(), "max_memory")
        job = Job(target="fitguard", kind=Kind.PROGRAM, directory=Path(inputs["project"].strip()).absolute())
        request = request_for(job, {name: inputs[name] for name in ("tracking_uri", "experiment", "run_name")})
    recommended = recommended_memory(_history(request.destination, inputs["kfp_step"]))
    if recommended is None:
        terminal.say(f"this job has no history to go by, so it gets the maximum of {format_size(most)}.")
    elif recommended > most:
        terminal.warn(f"this job should have {format_size(recommended)}, but gets the maximum of {format_size(most)}.")
    else:
        terminal.say(f"by its latest runs, this job gets {format_size(recommended)} of at most {format_size(most)}.")
    return as_quantity(min(most, recommended or most))


def _history(destination: Destination, step: str) -> list[PastRun]:
    try:
        with reading(destination) as client:
            runs = history_of_step(client, destination, step) if client else []
    except FitguardError as error:
        terminal.warn(str(error))
        return []
    for run in runs:
        if run.ending == Ending.RUNNING:  # It may have been killed a moment ago, and too much is the safer error.
            run.ending = Ending.DIED
    return runs
