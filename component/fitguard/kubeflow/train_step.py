"""What the train step does inside its container."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from fitguard import journal
from fitguard.errors import UsageError
from fitguard.journal.enums import Ending, Verdict
from fitguard.kubeflow.encoding import decoded
from fitguard.kubeflow.project import install_packages, prepare_project
from fitguard.kubeflow.saved_model import SavedModel
from fitguard.kubeflow.step import Outcome, run_step, step_scratch
from fitguard.reports.report import Report
from fitguard.settings.options import DEFAULTS, as_text, checked
from fitguard.supervisor.job import Job
from fitguard.supervisor.job_checks import check_job


class Outputs(NamedTuple):
    """The train step's output parameters."""

    verdict: str
    exit_code: int
    summary: str
    mlflow_run_id: str
    script_mlflow_run_id: str
    recommended_memory_bytes: int


def run_train_step(inputs: dict[str, Any]) -> tuple[Any, ...]:
    """Runs the step, or exits with its failure. `inputs` are the component's arguments, by name."""
    with step_scratch() as scratch:
        outcome = _train(inputs, scratch)
    outcome.exit_if_failed(inputs["defer_failure"])
    report = outcome.report
    outputs = Outputs(
        verdict=str(report.verdict),
        exit_code=report.exit_code,
        summary=outcome.summary,
        mlflow_run_id=report.mlflow_run_id or "",
        script_mlflow_run_id=next(iter(report.script_mlflow_run_ids), ""),
        recommended_memory_bytes=report.recommended_memory_bytes or 0,
    )
    # A pipeline that was compiled with an earlier release has no place for the last, and KFP would refuse it.
    return outputs if "baseline" in inputs else outputs[:-1]


def _train(inputs: dict[str, Any], scratch: Path) -> Outcome:
    given = _given_options(inputs)
    inputs["source"] = decoded(inputs["source"])
    # A pipeline that was compiled with an earlier release has no such output.
    kept = Path(inputs["journal"].path).absolute() if "journal" in inputs else None
    model = Path(inputs["model"].path).absolute()
    page = Path(inputs["report"].path).absolute()
    job = _job(inputs, model, scratch)
    model.mkdir(parents=True, exist_ok=True)
    saved_model = SavedModel(job.directory / inputs["model_path"].strip()) if inputs["model_path"].strip() else None
    started = time.time()
    outcome = run_step(job, given, inputs, scratch, inputs["kfp_run_name"])
    outcome.hand_on_report(page, inputs["report"].uri)
    if kept:
        with suppress(OSError):  # A full disk does not change the verdict.
            shutil.copyfile(outcome.folder / journal.JOURNAL_NAME, kept)
    for name, value in _metrics(outcome.report).items():
        inputs["metrics"].log_metric(name, value)
    if saved_model and outcome.report.ending == Ending.FINISHED:
        resumes = outcome.request.checkpoints is not None
        first_started = journal.read_start(outcome.folder / journal.JOURNAL_NAME).time if resumes else started
        saved_model.copy_to(model, first_started if first_started < started else None)
    return outcome


def _given_options(inputs: dict[str, Any]) -> dict[str, Any]:
    """KFP fills in the defaults, so an input at its default counts as not given, unless `explicit` names it."""
    options = checked({name: inputs[name] for name in DEFAULTS if name in inputs} | {"tag": inputs["tags"]})
    return {
        name: value for name, value in options.items() if value != DEFAULTS[name] or name in inputs.get("explicit", ())
    }


def _job(inputs: dict[str, Any], model: Path, scratch: Path) -> Job:
    paths = {"model": str(model), "dataset": os.path.abspath(inputs["dataset"].path) if inputs["dataset"] else ""}
    # A pipeline that was compiled with an earlier release passes no `command`.
    program, *written = [*(_words(inputs.get("command", []), "command") or [""]), *_words(inputs["args"], "args")]
    arguments = written
    for name, path in paths.items():
        if not path and any(f"{{{name}}}" in word for word in arguments):
            raise UsageError(f"args: {{{name}}} is used, but the step has no `{name}` input. Connect one.")
        arguments = [word.replace(f"{{{name}}}", path) for word in arguments]
    entry = prepare_project(
        source=inputs["source"],
        code=inputs["code"].path if inputs["code"] else "",
        scratch=scratch,
        program=program,
        **{name: inputs[name].strip() for name in ("project", "script", "module")},
    )
    variables = {
        "FITGUARD_MODEL": paths["model"],
        "FITGUARD_DATASET": paths["dataset"],
        **install_packages(_words(inputs["packages"], "packages"), scratch, entry.root),
    }
    job = Job(
        target=entry.target,
        arguments=arguments,
        written_arguments=written,
        kind=entry.kind,
        directory=entry.root,
        journal_address=inputs["journal"].uri if "journal" in inputs else None,
        variables={name: value for name, value in variables.items() if value},
    )
    check_job(job)
    return job


def _words(values: Any, name: str) -> list[str]:
    if not isinstance(values, list) or not all(isinstance(value, (str, int, float)) for value in values):
        raise UsageError(f'{name}: expected a flat list with one item for each word, such as ["--epochs", "5"].')
    return [decoded(as_text(value)) for value in values]


def _metrics(report: Report) -> dict[str, float]:
    """Returns the step's metrics, as numbers only: KFP's MLflow plugin would log anything else as 0."""
    metrics = {
        "leak": int(report.verdict == Verdict.LEAK),
        "epochs": report.epochs,
        "peak_bytes": report.peak_bytes,
        "recommended_memory_bytes": report.recommended_memory_bytes,
        "leak_bytes_per_epoch": report.leaks[0].bytes_per_epoch if report.leaks else None,
    }
    return {name: value for name, value in metrics.items() if value is not None}
