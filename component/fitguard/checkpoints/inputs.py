"""Notes the modules and files that the script reads, so that its checkpoints are not used once those have changed."""

import math
import os
import stat
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

from fitguard import journal
from fitguard.checkpoints.fingerprints import HEAD_BYTES, SavedInputs, head_checksum, is_code_or_settings, stamp
from fitguard.errors import UsageError
from fitguard.journal.records import Input
from fitguard.settings.assignment import Assignment
from fitguard.sizes import KIB

_LIBRARIES = (os.path.dirname(os.__file__) + os.sep, os.path.dirname(os.path.dirname(__file__)) + os.sep)
_FOREIGN_FOLDERS = ("/site-packages/", "/dist-packages/", "/mlruns/", "/.git/")
_KERNEL_FOLDERS = ("/proc/", "/sys/")
_SYSTEM_FOLDERS = ("/etc/", "/run/", "/var/run/", "/usr/lib/", "/usr/share/")
# Below this size, a file of the system or in a hidden folder is a tool's state or a credential, and no data.
_LEAST_HIDDEN_DATA = 256 * KIB


class Inputs:
    """Writes a record for each file that this process reads, once `listen` has been called."""

    def __init__(self, assignment: Assignment, write: Callable[[Input], None]) -> None:
        self._assignment = assignment
        self._project = os.path.join(assignment.project, "")
        self._ours = (*_LIBRARIES, *_KERNEL_FOLDERS, os.path.dirname(assignment.journal) + os.sep)
        self._write = write
        self._started = assignment.started
        self._training_began = math.inf
        self._seen: set[str] = set()
        self._noted: set[str] = set()

    def listen(self) -> None:
        # A plain function, since Python calls it for every audited event, `id` included.
        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event in ("open", "os.rename", "os.remove"):
                try:  # noqa: SIM105 (`suppress` may be gone while Python shuts down)
                    self._consider(event, arguments)
                except (OSError, ValueError, TypeError, AttributeError):
                    pass

        sys.addaudithook(hook)

    def note_training(self) -> None:
        """What the job writes from now on is a result, and no data."""
        self._training_began = min(self._training_began, time.time())

    def note_files(self, paths: Iterable[str]) -> None:
        """Notes files that native code reads."""
        for path in paths:
            with suppress(OSError, ValueError):
                self._read(_absolute(path))

    def note_open_files(self) -> None:
        """Notes those that native code keeps open for reading, as HDF5 does."""
        for link in Path("/proc/self/fd").glob("*"):
            with suppress(OSError):
                if not link.lstat().st_mode & stat.S_IWUSR:
                    self._read(os.readlink(link))

    def check_own_files(self) -> None:
        """Refuses to resume if a file that the job writes at each start, such as a download, now differs."""
        saved = SavedInputs()
        for record in journal.Reader(self._assignment.journal).read():
            saved.add(record)
        for name in saved.changed(self._project, own=True):
            raise changed_data(name)

    def _consider(self, event: str, arguments: tuple[Any, ...]) -> None:
        if isinstance(arguments[0], int):
            return
        path = _absolute(arguments[0])
        if event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR):
            self._read(path)
        elif event != "os.remove" or not self._is_made_by_job(os.stat(path)):
            self._written(path)
        if event == "os.rename":
            self._written(_absolute(arguments[1]))

    def _read(self, path: str) -> None:
        if path.endswith(".pyc"):
            with suppress(ValueError):
                path = source_from_cache(path)
        if path in self._seen or path.startswith(self._ours) or any(folder in path for folder in _FOREIGN_FOLDERS):
            return
        facts = os.stat(path)
        self._seen.add(path)
        if not stat.S_ISREG(facts.st_mode) or not self._counts(path, facts):
            return
        self._noted.add(path)
        read = Input(file=self._name(path), stamp=stamp(path), checksum=head_checksum(path))
        read.is_long = facts.st_size > HEAD_BYTES
        read.is_own = self._is_made_by_job(facts)
        self._write(read)

    def _written(self, path: str) -> None:
        if path in self._noted:
            self._noted.discard(path)
            self._write(Input(file=self._name(path), checksum=None))

    def _counts(self, path: str, facts: os.stat_result) -> bool:
        if os.path.basename(path).startswith("fitguard-fit") or "/fitguard-loop/" in path:
            return False
        if self._is_made_by_job(facts):
            # Its own settings often hold the time of day.
            return facts.st_mtime < self._training_began and not is_code_or_settings(path)
        if path.endswith(".py"):
            return True
        is_hidden = "/." in os.sep + path.removeprefix(self._project)
        if is_hidden or (path.startswith(_SYSTEM_FOLDERS) and not path.startswith(self._project)):
            return not is_hidden if is_code_or_settings(path) else facts.st_size >= _LEAST_HIDDEN_DATA
        return True

    def _is_made_by_job(self, facts: os.stat_result) -> bool:
        return self._started < facts.st_ctime <= time.time()

    def _name(self, path: str) -> str:
        return quote(os.fsencode(path.removeprefix(self._project)))


def changed_data(name: str) -> UsageError:
    return UsageError(
        f"{name} changed after the checkpoint was saved. Choose another --checkpoint-dir to train anew. "
        "If the script draws or splits its data at random, give that a seed."
    )


def _absolute(path: Any) -> str:
    return os.path.abspath(os.fsdecode(path))
