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
from fitguard.errors import UsageError
from fitguard.journal import JOURNAL_NAME
from fitguard.records import Start
from fitguard.reports.files import REPORT_NAMES


@dataclass(frozen=True)
class Folders:
    output: Path
    journal: Path
    # The first record of an earlier attempt's journal, which this one continues.
    earlier: Start | None = None

    def copy_journal_to_output(self) -> None:
        """Until now the output folder had only a link to it."""
        if self.journal.parent != self.output:
            draft = self.output / f".{JOURNAL_NAME}.draft"
            shutil.copyfile(self.journal, draft)
            draft.replace(self.output / JOURNAL_NAME)


@contextmanager
def claimed(output: Path | None, checkpoints: Path | None, identity: int) -> Iterator[Folders]:
    name = time.strftime("%Y%m%d-%H%M%S-") + secrets.token_hex(3)
    output = Path(os.path.realpath(output or Path("fitguard-runs", name)))
    home = Path(os.path.realpath(checkpoints)) if checkpoints else output
    path = home / JOURNAL_NAME
    earlier = journal.read_start(path) if checkpoints and os.path.exists(path) and os.path.getsize(path) else None
    if earlier and earlier.identity != identity:
        raise UsageError(f"checkpoint-dir: {home} belongs to another script or other arguments. Choose another folder.")
    retried = checkpoints is not None and (home == output or _same_run(output / JOURNAL_NAME, path, earlier))
    if not retried and any(os.path.lexists(output / each) for each in (JOURNAL_NAME, *REPORT_NAMES)):
        raise UsageError(f"output: {output} already holds a run. Choose another folder, or move that run away.")
    with ExitStack() as held:
        if checkpoints:
            with _refusing("checkpoint-dir", home):
                home.mkdir(parents=True, exist_ok=True)
                held.enter_context(FileLock(home / "fitguard.lock", timeout=2))
        with _refusing("output", output):
            output.mkdir(parents=True, exist_ok=True)
            path.touch(exist_ok=checkpoints is not None)  # Only one of two runs that start together can create it.
        if home != output:
            # So that `fitguard report` works on the output folder even if we are killed. Not every volume has links.
            with suppress(OSError):
                (output / JOURNAL_NAME).unlink(missing_ok=True)
                (output / JOURNAL_NAME).symlink_to(os.path.relpath(path, output))
        if earlier:
            journal.end_torn_line(path)
        yield Folders(output, path, earlier)


def _same_run(in_output: Path, in_checkpoints: Path, earlier: Start | None) -> bool:
    if os.path.realpath(in_output) == str(in_checkpoints):
        return True
    return earlier is not None and os.path.exists(in_output) and journal.read_start(in_output) == earlier


@contextmanager
def _refusing(option: str, folder: Path) -> Iterator[None]:
    try:
        yield
    except Timeout:
        raise UsageError(f"{option}: another run is using {folder}. Wait for it, or choose another folder.") from None
    except OSError as error:
        remedy = f"Choose another folder with --{option}"
        if isinstance(error, PermissionError) and os.path.exists("/.dockerenv"):
            remedy += ', or start the container with --user "$(id -u):$(id -g)"'
        raise UsageError(f"{option}: cannot write to {folder} ({error.strerror}). {remedy}.") from None
