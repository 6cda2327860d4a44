"""Keeps the runs of a step apart inside a `checkpoint_dir` and an `output` that never change."""

import filecmp
import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from fitguard.errors import UsageError
from fitguard.journal import JOURNAL_NAME
from fitguard.reports import terminal
from fitguard.reports.files import REPORT_NAMES
from fitguard.reports.stored import load_run
from fitguard.supervisor.folders import RUNS_FOLDER, copy_whole, new_run_name, refusing
from fitguard.supervisor.resuming import holds_checkpoints

_RESULTS = (JOURNAL_NAME, *REPORT_NAMES)
# What tells the steps of one pipeline run apart, and stays the same in a retry.
_STEP_INPUTS = (
    "kfp_task_name",
    "source",
    "project",
    "script",
    "module",
    "command",
    "args",
    "packages",
    "run_name",
    "tags",
)


def checkpoint_folders(root: Path, inputs: Mapping[str, Any], identity: int) -> list[Path]:
    """The folders to try in turn: those of this step's earlier attempts, then a new one."""
    run_id = filled(inputs["kfp_run_id"])
    key = step_key(inputs)
    earlier = sorted((root / RUNS_FOLDER).glob(f"*-{key}"), reverse=True)
    if not run_id:
        is_retry = is_kfp_retry()
        earlier = earlier[:1] if is_retry else []
        if not is_retry:
            terminal.warn("kfp_run_id holds no run id, so only a retry by `set_retry` resumes from checkpoint_dir.")
    if _resumes_at_top(root, run_id, filled(inputs["kfp_task_name"]), identity):
        earlier.append(root)
    return [*earlier, root / RUNS_FOLDER / f"{new_run_name()}-{key}"]


def step_key(inputs: Mapping[str, Any]) -> str:
    artifacts = [inputs[name].uri if inputs.get(name) else "" for name in ("code", "dataset")]
    step = json.dumps(
        [filled(inputs["kfp_run_id"]), artifacts, *(inputs.get(name) for name in _STEP_INPUTS)], sort_keys=True
    )
    return hashlib.sha256(step.encode()).hexdigest()[:16]


def is_kfp_retry() -> bool:
    return os.environ.get("KFP_RETRY_INDEX", "0") not in ("", "0")


def filled(value: str) -> str:
    """Returns the value, or "" for a placeholder that KFP has not replaced."""
    return "" if "{{" in value else value.strip()


def _resumes_at_top(root: Path, run_id: str, task_name: str, identity: int) -> bool:
    """Whether to go on from checkpoints in `root` itself, where the command line and earlier releases put them."""
    if not holds_checkpoints(root):
        return False
    is_first = not (root / RUNS_FOLDER).exists()
    if not (root / JOURNAL_NAME).exists():
        return is_first
    run = load_run(root)
    tags = run.start.tracking.get("tags", {})
    if run.start.identity != identity:
        return False
    if filled(tags.get("kfp.run_id", "")):
        return tags["kfp.run_id"].strip() == run_id and filled(tags.get("kfp.task_name", "")) in ("", task_name)
    return is_first and run.final_end is None


def clear_results(output: Path, coming: Path) -> None:
    """Takes the last run's results off the top of `output`, and links to the journal in the folder `coming`."""
    with _changing(output):
        kept = output / RUNS_FOLDER / f"{new_run_name()}-earlier"
        for name in _RESULTS:
            path = output / name
            if path.is_file() and not path.is_symlink() and not _is_copy(path):
                kept.mkdir(parents=True, exist_ok=True)
                path.replace(kept / name)
            path.unlink(missing_ok=True)
        # So that `fitguard report` works on `output` even if the pod is killed. Not every volume has links.
        with suppress(OSError):
            (output / JOURNAL_NAME).symlink_to(os.path.relpath(coming / JOURNAL_NAME, output))


def show_results(output: Path, folder: Path) -> None:
    """Copies the results in a run's own folder to the top of `output`."""
    try:
        with _changing(output):
            for name in _RESULTS:
                if (folder / name).exists():
                    copy_whole(folder / name, output / name)
    except UsageError as error:
        terminal.warn(str(error))  # A full disk does not change the verdict.


def _is_copy(path: Path) -> bool:
    others = (path.parent / RUNS_FOLDER).glob(f"*/{path.name}")
    return any(other.is_file() and filecmp.cmp(path, other, shallow=False) for other in others)


@contextmanager
def _changing(output: Path) -> Iterator[None]:
    """Locks the output folder, which steps that run side by side may share."""
    with refusing("output", output):
        output.mkdir(parents=True, exist_ok=True)
        with FileLock(output / ".fitguard-results.lock", timeout=60):
            yield
