"""Decides whether the run in a checkpoint folder may go on, and works out the checksums for that."""

import os
import queue
import threading
from contextlib import suppress
from itertools import islice
from pathlib import Path

from fitguard import journal
from fitguard.analysis.run import Run, assess_run, exit_code
from fitguard.checkpoints.fingerprints import name_of, rest_checksum, stamp
from fitguard.errors import FolderTakenError, UsageError
from fitguard.journal.records import Input, InputRest
from fitguard.supervisor.job import Job

_KEPT_AT_THE_END = 3
_MOST_NAMED = 5


def check_resumable(run: Run, job: Job, folder: Path) -> None:
    """Refuses a run that has passed already, or whose code has changed since it was saved."""
    end = run.final_end
    if end and not exit_code(end, assess_run(run, run.settings).verdict, run.settings):
        raise FolderTakenError(
            f"checkpoint-dir: the run in {folder} has finished, so nothing is left to train. "
            "Choose another folder to train anew, or see its result with `fitguard report`."
        )
    changed = changed_files(run, job)
    if end and run.attempt and run.attempt.script != job.script_checksum:
        changed = changed or [job.file]
    if changed:
        raise UsageError(
            f"checkpoint-dir: {', '.join(changed)} changed after the run in {folder} was saved. "
            "Undo that to resume, or choose another folder to train anew."
        )


def changed_files(run: Run, job: Job) -> list[str]:
    """The files that the run's checkpoints came from and that now differ."""
    changed = list(islice(run.inputs.changed(str(job.project), own=False), _MOST_NAMED))
    if run.inputs.script not in (None, job.script_checksum) and os.path.basename(job.file) not in changed:
        changed.append(job.file)
    return changed


def holds_checkpoints(folder: Path) -> bool:
    return any(folder.glob("fitguard-fit*.ckpt")) or (folder / "fitguard-loop").exists()


def prune_finished_run(folder: Path) -> None:
    """Removes all but the last checkpoints of a run that will never be replayed."""
    ends = sorted(folder.glob("fitguard-fit*-end.ckpt"), key=lambda path: (len(path.name), path.name))
    for path in (*ends[:-_KEPT_AT_THE_END], *folder.glob("fitguard-fit*.history")):
        path.unlink()


class LongInputs:
    """Reads the job's long input files in a thread, so that the job does not wait for their checksums."""

    def __init__(self, project: Path, journal_path: Path) -> None:
        self._project = project
        self._journal = journal_path
        self._pending: queue.Queue[Input] = queue.Queue()
        self._seen: set[tuple[str, str]] = set()

    def add(self, read: Input) -> None:
        if read.is_long and (read.file, read.stamp) not in self._seen:
            if not self._seen:
                threading.Thread(target=self._work, name="checksums", daemon=True).start()
            self._seen.add((read.file, read.stamp))
            self._pending.put(read)

    def wait(self) -> None:
        self._pending.join()

    def _work(self) -> None:
        while True:
            read = self._pending.get()
            path = os.path.join(self._project, name_of(read))
            with suppress(OSError):
                checksum = rest_checksum(path)
                if stamp(path) == read.stamp:  # Else this is not what the job read.
                    journal.append(self._journal, InputRest(file=read.file, stamp=read.stamp, checksum=checksum))
            self._pending.task_done()
