"""What the train step does inside its container."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from fitguard import journal
from fitguard.errors import EXIT_OUT_OF_MEMORY, UsageError
from fitguard.journal.enums import Ending, Verdict
from fitguard.kubeflow.encoding import decoded
from fitguard.kubeflow.first_try import Handover, after_a_kill, handover
from fitguard.kubeflow.placeholders import with_values
from fitguard.kubeflow.project import install_packages, prepare_project
from fitguard.kubeflow.run_folders import filled
from fitguard.kubeflow.saved_model import SavedModel
from fitguard.kubeflow.step import Outcome, run_step, step_scratch
from fitguard.reports.report import Report
from fitguard.settings.options import DEFAULTS, as_text, checked, parse_limit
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
    retry_with: str
    failure: int


def run_train_step(inputs: dict[str, Any]) -> tuple[Any, ...]:
    """Runs the step, or exits with its failure. `inputs` are the component's arguments, by name."""
    with step_scratch() as scratch:
        most = parse_limit(inputs["retry_memory"], "retry_memory") if inputs.get("retry_memory") else None
        killed = most and after_a_kill(most, Path(inputs["report"].path).absolute().parent)
        if killed:
            return Outputs(str(Verdict.INCONCLUSIVE), EXIT_OUT_OF_MEMORY, "", "", "", 0, *killed)
        outcome = _train(inputs, scratch)
    report = outcome.report
    if not most:
        outcome.exit_if_failed(inputs["defer_failure"])
    next_steps = handover(report, most) if most else Handover()
    outputs = Outputs(
        verdict=str(report.verdict),
        exit_code=report.exit_code,
        summary=outcome.summary,
        mlflow_run_id=report.mlflow_run_id or "",
        script_mlflow_run_id=next(iter(report.script_mlflow_run_ids), ""),
        recommended_memory_bytes=report.recommended_memory_bytes or 0,
        **next_steps._asdict(),
    )
    # A pipeline that was compiled with an earlier release has no place for the last ones, and KFP would refuse them.
    return outputs if "retry_memory" in inputs else outputs[:6] if "baseline" in inputs else outputs[:5]


def _train(inputs: dict[str, Any], scratch: Path) -> Outcome:
    given = _given_options(inputs)
    inputs["source"] = decoded(with_values(inputs["source"], inputs))
    # A pipeline that was compiled with an earlier release has no such output.
    kept = Path(inputs["journal"].path).absolute() if "journal" in inputs else None
    model = Path(inputs["model"].path).absolute()
    model.mkdir(parents=True, exist_ok=True)
    if given.get("trial"):
        model = scratch / "model"
    page = Path(inputs["report"].path).absolute()
    job = _job(inputs, model, scratch)
    model.mkdir(parents=True, exist_ok=True)
    saved_model = SavedModel(job.directory / inputs["model_path"].strip()) if inputs["model_path"].strip() else None
    started = time.time()
    job_name = inputs.get("kfp_step") or inputs["kfp_run_name"]
    outcome = run_step(job, given, inputs, scratch, filled(inputs["kfp_task_name"]) or inputs["kfp_run_name"], job_name)
    outcome.hand_on_report(page, inputs["report"].uri)
    if kept:
        with suppress(OSError):  # A full disk does not change the verdict.
            shutil.copyfile(outcome.folder / journal.JOURNAL_NAME, kept)
    for name, value in _metrics(outcome.report).items():
        inputs["metrics"].log_metric(name, value)
    if saved_model and outcome.report.ending == Ending.FINISHED and not given.get("trial"):
        resumes = outcome.request.checkpoints is not None
        first_started = journal.read_start(outcome.folder / journal.JOURNAL_NAME).time if resumes else started
        saved_model.copy_to(model, first_started if first_started < started else None)
    return outcome


def _given_options(inputs: dict[str, Any]) -> dict[str, Any]:
    """KFP fills in the defaults, so an input at its default counts as not given, unless `explicit` names it."""
    if "chosen_limit" in inputs.get("explicit", ()):
        inputs = inputs | {"memory_limit": inputs["chosen_limit"]}
    options = checked({name: inputs[name] for name in DEFAULTS if name in inputs} | {"tag": inputs["tags"]})
    return {
        name: value for name, value in options.items() if value != DEFAULTS[name] or name in inputs.get("explicit", ())
    }


def _job(inputs: dict[str, Any], model: Path, scratch: Path) -> Job:
    paths = {"model": str(model), "dataset": os.path.abspath(inputs["dataset"].path) if inputs["dataset"] else ""}
    # A pipeline that was compiled with an earlier release passes no `command`.
    program, *written = [*(_words(inputs, "command") or [""]), *_words(inputs, "args")]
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
        **install_packages(_words(inputs, "packages"), scratch, entry.root),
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


def _words(inputs: dict[str, Any], name: str) -> list[str]:
    values = inputs.get(name, [])
    if not isinstance(values, list) or not all(isinstance(value, (str, int, float)) for value in values):
        raise UsageError(f'{name}: expected a flat list with one item for each word, such as ["--epochs", "5"].')
    return [decoded(with_values(as_text(value), inputs)) for value in values]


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
