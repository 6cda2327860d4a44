"""Keeps MLflow up to date from a thread, so that nothing ever waits for it."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from fitguard import journal
from fitguard.records import Start, Tracked
from fitguard.redaction import redact
from fitguard.reports import terminal
from fitguard.reports.report import Report
from fitguard.tracking.client import configure_client
from fitguard.tracking.destination import Destination
from fitguard.tracking.mirror import Mirror

_INTERVAL_SECONDS = 2.0
_LONGEST_BACKOFF_SECONDS = 30.0
_ATTEMPTS_AT_THE_END = 3


class Uploader:
    def __init__(self, destination: Destination, start: Start, journal_path: Path) -> None:
        self.mirror: Mirror | None = None
        self._destination, self._start, self._journal = destination, start, journal_path
        self._closing = threading.Event()
        self._finish: Callable[[Mirror], None] = lambda mirror: None
        self._warned = self._delivered = False
        self._thread = threading.Thread(target=self._work, name="uploader", daemon=True)
        configure_client()
        self._thread.start()

    def close(self, report: Report, publish: Callable[[], object], seconds: float) -> bool:
        """Send the rest. `publish` writes the report's files, once the run's id is in it. True if all arrived."""

        def finish(mirror: Mirror) -> None:
            if report.mlflow_run_id != mirror.run_id:
                report.mlflow_run_id = mirror.run_id
                publish()
            mirror.send_outcome(report)
            mirror.send_new_samples(final=True)
            mirror.send_reports(report, self._journal.parent)

        self._finish = finish
        self._closing.set()
        self._thread.join(seconds)
        if not self._delivered:
            self._warn("no answer in time")
        return self._delivered

    def _work(self) -> None:
        pause = 0.0
        while not self._closing.wait(pause):
            sent = self._attempt(Mirror.send_new_samples)
            pause = _INTERVAL_SECONDS if sent else min(2 * pause + 1, _LONGEST_BACKOFF_SECONDS)
        self._delivered = any(self._attempt(self._finish) for _ in range(_ATTEMPTS_AT_THE_END))

    def _attempt(self, send: Callable[[Mirror], None]) -> bool:
        try:
            send(self.mirror or self._connect())
        except Exception as error:
            self._warn(_cause(error))
            return False
        return True

    def _connect(self) -> Mirror:
        try:
            self.mirror = Mirror(self._destination, self._start, self._journal)
            return self.mirror
        finally:
            if self.mirror or not self._warned:
                with suppress(OSError):
                    journal.append(self._journal, Tracked(run_id=self.mirror.run_id if self.mirror else None))

    def _warn(self, cause: str) -> None:
        if not self._warned:
            self._warned = True
            terminal.warn(
                f"cannot log to MLflow at {redact(self._destination.uri)}: {cause}. Training is not affected."
            )


def _cause(error: BaseException) -> str:
    """The innermost error says it best: MLflow wraps a refused connection in four others."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return redact(" ".join(str(error).split()))[:300] or type(error).__name__
