"""Tries all that a run will ask of MLflow, with a run that is deleted afterwards."""

import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from fitguard.journal.records import FORMAT, Start
from fitguard.settings.settings import Settings
from fitguard.tracking.client import configure_client, connect, open_run
from fitguard.tracking.destination import Destination
from fitguard.tracking.drivers import missing_for_artifacts
from fitguard.tracking.failures import cause_of
from fitguard.tracking.writer import ARTIFACTS, Point, RunWriter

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
        writer = RunWriter(client, info.run_id)
        try:
            writer.points([Point("test", 1, int(start.time * 1000), 0)])
            facts["writable"] = True
            facts["error"] = missing_for_artifacts(info.artifact_uri)
            facts["stores_artifacts"] = not facts["error"] and _stores_a_file(writer)
        finally:
            with suppress(Exception):  # Not everyone may delete.
                writer.status("KILLED")
                client.delete_run(info.run_id)
    except Exception as error:
        facts["error"] = cause_of(error)
    return facts


def _stores_a_file(writer: RunWriter) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "test.txt")
        path.write_text(_NAME)
        writer.files([path])
    return any(entry.path.endswith(path.name) for entry in writer.client.list_artifacts(writer.run_id, ARTIFACTS))
