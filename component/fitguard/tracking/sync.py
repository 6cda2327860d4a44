"""Sends a stored run to MLflow. Sending it again adds nothing."""

import os
import re
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from fitguard import journal
from fitguard.analysis.run import presumed_end
from fitguard.errors import FitguardError
from fitguard.redaction import redact
from fitguard.reports.report import build_report
from fitguard.reports.stored import load_ended_run, store_reports
from fitguard.tracking.client import configure_client
from fitguard.tracking.destination import destination_from_journal
from fitguard.tracking.drivers import missing_for_artifacts, missing_for_tracking
from fitguard.tracking.failures import cause_of
from fitguard.tracking.mlflow_run import MlflowRun


def sync_run(source: str, tracking_uri: str | None) -> str:
    """Sends a run from its folder, or from its journal's path or address. Returns where to look at it."""
    if "://" not in source and not os.path.isfile(source):
        return _sync_folder(Path(source), tracking_uri)
    with tempfile.TemporaryDirectory(prefix="fitguard-") as folder:
        shutil.copyfile(_downloaded(source, folder) if "://" in source else source, Path(folder, journal.JOURNAL_NAME))
        return _sync_folder(Path(folder), tracking_uri)


def _downloaded(address: str, folder: str) -> str:
    # That is KFP's name for its own S3 server, which MLFLOW_S3_ENDPOINT_URL must give.
    address = re.sub("^minio://", "s3://", address)
    missing = missing_for_artifacts(address)
    if missing:
        raise FitguardError(missing)
    configure_client()
    from mlflow.artifacts import download_artifacts

    try:
        return str(download_artifacts(address, dst_path=os.path.join(folder, "download")))
    except Exception as error:
        remedy = "Check the store's credentials, or download the journal and give its path."
        raise FitguardError(f"cannot read {redact(address)}: {cause_of(error)}. {remedy}") from None


def _sync_folder(folder: Path, tracking_uri: str | None) -> str:
    run = load_ended_run(folder)
    path = folder / journal.JOURNAL_NAME
    destination = destination_from_journal(run.start.tracking, tracking_uri)
    report = build_report(run, run.end or presumed_end(run), run.settings)
    missing = missing_for_tracking(destination.uri)
    if missing:
        raise FitguardError(missing)
    configure_client()
    try:
        mlflow_run = MlflowRun(destination, run, path)
        if mlflow_run.run_id != run.mlflow_run_id:
            with suppress(OSError):
                journal.end_torn_line(path)
                journal.append(path, mlflow_run.record)
        report.mlflow_run_id = mlflow_run.run_id
        report.mlflow_url = mlflow_run.url
        store_reports(folder, report, run)
        mlflow_run.finish(report, folder)
    except FitguardError:
        raise
    except Exception as error:
        raise FitguardError(f"cannot log to MLflow at {redact(destination.uri)}: {cause_of(error)}.") from None
    if mlflow_run.missing_driver:
        raise FitguardError(f"the run was sent without its reports: {mlflow_run.missing_driver}")
    return mlflow_run.where_to_look
