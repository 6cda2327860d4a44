"""Opens the MLflow client and our run in it."""

import logging
import os
import re
import sqlite3
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

from filelock import FileLock

from fitguard.errors import FitguardError
from fitguard.journal.records import TRIAL_TAG, Start
from fitguard.redaction import redact
from fitguard.settings.tracking_uri import NOT_UTF8, openable, uri_of
from fitguard.tracking.destination import Destination
from fitguard.tracking.drivers import missing_for_tracking
from fitguard.tracking.failures import cause_of
from fitguard.tracking.pipeline_run import PARENT_TAG, find_parent

_KEY_TAG = "fitguard.journal"
_SECONDS_BETWEEN_MIGRATIONS = 30
# Without it, those releases of MLflow 3 that go by it open an experiment as one of generative AI.
_MODEL_TRAINING = {"mlflow.experimentKind": "custom_model_development"}
_CLIENT_VARIABLES = {
    # MLflow's defaults block for minutes on a closed port. The uploader does its own retrying.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
    "MLFLOW_ENABLE_ASYNC_LOGGING": "false",
    "MLFLOW_CONFIGURE_LOGGING": "false",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
}
_UNUSED = ("numpy", "pandas", "pyarrow", "scipy")


def configure_client() -> None:
    """Makes MLflow quiet and quick to fail. It changes our environment: take the script's copy of that first."""
    os.environ.update(_CLIENT_VARIABLES)
    for name in ("mlflow", "alembic", "urllib3"):
        logging.getLogger(name).addHandler(logging.NullHandler())
        logging.getLogger(name).propagate = False


def connect(destination: Destination) -> Any:
    if destination.is_server:
        import_mlflow_for_a_server()
    from mlflow import MlflowClient, set_tracking_uri

    with _creation_lock(destination):
        uri = openable(destination.uri)
        set_tracking_uri(uri)  # Proxied artifacts find their server through the global setting.
        if destination.sqlite_file and not destination.sqlite_file.exists():
            _create_store(destination.sqlite_file)
        if destination.sqlite_file:
            _wait_until_created(destination.sqlite_file)
        return MlflowClient(uri)


@contextmanager
def reading(destination: Destination) -> Iterator[Any]:
    """A client, or None for a local store that does not exist. An error in the block becomes a `FitguardError`."""
    if destination.sqlite_file and not destination.sqlite_file.exists():
        yield None
        return
    missing = missing_for_tracking(destination.uri)
    if missing:
        raise FitguardError(missing)
    variables = dict(os.environ)
    configure_client()
    try:
        yield connect(destination)
    except FitguardError:
        raise
    except Exception as error:
        raise FitguardError(f"cannot read MLflow at {redact(destination.uri)}: {cause_of(error)}.") from None
    finally:
        # A script that is started afterwards must not inherit our settings.
        os.environ.clear()
        os.environ.update(variables)


def open_run(destination: Destination, default_name: str, start: Start, known_id: str | None) -> tuple[Any, Any]:
    """The client, and the info of the run to log into: the same one, however often it is asked for."""
    client = connect(destination)
    from mlflow.exceptions import MlflowException

    with _creation_lock(destination):
        if known_id:
            try:
                return client, client.get_run(known_id).info
            except MlflowException as error:
                if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                    raise
        experiment_id = _experiment_id(client, destination)
        name = destination.run_name or default_name
        parent = find_parent(client, experiment_id, destination, start.time)
        tags = ({PARENT_TAG: parent} if parent else {}) | ({TRIAL_TAG: "true"} if start.settings.trial else {})
        return client, find_or_create_run(client, experiment_id, journal_key(start), name, start, tags)


def journal_key(start: Start) -> str:
    member = f"-{zlib.crc32(start.member.name.encode()):x}" if start.member else ""
    return f"{start.time:.6f}-{start.identity:x}{member}"


