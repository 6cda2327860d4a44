"""Lets a training process ask its workers what grows in them."""

import os
import signal
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from fitguard.training import supervision

if TYPE_CHECKING:
    from fitguard.diagnosis.inspector import Inspector

# Ignored by default, so a worker that is not Python, or has no handler yet, takes no notice.
_REQUEST = signal.SIGURG


def listen() -> None:
    """Call in the main thread of each process below the script's own."""
    _inspector.cache_clear()
    with suppress(ValueError):
        if signal.getsignal(_REQUEST) == signal.SIG_DFL:
            signal.signal(_REQUEST, _answer)
            signal.siginterrupt(_REQUEST, False)


def ask_workers() -> None:
    from fitguard.probes.workers import descendants

    if supervision.assignment():
        for pid in descendants(os.getpid()):
            with suppress(OSError):
                os.kill(pid, _REQUEST)


@cache
def _inspector() -> "Inspector":
    from fitguard.diagnosis.inspector import Inspector

    return Inspector(supervision.process_name())


def _answer(number: int, frame: object) -> None:
    with supervision.Shield("looking at a worker"):
        inspection = _inspector().look(0, 0).inspection
        if inspection and inspection.holders:
            inspection.of_worker = True
            supervision.write(inspection)
