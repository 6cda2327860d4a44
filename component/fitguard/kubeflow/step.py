"""What the train step and a guarded component both do inside their containers."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from fitguard.errors import EXIT_USAGE, FolderTakenError, UsageError
from fitguard.journal.enums import Ending
from fitguard.kubeflow.run_folders import checkpoint_folders, clear_results, filled, show_results, step_key
from fitguard.reports import sentences, terminal
from fitguard.reports.report import Report
from fitguard.reports.sections import Topic, lines_of
from fitguard.settings.cluster import PipelineStep
from fitguard.settings.options import parse_limit
from fitguard.settings.tracking_uri import uri_of
from fitguard.supervisor.folders import RUNS_FOLDER, new_run_name
from fitguard.supervisor.job import Job
from fitguard.supervisor.request import Request, request_for
from fitguard.supervisor.run import supervise
from fitguard.tracking.past_runs import STEP_TAG


class Outcome(NamedTuple):
    report: Report
    # The run's own folder.
    folder: Path
    request: Request

    @property
    def summary(self) -> str:
        """The findings with their lines and fixes, and where the run is in MLflow."""
        is_kept = self.request.destination.is_store_given or self.report.mlflow_url
        address = sentences.mlflow_sentence(self.report) if is_kept else None
        return " ".join(
            filter(None, [*lines_of(self.report, Topic.HEADLINE, Topic.FINDINGS, Topic.PEAK, Topic.PAST), address])
        )

    def hand_on_report(self, path: Path, uri: str) -> None:
        if (self.folder / "report.html").exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.folder / "report.html", path)
            terminal.say(f"The report is an artifact of the step: {uri}")

    def exit_if_failed(self, defer_failure: bool) -> None:
        if self.report.exit_code and not (defer_failure and self.report.ending == Ending.FINISHED):
            sys.exit(self.report.exit_code)


@contextmanager
def step_scratch() -> Iterator[Path]:
    """A folder for the length of the step. Wrong usage inside the block ends the step with its message."""
    try:
        with tempfile.TemporaryDirectory(prefix="fitguard-", ignore_cleanup_errors=True) as scratch:
            yield Path(scratch)
    except UsageError as error:
        terminal.say(str(error), "red")
        sys.exit(EXIT_USAGE)


def run_step(
    job: Job, given: Mapping[str, Any], step: Mapping[str, Any], scratch: Path, name: str, job_name: str = ""
) -> Outcome:
    """Runs the job. `step` has KFP's names for the run and the task, and what else tells this step from others.

    `name` is the default name of its MLflow run, and `job_name` then that of its history.
    """
    tags = {f"kfp.{name}": step[f"kfp_{name}"] for name in ("run_id", "run_name", "task_name")}
    tags[STEP_TAG] = step.get("kfp_step")
    tags["kfp.pod_name"] = os.environ.get("KFP_POD_NAME")
    fallback = {"run_name": name, "tag": {key: value for key, value in tags.items() if value}}
    request = request_for(replace(job, scratch=scratch), given, fallback)
    destination = replace(request.destination, step=_place_in_pipeline(step, name))
    if job_name and (destination.run_name or "") == name:
        destination = replace(destination, job_name=job_name)
    # A trial that came from the project's file or a variable would hand on a model that was never trained.
    settings = msgspec.structs.replace(request.settings, trial=request.settings.trial if given.get("trial") else None)
    if step.get("second_try") and settings.memory_limit:
        settings = msgspec.structs.replace(settings, memory_limit=parse_limit(step["second_try"], "second_try"))
    request = request._replace(destination=destination, settings=settings)
    if settings.trial:
        request = request._replace(checkpoints=None, output=None)
    if not request.destination.is_store_given:
        terminal.warn("no tracking_uri is set, so this run's MLflow metrics will be lost when the pod ends.")
        os.chdir(scratch)  # MLflow's default store and its artifacts go to the working directory.
        request = request._replace(destination=replace(request.destination, uri=uri_of("mlflow.db")))
    output = request.output or scratch / "run"
    report, folder = _supervise_in_first_free(request, output, step)
    show_results(output, folder)
    return Outcome(report, folder, request)


def _place_in_pipeline(step: Mapping[str, Any], name: str) -> PipelineStep | None:
    pipeline_id = filled(step["kfp_run_id"])
    if not pipeline_id:
        return None
    return PipelineStep(
        pipeline_id=pipeline_id,
        pipeline_name=filled(step["kfp_run_name"]) or pipeline_id,
        name=filled(step["kfp_task_name"]) or name,
        key=step_key(step),
        is_second_try=bool(step.get("second_try")),
    )


def _supervise_in_first_free(request: Request, output: Path, step: Mapping[str, Any]) -> tuple[Report, Path]:
    """Runs the job with the first checkpoint folder that no other step is using or has passed in."""
    folder = output / RUNS_FOLDER / new_run_name()

    def run_in(checkpoints: Path | None) -> tuple[Report, Path]:
        if checkpoints != output:  # Else the journal at its top is the one to continue.
            clear_results(output, folder)
        return supervise(*request._replace(output=folder, checkpoints=checkpoints))

    if request.checkpoints is None:
        return run_in(None)
    *earlier, new = checkpoint_folders(request.checkpoints, step, request.job.identity)
    for checkpoints in earlier:
        with suppress(FolderTakenError):
            return run_in(checkpoints)
    return run_in(new)