def find_or_create_run(client: Any, experiment_id: str, key: str, name: str, start: Start, tags: dict[str, str]) -> Any:
    """Returns the info of the run with this key. It may exist already: an answer was lost, or we were killed."""
    for run in client.search_runs([experiment_id], f"tags.`{_KEY_TAG}` = '{key}'", max_results=1):
        return run.info
    user = {"mlflow.user": start.user} if start.user else {}
    return client.create_run(experiment_id, int(start.time * 1000), {_KEY_TAG: key, **user, **tags}, name).info


def _create_store(store: Path) -> None:
    """Creates an SQLite store under another name first: one that an interrupt left half-made is useless for good."""
    from mlflow.entities import ExperimentTag
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    draft = store.with_name(f"{store.name}.draft")
    draft.unlink(missing_ok=True)
    created = SqlAlchemyStore(openable(uri_of(draft)), _escaped_artifact_root() or "./mlruns")
    for experiment in created.search_experiments():
        for name, value in _MODEL_TRAINING.items():
            created.set_experiment_tag(experiment.experiment_id, ExperimentTag(name, value))
    try:
        os.link(draft, store)  # Unlike a rename, it never replaces a store that the script has made meanwhile.
    except OSError:
        if not store.exists():  # Not every volume has links.
            draft.replace(store)
    draft.unlink(missing_ok=True)


def _wait_until_created(store: Path) -> None:
    """Waits while the script is creating the store, since two processes that create it together corrupt it."""
    while time.time() - store.stat().st_mtime < _SECONDS_BETWEEN_MIGRATIONS:
        with suppress(sqlite3.Error), closing(sqlite3.connect(store)) as database:
            if database.execute("SELECT 1 FROM experiments").fetchone():  # MLflow adds the default one last.
                return
        time.sleep(0.2)


def _escaped_artifact_root() -> str | None:
    """./mlruns as a URI, if MLflow would misread its plain path as one."""
    root = Path("mlruns").absolute()
    if NOT_UTF8.search(str(root)):
        return "/proc/self/cwd/mlruns"  # MLflow has no way to store bytes that are not UTF-8.
    return root.as_uri() if re.search("[%?#]", str(root)) else None


def _creation_lock(destination: Destination) -> AbstractContextManager[Any]:
    """Locks an SQLite store, since two processes that create it together corrupt it."""
    store = destination.sqlite_file
    return FileLock(f"{store}.lock") if store else nullcontext()


def _experiment_id(client: Any, destination: Destination) -> str:
    from mlflow.exceptions import MlflowException

    if destination.experiment_id:
        return destination.experiment_id
    if not destination.experiment:
        try:
            return str(client.get_experiment("0").experiment_id)
        except MlflowException as error:
            if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "PERMISSION_DENIED"):  # It is another workspace's.
                raise
    name = destination.experiment or "Default"
    if client.get_experiment_by_name(name) is None:
        try:
            artifacts = _escaped_artifact_root() if destination.sqlite_file else None
            client.create_experiment(name, artifacts, _MODEL_TRAINING)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":  # Another run of a sweep was faster.
                raise
    return str(client.get_experiment_by_name(name).experiment_id)


def import_mlflow_for_a_server() -> None:
    """Imports MLflow with those libraries hidden, as in mlflow-skinny. They can be imported afterwards."""
    if "mlflow" in sys.modules or _has_plugins():
        return
    hidden = [name for name in _UNUSED if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        import_module("mlflow")
    except ImportError:
        # A release that needs one of them is imported anew, in full, by its first use.
        for name in [name for name in list(sys.modules) if name.partition(".")[0] == "mlflow"]:
            del sys.modules[name]
    finally:
        for name in hidden:
            del sys.modules[name]


def _has_plugins() -> bool:
    """Whether MLflow has plugins. It would drop one that needs a hidden library."""
    return any(
        point.group.startswith("mlflow.") and not point.value.startswith("mlflow.")
        for package in metadata.distributions()
        for point in package.entry_points
    )
