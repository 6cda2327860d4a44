"""The supervisor's thread for MLflow."""

import shlex
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from fitguard import journal
from fitguard.analysis.run import Run
from fitguard.log import log
from fitguard.redaction import redact
from fitguard.reports import terminal
from fitguard.reports.report import Report
from fitguard.tracking.client import configure_client
from fitguard.tracking.destination import Destination
from fitguard.tracking.drivers import missing_for_tracking
from fitguard.tracking.failures import Failure, cause_of, failure_of
from fitguard.tracking.mlflow_run import MlflowRun, Progress
from fitguard.tracking.parent_run import HEARTBEAT_SECONDS

_SHORTEST_PAUSE_SECONDS = 2.0
_LONGEST_PAUSE_SECONDS = 15.0
# Writing to a local store takes processor time that the training could have used.
_SHARE_OF_A_CORE = 0.003
# For how long the end is tried again. A server that is busy, or was there before, is likely to come back.
_SECONDS_FOR_OUTCOME = 60.0
_SECONDS_FOR_POINTS = 15.0
_SECONDS_WITHOUT_HOPE = 2.0
_FIRST_PAUSE_AT_THE_END = 0.5
_LONGEST_PAUSE_AT_THE_END = 4.0


class Uploader:
    """Keeps MLflow up to date from a thread, so that nothing ever waits for it."""

    def __init__(
        self, destination: Destination, run: Run, journal_path: Path, output: Path, kept_at: str | None
    ) -> None:
        """`kept_at` is what `fitguard sync` can be given later."""
        self.mlflow_run: MlflowRun | None = None
        self._progress: Progress | None = None
        self._destination = destination
        self._run = run
        self._journal = journal_path
        self._output = output
        self._kept_at = kept_at
        self._failure: Failure | None = None
        self._not_before = 0.0
        self._retries_until = 0.0
        self._wake = threading.Event()
        self._finish: Callable[[MlflowRun], None] | None = None
        self._update_seconds = 0.0
        self._hurried = False
        self._warned = False
        self._delivered = False
        self._killed = False
        self._has_past = False
        self._past_is_wanted = False
        self._past_is_read = threading.Event()
        self._thread = threading.Thread(target=self._work, name="uploader", daemon=True)
        configure_client()
        missing = missing_for_tracking(destination.uri)
        if missing:
            self._warn(missing.rstrip("."))
        self._thread.start()

    def show(self, progress: Progress) -> None:
        """Has it sent with the next update."""
        self._progress = progress

    def mark_killed(self) -> None:
        """Ends the run as killed without waiting for the script: a pod may have only a second left."""
        self._killed = True
        self._hurried = True
        self._past_is_read.set()
        self._wake.set()

    def wait_for_past(self, seconds: float) -> None:
        """Gives the thread one more try at the job's history and its baseline, unless the journal has them."""
        if not self._has_past and (self._run.settings.baseline or not self._failure):
            self._past_is_wanted = True
            self._wake.set()
            self._past_is_read.wait(seconds)
            self._past_is_wanted = False

    def close(self, report: Report, publish: Callable[[], object], seconds: float) -> bool:
        """Sends the rest. `publish` writes the report's files, once the run's id is in it. True if all arrived."""

        def finish(mlflow_run: MlflowRun) -> None:
            if report.mlflow_run_id != mlflow_run.run_id:
                report.mlflow_run_id = mlflow_run.run_id
                report.mlflow_url = mlflow_run.url
                publish()
            mlflow_run.finish(report, self._output)

        self._finish = finish
        self._wake.set()
        while True:
            sent = self._batches_sent()
            self._thread.join(seconds)
            # A store that is still taking a long backlog is not down.
            is_waiting = self._batches_sent() != sent or time.monotonic() < self._retries_until
            if self._hurried or not self._thread.is_alive() or not is_waiting:
                break
        if not self._delivered:
            self._warn("no answer in time")
        return self._delivered

    def _batches_sent(self) -> int:
        return self.mlflow_run.batches_sent if self.mlflow_run else 0

    def _work(self) -> None:
        pause = 0.0
        longest = HEARTBEAT_SECONDS if self._run.start.member else _LONGEST_PAUSE_SECONDS
        while self._finish is None:
            is_last_try = self._past_is_wanted
            sent = time.monotonic() >= self._not_before and self._attempt(self._update)
            if is_last_try or (self._past_is_wanted and not sent):
                self._past_is_read.set()
            pause = self._update_seconds / _SHARE_OF_A_CORE if sent else 2 * pause
            pause = min(max(pause, _SHORTEST_PAUSE_SECONDS), longest)
            self._wake.wait(pause)
            self._wake.clear()
        self._delivered = self._keep_trying(self._finish)

    def _keep_trying(self, finish: Callable[[MlflowRun], None]) -> bool:
        started = time.monotonic()
        pause = 0.0
        while True:
            next_try = max(time.monotonic() + pause, self._not_before)
            self._retries_until = started + self._patience()
            if next_try > self._retries_until:
                return False
            time.sleep(max(0.0, next_try - time.monotonic()))
            had_outcome = self.mlflow_run and self.mlflow_run.has_outcome
            if self._attempt(finish):
                return True
            if self.mlflow_run and self.mlflow_run.has_outcome and not had_outcome:
                started = time.monotonic()
            pause = min(max(2 * pause, _FIRST_PAUSE_AT_THE_END), _LONGEST_PAUSE_AT_THE_END)

    def _patience(self) -> float:
        failure = self._failure
        if failure and not (failure.is_busy or (failure.status is None and self.mlflow_run)):
            return _SECONDS_WITHOUT_HOPE
        return _SECONDS_FOR_POINTS if self.mlflow_run and self.mlflow_run.has_outcome else _SECONDS_FOR_OUTCOME

    def _update(self, mlflow_run: MlflowRun) -> None:
        if self._killed:
            mlflow_run.set_status("KILLED")
            self._killed = False
        started = time.thread_time()
        mlflow_run.send_heartbeat()
        mlflow_run.send_new_samples()
        mlflow_run.send_progress(self._progress)
        self._update_seconds = time.thread_time() - started
        # Never once the report is made, or the journal would give another outcome later.
        if not self._has_past and (self._run.end is None or self._past_is_wanted):
            self._read_past(mlflow_run)

    def _read_past(self, mlflow_run: MlflowRun) -> None:
        try:
            for record in mlflow_run.read_past(self._run):
                journal.append(self._journal, record)
            self._has_past = True
        except Exception as error:  # One may be allowed to log, and not to search.
            if failure_of(error).retry_after:
                raise
            log.debug("cannot read the job's earlier runs: %s", cause_of(error))

    def _attempt(self, send: Callable[[MlflowRun], None]) -> bool:
        try:
            send(self.mlflow_run or self._connect())
        except Exception as error:
            self._failure = failure_of(error)
            self._not_before = time.monotonic() + self._failure.retry_after
            log.debug("an attempt to log to MLflow failed: %s", self._failure.cause)
            self._warn(self._failure.cause)
            return False
        self._failure = None
        return True

    def _connect(self) -> MlflowRun:
        self.mlflow_run = MlflowRun(self._destination, self._run, self._journal)
        with suppress(OSError):
            journal.append(self._journal, self.mlflow_run.record)
        if self.mlflow_run.missing_driver:
            terminal.warn(f"the reports will not be in MLflow: {self.mlflow_run.missing_driver}")
        return self.mlflow_run

    def _warn(self, cause: str) -> None:
        if not self._warned:
            self._warned = True
            problem = f"cannot log to MLflow at {redact(self._destination.uri)}: {cause}. Training is not affected."
            remedy = "To be able to send a run later, set `output` to a folder on a volume."
            if self._kept_at:
                command = f"fitguard sync {shlex.quote(self._kept_at)}"
                remedy = f"If the run is incomplete there afterwards, send it with: {command}"
            terminal.warn(f"{problem} {remedy}")
