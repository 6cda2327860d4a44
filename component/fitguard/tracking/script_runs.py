"""Notes the MLflow runs that the script creates."""

from typing import Any

from fitguard.schema.records import ScriptRun
from fitguard.tracking.destination import stored_uri
from fitguard.tracking.sqlite_uri import SQLITE, path_in, uri_of


def script_run(process: str, uri: str, run: Any) -> ScriptRun:
    """The record of a run that the script has created. A path is made absolute, since the script may change folder."""
    if uri.startswith(SQLITE):
        _, mark, query = uri.partition("?")
        uri = uri_of(path_in(uri)) + mark + query
    return ScriptRun(process=process, run_id=run.info.run_id, experiment_id=run.info.experiment_id, uri=stored_uri(uri))
