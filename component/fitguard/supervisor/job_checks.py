"""Refuses a job before anything has been started or written."""

import importlib.util
import os
import shlex
import shutil
from importlib.machinery import PathFinder
from pathlib import Path

from fitguard.errors import UsageError
from fitguard.redaction import redact_command
from fitguard.reports import terminal
from fitguard.settings.cluster import Member, read_member
from fitguard.settings.settings import Policy, Settings
from fitguard.supervisor.job import Job, Kind

_RUNNERS = {".sh": ["bash"], ".bash": ["bash"], ".zsh": ["zsh"], ".ipynb": ["papermill"]}
_SHELLS = (b"sh", b"bash", b"dash", b"zsh")


def check_job(job: Job) -> None:
    if job.kind is Kind.PROGRAM:
        return  # Its Python may be another than ours.
    if job.kind is Kind.SCRIPT:
        _check_script(job)
    elif not _finds(job.target, job):
        raise UsageError(f"there is no module {job.target!r}. Run from the folder that holds it, or install it.")


def _check_script(job: Job) -> None:
    script = job.directory / job.target
    if not os.path.exists(script):
        if shutil.which(job.target):
            raise _not_python(job, [])
        raise UsageError(f"there is no script {job.target!r} in {job.directory}. Check the path, or use -m MODULE.")
    if script.is_dir() and not (script / "__main__.py").exists():
        raise UsageError(f"{job.target!r} is a folder. Name the script inside it.")
    if not os.access(script, os.R_OK):
        raise UsageError(f"the script {job.target!r} cannot be read. Check its permissions.")
    runner = _runner_of(script) if script.is_file() else None
    if runner is not None:
        raise _not_python(job, runner)


def _runner_of(script: Path) -> list[str] | None:
    """The words that start a file which is not Python. None for one that may be."""
    if script.suffix.lower() in _RUNNERS:
        return _RUNNERS[script.suffix.lower()]
    with script.open("rb") as file:
        first = file.readline(200)
        # pip writes launchers that are shell and Python at once.
        is_python = script.suffix == ".py" or file.readline(200).startswith(b"'''")
    shell = os.path.basename(first.split()[-1]) if first.startswith(b"#!") else b""
    if shell in _SHELLS and not is_python:
        return [shell.decode()]
    return [] if first.startswith(b"\x7fELF") else None


def _not_python(job: Job, runner: list[str]) -> UsageError:
    command = shlex.join(redact_command([*runner, *job.command]))
    return UsageError(
        f"{job.target!r} is not a Python script. Use `fitguard exec -- {command}`, or the step's `command`."
    )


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


def membership(settings: Settings, checkpoints: Path | None) -> Member | None:
    try:
        member = read_member(os.environ.get("TF_CONFIG", ""))
    except UsageError as error:
        # The script may never look at it.
        terminal.warn(f"{error}, so this run is logged by itself. Make it JSON with a `cluster` and a `task`.")
        return None
    if member and (checkpoints or settings.on_leak == Policy.RESTART):
        option = "on-leak: restart" if settings.on_leak == Policy.RESTART else "checkpoint-dir: resuming"
        raise UsageError(
            f"{option} cannot work for one member of a distributed job (TF_CONFIG), since the others would not follow. "
            "Leave it out, and resume with Keras' BackupAndRestore or a tf.train.CheckpointManager."
        )
    return member
