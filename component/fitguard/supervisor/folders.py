"""The output folder and the checkpoint folder of a run: claiming them, and finding an earlier attempt in them."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from fitguard import journal
from fitguard.errors import FolderTakenError, UsageError
from fitguard.journal import JOURNAL_NAME
from fitguard.journal.records import Start
from fitguard.reports import terminal
from fitguard.reports.files import REPORT_NAMES
from fitguard.reports.stored import load_run
from fitguard.supervisor.job import Job
from fitguard.supervisor.resuming import check_resumable, holds_checkpoints

RUNS_FOLDER = "fitguard-runs"


@dataclass(frozen=True)
class Folders:
    """The places that a run writes to."""

    output: Path
    # The checkpoint folder if there is one, else the output folder.
    journal_folder: Path
    # The journal's working copy.
    journal: Path
    # The first record of an earlier attempt's journal, which this one continues.
    earlier: Start | None = None

    def store_journal(self) -> None:
        """Restores a journal that the script has removed. Not while it runs: it may count on a folder being gone."""
        self.journal_folder.mkdir(parents=True, exist_ok=True)
        self.output.mkdir(parents=True, exist_ok=True)
        stored = self.journal_folder / JOURNAL_NAME
        if _size(stored) < _size(self.journal):
            copy_whole(self.journal, stored)
        if self.journal_folder != self.output and stored.exists():
            copy_whole(stored, self.output / JOURNAL_NAME)  # Until now it had only a link.


def new_run_name() -> str:
    return time.strftime("%Y%m%d-%H%M%S-") + secrets.token_hex(3)


def copy_whole(source: Path, target: Path) -> None:
    draft = target.with_name(f".{target.name}.draft")
    shutil.copyfile(source, draft)
    draft.replace(target)


def _size(path: Path) -> int:
    return os.path.getsize(path) if os.path.exists(path) else 0


@contextmanager
def claimed(output: Path | None, checkpoints: Path | None, job: Job) -> Iterator[Folders]:
    """Creates and locks a run's folders, and refuses those that belong to another run."""
    output = Path(os.path.realpath(output or Path(RUNS_FOLDER, new_run_name())))
    store = Path(os.path.realpath(checkpoints)) if checkpoints else output
    path = store / JOURNAL_NAME
    earlier = journal.read_start(path) if checkpoints and _size(path) else None
    if earlier and earlier.identity != job.identity:
        raise UsageError(
            f"checkpoint-dir: {store} belongs to another script or other arguments. Choose another folder."
        )
    retried = checkpoints is not None and (store == output or _same_run(output / JOURNAL_NAME, path, earlier))
    if not retried and any(os.path.lexists(output / name) for name in (JOURNAL_NAME, *REPORT_NAMES)):
        raise UsageError(f"output: {output} already holds a run. Choose another folder, or move that run away.")
    with ExitStack() as held:
        if checkpoints:
            with refusing("checkpoint-dir", store):
                store.mkdir(parents=True, exist_ok=True)
                held.enter_context(FileLock(store / "fitguard.lock", timeout=2))
            if _size(path):
                earlier = journal.read_start(path)  # Another run may have begun and ended while we waited.
                check_resumable(load_run(store), job, store)
            elif holds_checkpoints(store):
                terminal.warn(f"{store} has checkpoints but no journal: the verdict leaves out the epochs before them.")
        with refusing("output", output):
            output.mkdir(parents=True, exist_ok=True)
            path.touch(exist_ok=checkpoints is not None)  # Only one of two runs that start together can create it.
        if store != output:
            # So that `fitguard report` works on the output folder even if we are killed. Not every volume has links.
            with suppress(OSError):
                (output / JOURNAL_NAME).unlink(missing_ok=True)
                (output / JOURNAL_NAME).symlink_to(os.path.relpath(path, output))
        if earlier:
            journal.end_torn_line(path)
        try:
            working_copy = held.enter_context(journal.working_copy(path))
        except OSError as error:
            if not earlier:
                path.unlink()
            raise UsageError(f"cannot make a temporary file ({error.strerror}). Set TMPDIR to a folder.") from None
        yield Folders(output, store, working_copy, earlier)


def _same_run(in_output: Path, in_checkpoints: Path, earlier: Start | None) -> bool:
    if os.path.realpath(in_output) == str(in_checkpoints):
        return True
    return earlier is not None and os.path.exists(in_output) and journal.read_start(in_output) == earlier


@contextmanager
def refusing(option: str, folder: Path) -> Iterator[None]:
    """Turns a failure to lock or write a folder into a usage error that names the option."""
    try:
        yield
    except Timeout:
        raise FolderTakenError(
            f"{option}: another run is using {folder}. Wait for it, or choose another folder."
        ) from None
    except OSError as error:
        remedy = f"Choose another folder with --{option}"
        if isinstance(error, PermissionError) and os.path.exists("/.dockerenv"):
            remedy += ', or start the container with --user "$(id -u):$(id -g)"'
        raise UsageError(f"{option}: cannot write to {folder} ({error.strerror}). {remedy}.") from None
