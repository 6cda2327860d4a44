"""Finds the run that a user names, in a folder or in MLflow."""

import os
import shlex
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from fitguard.analysis.footprint import footprint_of
from fitguard.analysis.run import Run
from fitguard.errors import UsageError
from fitguard.journal import JOURNAL_NAME
from fitguard.journal.past import Baseline, Footprint
from fitguard.journal.records import FORMAT, TRIAL_TAG, Checkout, Peak, Sample, Start
from fitguard.log import log
from fitguard.redaction import redact
from fitguard.reports.stored import load_ended_run
from fitguard.settings.settings import RUN_ID, Settings
from fitguard.sizes import MIB
from fitguard.tracking.client import reading
from fitguard.tracking.destination import Destination
from fitguard.tracking.failures import cause_of
from fitguard.tracking.past_runs import found_run, past_run

_ENVIRONMENT = "fitguard.env."
# The field of a sample that each metric stands for.
_FIELDS = {"anonymous_mib": "anonymous", "live_mib": "heap", "rss_mib": "rss", "epoch_peak_mib": "peak"}


class _StoredReport(msgspec.Struct):
    footprint: Footprint


def named_run(name: str, destination: Destination) -> Baseline:
    """Raises `UsageError` if there is no such run, and another `FitguardError` if MLflow cannot tell."""
    found = _by_id(name.lower(), destination) if RUN_ID.fullmatch(name) else _in_folder(name)
    if found.footprint.is_trial:
        raise UsageError(f"the run {name} was a trial, whose peak is not the job's. Give a real run.")
    if found.footprint.peak_bytes is None:
        raise UsageError(f"the run {name} has no peak that fitguard measured. Give one of its runs that has ended.")
    return found


def _in_folder(name: str) -> Baseline:
    if not os.path.isdir(name):
        raise UsageError(f"{name!r} is neither a folder nor an MLflow run id. Give a run's output folder or its id.")
    # The artifacts of an MLflow run have a report, and no journal.
    reported = None if Path(name, JOURNAL_NAME).exists() else _in_report(Path(name, "report.json"))
    return Baseline(name=redact(name), footprint=reported or footprint_of(load_ended_run(Path(name))))


def _in_report(path: Path) -> Footprint | None:
    """None for a report without a footprint too."""
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=_StoredReport).footprint
    except (OSError, ValueError, msgspec.DecodeError):
        return None


def _by_id(run_id: str, destination: Destination) -> Baseline:
    with reading(destination) as client:
        found = run_in_mlflow(client, run_id) if client else None
    if found is None:
        raise UsageError(f"MLflow at {redact(destination.uri)} has no run {run_id}. Check the id and --tracking-uri.")
    return found


def run_in_mlflow(client: Any, run_id: str) -> Baseline | None:
    from mlflow.exceptions import MlflowException

    try:
        run = client.get_run(run_id)
        if "fitguard.run_id" in run.data.tags:  # The script's own run, which is the one that its team knows.
            copied = _in_artifacts(client, run_id)
            if copied:
                return Baseline(name=run_id, footprint=copied)
            run = client.get_run(run.data.tags["fitguard.run_id"])
    except MlflowException as error:
        if error.error_code == "RESOURCE_DOES_NOT_EXIST":
            return None
        raise
    footprint = _in_artifacts(client, run.info.run_id) or footprint_of(_from_metrics(client, run))
    footprint.is_trial |= TRIAL_TAG in run.data.tags
    return Baseline(name=run.info.run_id, footprint=footprint)


def _in_artifacts(client: Any, run_id: str) -> Footprint | None:
    """None where the artifact store is out of reach too."""
    try:
        with tempfile.TemporaryDirectory() as folder:
            return _in_report(Path(client.download_artifacts(run_id, "fitguard/report.json", folder)))
    except Exception as error:
        log.debug("cannot download the report of run %s: %s", run_id, cause_of(error))
        return None


def _from_metrics(client: Any, run: Any) -> Run:
    """As much of a run as its metrics, params and tags give back."""
    rebuilt = Run(_start_of(run))
    peak = past_run(found_run(run)).peak_bytes
    rebuilt.extend([Peak(size=peak)] if peak else [])
    samples: dict[int, Sample] = {}
    for key in run.data.metrics:
        name = key.removeprefix("memory/")
        is_device = name.startswith("gpu") and name.endswith("_peak_mib")
        for point in client.get_metric_history(run.info.run_id, key) if name in _FIELDS or is_device else ():
            sample = samples.setdefault(point.step, Sample(process="", time=0, epochs=point.step + 1))
            size = round(point.value * MIB)
            if is_device:
                sample.gpus[f"gpu:{name[3:].partition('_')[0]}"] = size, size
            else:
                setattr(sample, _FIELDS[name], size)
    rebuilt.extend(samples[step] for step in sorted(samples))
    return rebuilt


def _start_of(run: Any) -> Start:
    tags = run.data.tags
    host: dict[str, Any] = {"variables": {}, "host": {}}
    for key, value in run.data.params.items():
        group, _, name = key.removeprefix(_ENVIRONMENT).rpartition(".")
        if key.startswith(_ENVIRONMENT) and group in ("", "variables", "host"):
            (host[group] if group else host)[name] = value
    command = []
    with suppress(ValueError):  # A long one has been cut short.
        command = shlex.split(tags.get("fitguard.command", ""))
    commit = tags.get("mlflow.source.git.commit")
    git = Checkout(commit=commit, branch=None) if commit else None
    return Start(format=FORMAT, time=0, command=command, settings=Settings(), host=host, git=git)
