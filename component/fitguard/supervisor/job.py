"""What to run, and the checks that refuse it before anything has been started or written."""

import importlib.util
import os
import secrets
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.machinery import PathFinder
from pathlib import Path

from fitguard.errors import UsageError
from fitguard.journal import JOURNAL_NAME
from fitguard.reports.files import REPORT_NAMES


@dataclass(frozen=True, kw_only=True)
class Job:
    target: str
    arguments: Sequence[str] = ()
    is_module: bool = False
    directory: Path = field(default_factory=Path.cwd)
    variables: Mapping[str, str] = field(default_factory=dict)

    @property
    def command(self) -> list[str]:
        """The words that follow `python`."""
        return [*(["-m"] if self.is_module else []), self.target, *self.arguments]


def check_job(job: Job) -> None:
    if job.is_module:
        _check_module(job)
    else:
        script = job.directory / job.target
        if not os.path.exists(script):
            raise UsageError(f"there is no script {job.target!r} in {job.directory}. Check the path, or use -m MODULE.")
        if script.is_dir() and not (script / "__main__.py").exists():
            raise UsageError(f"{job.target!r} is a folder. Name the script inside it.")
        if not os.access(script, os.R_OK):
            raise UsageError(f"the script {job.target!r} cannot be read. Check its permissions.")
    if not _finds("tensorflow", job):
        raise UsageError(f"TensorFlow is not installed for {sys.executable}. Run `pip install tensorflow` there.")


def _check_module(job: Job) -> None:
    if not _finds(job.target, job):
        raise UsageError(f"there is no module {job.target!r}. Run from the folder that holds it, or install it.")


def _finds(module: str, job: Job) -> bool:
    """Whether the script's Python would find `module`. No package is imported on the way."""
    top, *inner = module.split(".")
    if not all(name.replace("-", "_").isidentifier() for name in (top, *inner)):
        return False
    extra = [str(job.directory), *job.variables.get("PYTHONPATH", "").split(os.pathsep)]
    specs = [PathFinder.find_spec(top, extra), importlib.util.find_spec(top)]
    for name in inner:
        folders = [folder for spec in specs if spec for folder in spec.submodule_search_locations or ()]
        specs = [PathFinder.find_spec(name, folders)]
    return any(specs)


def claim_output(folder: Path | None) -> Path:
    """Create the run's empty journal, which no other run can then take, and return its path."""
    try:
        if folder is None:
            folder = Path("fitguard-runs", time.strftime("%Y%m%d-%H%M%S-") + secrets.token_hex(3))
        folder.mkdir(parents=True, exist_ok=True)
        if any((folder / name).exists() for name in (JOURNAL_NAME, *REPORT_NAMES)):
            raise UsageError(f"output: {folder} already holds a run. Choose another folder, or move that run away.")
        (folder / JOURNAL_NAME).touch(exist_ok=False)
    except OSError as error:
        remedy = "Choose another folder with --output"
        if isinstance(error, PermissionError) and os.path.exists("/.dockerenv"):
            remedy += ', or start the container with --user "$(id -u):$(id -g)"'
        raise UsageError(f"output: cannot write to {folder} ({error.strerror}). {remedy}.") from None
    return (folder / JOURNAL_NAME).absolute()
