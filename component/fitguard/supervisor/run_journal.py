"""The supervisor's view of the journal."""

from contextlib import suppress
from pathlib import Path

from fitguard import journal
from fitguard.analysis.run import Run
from fitguard.journal.enums import Unit
from fitguard.journal.records import Fault, Input, Notice, Record, Sample, Start, Stop, pid_of
from fitguard.log import log
from fitguard.reports import terminal
from fitguard.supervisor.resuming import LongInputs

# An epoch may take this many times as long as the longest before it.
_LATENESS = 2


class RunJournal:
    """Keeps a `Run` up to date with the journal, and with the supervisor's own records even when the disk is full."""

    def __init__(self, path: Path, start: Start, project: Path) -> None:
        self.path = path
        self.long_inputs = LongInputs(project, path)
        self.run = Run(start)
        self._reader = journal.Reader(path)
        self._lost_records = False
        # By pid: the time of its latest sample, and the longest wait for one.
        self._sampled: dict[int, tuple[float, float]] = {}
        self.run.extend(self._reader.read())  # What earlier attempts had to say has been said.

    def write(self, record: Record) -> None:
        try:
            journal.append(self.path, record)
        except OSError as error:
            self.catch_up()
            self.run.extend([record])
            self._note_loss(f"cannot write to {self.path}: {error.strerror}")
        self.catch_up()

    def catch_up(self) -> None:
        """Reads the new records, and tells the user of notices."""
        try:
            for record in self._reader.read():
                self.run.extend([record])
                if isinstance(record, Notice):
                    terminal.warn(record.message)
                elif isinstance(record, Sample) and record.phase.unit != Unit.SECOND:
                    self._note_sample(record)
                elif isinstance(record, Input):
                    self.long_inputs.add(record)
                elif isinstance(record, Stop):
                    log.debug("%s stops the script, reason: %s", record.process or "the supervisor", record.reason)
        except OSError as error:
            self._note_loss(f"cannot read {self.path}: {error.strerror}")

    def samples_due(self) -> dict[int, float]:
        """By pid, the time by which a process that is still training will have been sampled again."""
        return {pid: latest + _LATENESS * wait for pid, (latest, wait) in self._sampled.items()}

    def check_whole(self) -> None:
        """Notes the loss of records that a process of the job could not write."""
        if not journal.is_whole(self.path):
            self._note_loss(f"some records could not be written to {self.path}")

    def _note_sample(self, sample: Sample) -> None:
        pid = int(pid_of(sample.process))
        latest, wait = self._sampled.get(pid, (self.run.start.time, 0.0))
        self._sampled[pid] = sample.time, max(wait, sample.time - latest)

    def _note_loss(self, message: str) -> None:
        if not self._lost_records:
            self._lost_records = True
            terminal.warn(f"{message}. Training goes on.")
            fault = Fault(process="", message=message, lost_sample=True, lost_record=True)
            self.run.extend([fault])
            with suppress(OSError):
                journal.append(self.path, fault)
