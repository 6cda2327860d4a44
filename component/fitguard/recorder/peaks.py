"""The highest resident memory over a stretch of time."""

import _thread
import os
import time
import weakref

from fitguard.probes import process
from fitguard.threads import start_hidden_thread

_POLL_SECONDS = 0.05


class PeakMeter:
    """Measures a peak: exactly when it is a new record for the process, else as the highest that was polled.

    The kernel's own mark could be reset instead, but the script may be reading it through `getrusage`.
    """

    def __init__(self) -> None:
        self.restart(process.status(os.getpid()))

    def restart(self, status: process.Status | None) -> None:
        self.start = status.rss if status else 0
        self.polled = self.start
        self._record = status.highest_rss if status else None

    def read(self) -> int | None:
        status = process.status(os.getpid())
        return self.highest(status) if status else None

    def highest(self, status: process.Status) -> int:
        record = status.highest_rss if status.highest_rss != self._record else None
        return max(self.polled, status.rss, record or 0)


class PeakPoller:
    """Polls for the meters that are in use, in a thread that starts with the first."""

    def __init__(self) -> None:
        self._meters: list[weakref.ref[PeakMeter]] = []
        self._started = _thread.allocate_lock()

    def new_meter(self) -> PeakMeter:
        meter = PeakMeter()
        self._meters.append(weakref.ref(meter))
        if self._started.acquire(blocking=False):
            start_hidden_thread(self._poll)
        return meter

    def _poll(self) -> None:
        while True:
            time.sleep(_POLL_SECONDS)
            count = len(self._meters)
            self._meters[:count] = [reference for reference in self._meters[:count] if reference() is not None]
            status = process.status(os.getpid()) if self._meters else None
            for reference in list(self._meters):
                meter = reference()
                if status and meter:
                    meter.polled = max(meter.polled, status.rss)
