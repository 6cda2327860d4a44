"""Opens the MLflow client and our run in it."""

import logging
import os
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from filelock import FileLock

from fitguard.tracking.destination import Destination

_CLIENT_VARIABLES = {
    # MLflow's defaults block for minutes on a closed port. The uploader does its own retrying.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
    "MLFLOW_ENABLE_ASYNC_LOGGING": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_CONFIGURE_LOGGING": "false",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
}


def configure_client() -> None:
    """Changes this process's environment: take the script's copy of it first."""
    os.environ.update(_CLIENT_VARIABLES)
    for name in ("mlflow", "alembic", "urllib3"):
        logging.getLogger(name).addHandler(logging.NullHandler())
        logging.getLogger(name).propagate = False


def open_run(destination: Destination, default_name: str, start_time: float) -> tuple[Any, Any]:
    """The client, and the info of the run to log into."""
    from mlflow import MlflowClient, set_tracking_uri

    set_tracking_uri(destination.uri)  # Proxied artifacts find their server through the global setting.
    with _creation_lock(destination):
        if destination.sqlite_file and not destination.sqlite_file.exists():
            _create_store(destination.sqlite_file)
        client = MlflowClient(destination.uri)
        if destination.run_id:
            return client, client.get_run(destination.run_id).info
        experiment_id = _experiment_id(client, destination)
        name = destination.run_name or default_name
        return client, client.create_run(experiment_id, int(start_time * 1000), run_name=name).info


def _create_store(store: Path) -> None:
    """Under another name first: it takes seconds, and a store that an interrupt left half-made is useless for good."""
    from mlflow import MlflowClient

    draft = store.with_name(f"{store.name}.draft")
    draft.unlink(missing_ok=True)
    MlflowClient(f"sqlite:///{draft}").search_experiments()
    draft.replace(store)


def _creation_lock(destination: Destination) -> AbstractContextManager[Any]:
    """Two processes that create one SQLite store together corrupt it."""
    store = destination.sqlite_file
    return FileLock(f"{store}.lock") if store else nullcontext()


def _experiment_id(client: Any, destination: Destination) -> str:
    from mlflow.exceptions import MlflowException

    if destination.experiment_id or not destination.experiment:
        return destination.experiment_id or "0"
    if client.get_experiment_by_name(destination.experiment) is None:
        try:
            client.create_experiment(destination.experiment)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":  # Another run of a sweep was faster.
                raise
    return str(client.get_experiment_by_name(destination.experiment).experiment_id)
