"""Tries all that a run will ask of MLflow, with a run that is deleted afterwards."""

import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from fitguard.schema.records import FORMAT, Start
from fitguard.schema.settings import Settings
from fitguard.tracking.client import configure_client, connect, end_run, open_run
from fitguard.tracking.destination import Destination
from fitguard.tracking.drivers import missing_for_artifacts
from fitguard.tracking.failures import cause_of

_NAME = "fitguard env"


def try_tracking(destination: Destination) -> dict[str, Any]:
    """Whether the store is `reachable`, is `writable` and `stores_artifacts`, and else the first `error`."""
    facts: dict[str, Any] = {"reachable": False, "writable": False, "stores_artifacts": False, "error": None}
    configure_client()
    start = Start(format=FORMAT, time=time.time(), command=[_NAME], settings=Settings(), host={})
    try:
        connect(destination).search_experiments(max_results=1)
        facts["reachable"] = True
        client, info = open_run(replace(destination, run_id=None, run_name=_NAME), _NAME, start, None)
        try:
            client.log_metric(info.run_id, "trial", 1)
            facts["writable"] = True
            facts["error"] = missing_for_artifacts(info.artifact_uri)
            facts["stores_artifacts"] = not facts["error"] and _stores_a_file(client, info.run_id)
        finally:
            with suppress(Exception):  # Not everyone may delete.
                end_run(client, info.run_id, "KILLED")
                client.delete_run(info.run_id)
    except Exception as error:
        facts["error"] = cause_of(error)
    return facts


def _stores_a_file(client: Any, run_id: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trial.txt")
        path.write_text(_NAME)
        client.log_artifact(run_id, str(path))
    return any(entry.path == path.name for entry in client.list_artifacts(run_id))
