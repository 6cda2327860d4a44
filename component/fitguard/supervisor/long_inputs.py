"""Works out the checksums of the job's long input files in a thread, so that the job does not wait for them."""

import os
import queue
import threading
from contextlib import suppress
from pathlib import Path

from fitguard.schema import journal
from fitguard.schema.fingerprints import rest_checksum, stamp
from fitguard.schema.records import Input, InputRest
from fitguard.schema.saved_inputs import name_of


class LongInputs:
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
