"""Keeps the script's other threads from running while an inspection refers to their objects."""

import _thread
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from fitguard.threads import start_hidden_thread

# Longer than a walk. A thread that only computes in Python makes the walk wait this long for its turn.
_LONGEST_SECONDS = 0.5
# Of two pauses at once, the second would restore what the first had set, and leave the collector off for good.
_pausing = _thread.RLock()
# A child that was forked in the midst of a pause would have no collector.
os.register_at_fork(
    before=_pausing.acquire,
    after_in_parent=_pausing.release,
    after_in_child=_pausing._at_fork_reinit,  # type: ignore[attr-defined]
)


@contextmanager
def other_threads_paused() -> Iterator[None]:
    """Holds the interpreter's lock through a block that never yields it. `ndarray.resize` fails beside a reference."""
    with _pausing:
        interval = sys.getswitchinterval()
        sys.setswitchinterval(_LONGEST_SECONDS)
        # A collection would run the script's finalizers in our midst, and copy the pages that a fork shares.
        collects = gc.isenabled()
        gc.disable()
        try:
            _switch_threads()
            yield
        finally:
            sys.setswitchinterval(interval)
            if collects:
                gc.enable()


def _switch_threads() -> None:
    """A thread that is waiting already would take the lock after the old interval, unless it has changed hands."""
    switched = _thread.allocate_lock()
    switched.acquire()
    start_hidden_thread(switched.release)
    switched.acquire()
