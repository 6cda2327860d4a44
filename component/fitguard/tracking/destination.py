"""Where a run is logged: checked before training starts, and without importing MLflow."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

import msgspec

from fitguard.errors import UsageError
from fitguard.redaction import redact, redact_command
from fitguard.settings.cluster import PipelineStep
from fitguard.settings.tracking_uri import NOT_UTF8, SQLITE, absolute_uri, path_in, stored_uri

_SERVERS = ("http", "https", "postgresql", "mysql", "mssql")
_EXAMPLES = "Give a URI such as http://localhost:5000 or sqlite:///mlflow.db."


@dataclass(frozen=True, kw_only=True)
class Destination:
    """The store, experiment and run to log into."""

    uri: str
    experiment: str | None = None
    experiment_id: str | None = None
    run_name: str | None = None
    # The job's name, where `run_name` lasts for one run only.
    job_name: str | None = None
    # The run of MLFLOW_RUN_ID. It is the script's, and only gets our tags.
    run_id: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    # False for ./mlflow.db when nobody asked for it.
    is_store_given: bool = True
    step: PipelineStep | None = None

    @property
    def sqlite_file(self) -> Path | None:
        return Path(path_in(self.uri)) if self.uri.startswith(SQLITE) else None

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    def to_journal(self) -> dict[str, Any]:
        return {**asdict(self), "uri": stored_uri(self.uri), "step": msgspec.to_builtins(self.step)}

    def url_of(self, experiment_id: str, run_id: str, tab: str = "") -> str | None:
        """A run's page, if the store is a server. Without the query, MLflow 3.18 shows it as one of generative AI."""
        page = f"{stored_uri(self.uri)}/#/experiments/{experiment_id}/runs/{run_id}"
        workspace = os.environ.get("MLFLOW_WORKSPACE", "").strip()
        query = urlencode({"workflowType": "machine_learning", **({"workspace": workspace} if workspace else {})})
        return f"{page}{tab}?{query}" if self.is_server else None

    @property
    def ui_command(self) -> str:
        uri = stored_uri(self.uri)
        if self.sqlite_file and NOT_UTF8.search(self.uri):
            uri = stored_uri(SQLITE + os.path.relpath(self.sqlite_file))
        return f"mlflow ui --backend-store-uri {shlex.quote(uri)}"


def choose_destination(
    uri: str | None, experiment: str | None = None, run_name: str | None = None, tags: Mapping[str, str] | None = None
) -> Destination:
    """The options, with MLflow's own variables and defaults for what they leave out."""
    inherited_uri = os.environ.get("MLFLOW_TRACKING_URI", "").strip()
    uri = (uri or "").strip() or inherited_uri
    # Ids mean something only in the store that they came with.
    ids = os.environ if not inherited_uri or uri == inherited_uri else {}
    experiment = (experiment or "").strip() or None
    return Destination(
        uri=_checked(uri or f"{SQLITE}mlflow.db"),
        experiment=experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME") or None,
        experiment_id=None if experiment else ids.get("MLFLOW_EXPERIMENT_ID") or None,
        run_name=run_name or None,
        run_id=ids.get("MLFLOW_RUN_ID") or None,
        is_store_given=bool(uri),
        tags={name: _masked(name, value) for name, value in (tags or {}).items()},
    )


def _masked(name: str, value: str) -> str:
    """A tag's value, or stars if the name speaks of a secret."""
    return "***" if redact_command([f"{name}=value"])[0].endswith("***") else redact(value)


def destination_from_journal(stored: dict[str, Any], uri: str | None) -> Destination:
    """A stored run's destination, or `uri`. The journal has no credentials: MLFLOW_TRACKING_URI may supply them."""
    inherited = os.environ.get("MLFLOW_TRACKING_URI", "")
    stored = {**stored, "uri": stored.get("uri", "").rstrip("/")}
    is_store_given = bool(uri) or stored.get("is_store_given", True)
    uri = uri or (inherited if stored_uri(inherited) == stored.get("uri") else stored.get("uri"))
    chosen = choose_destination(uri, stored.get("experiment"), stored.get("run_name"), stored.get("tags"))
    ids = stored if stored_uri(chosen.uri) == stored.get("uri") else {}
    return replace(
        chosen,
        job_name=stored.get("job_name"),
        step=msgspec.convert(stored.get("step"), PipelineStep | None),
        run_id=ids.get("run_id"),
        experiment_id=ids.get("experiment_id"),
        is_store_given=is_store_given,
    )


def _checked(uri: str) -> str:
    """Returns the URI in its usual spelling, or refuses it."""

    def refuse(problem: str) -> UsageError:
        return UsageError(f"tracking-uri: {redact(uri)!r} {problem}. {_EXAMPLES}")

    try:
        parts = urlsplit(uri)
        _ = parts.port
    except ValueError:
        raise refuse("has a malformed host or port") from None
    uri = parts.scheme + uri[len(parts.scheme) :]
    kind = parts.scheme.partition("+")[0]
    if kind == "sqlite":
        path = path_in(uri)
        if not uri.startswith(SQLITE) or not path or Path(path).is_dir():
            raise refuse("does not name a file after three slashes")
        return absolute_uri(uri)
    if kind in _SERVERS:
        if not (parts.hostname or parts.query) or " " in parts.netloc:
            raise refuse("has no valid host")
        return uri
    if kind == "file" or uri.startswith(("/", "./", "../")):
        if os.environ.get("MLFLOW_ALLOW_FILE_STORE", "").lower() not in ("true", "1"):
            raise refuse("is a file store, which needs MLFLOW_ALLOW_FILE_STORE=true")
        return uri
    plugins = metadata.entry_points(group="mlflow.tracking_store").names
    if kind not in plugins and not uri.startswith("databricks"):
        raise refuse("is not a kind of store that MLflow knows")
    return uri
