"""Turns the options that a user gave into what `supervise` needs."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from fitguard.log import show_log
from fitguard.settings.options import DECIDING, checked, combined, from_variables, parse_settings
from fitguard.settings.project_file import project_options
from fitguard.settings.settings import Settings, names_a_folder
from fitguard.supervisor.job import Job, Kind
from fitguard.tracking.destination import Destination, choose_destination


class Request(NamedTuple):
    job: Job
    settings: Settings
    destination: Destination
    output: Path | None
    checkpoints: Path | None


def request_here(given: Mapping[str, Any]) -> Request:
    """The options of a command that runs no script."""
    return request_for(Job(target="fitguard", kind=Kind.PROGRAM), given)


def request_for(job: Job, given: Mapping[str, Any], fallback: Mapping[str, Any] | None = None) -> Request:
    """`given` wins over variables and the project's file, and `fallback` yields to both."""
    in_file = project_options(job.project, job.directory, Path.cwd())
    options = combined(checked(fallback or {}), in_file, from_variables(), checked(given))
    if options["verbose"]:
        show_log()
    destination = choose_destination(*(options[name] for name in ("tracking_uri", "experiment", "run_name", "tag")))
    variables = {"MLFLOW_TRACKING_URI": destination.uri} if options["tracking_uri"] else {}
    deciding = {name: value for name, value in in_file.items() if name in DECIDING}
    job = replace(job, variables={**job.variables, **variables}, project_options=deciding)
    folders = [Path(options[name]).absolute() if options[name] else None for name in ("output", "checkpoint_dir")]
    if options["baseline"] and names_a_folder(options["baseline"]):
        options["baseline"] = os.path.abspath(options["baseline"])  # A step may change its working directory.
    return Request(job, parse_settings(**options), destination, *folders)
