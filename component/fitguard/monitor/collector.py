"""Runs the garbage collector in a time that does not grow with the number of live objects."""

import atexit
import gc
import sys
import time
from typing import Any

# A collection visits about this many objects in `_LONGEST_SECONDS`.
_MOST_BLOCKS = 2_000_000
_LONGEST_SECONDS = 0.15
_OLDEST = 2
# Python collects everything by itself once its long-lived objects have grown by a quarter.
_GROWTH_BEFORE_A_COLLECTION = 1.25


class Collector:
    """Keeps its own collections short by freezing what is alive. Python's collections at exit still see it all."""

    def __init__(self) -> None:
        self._frozen_blocks = 0
        self._is_slow = False
        self._is_collecting = False

    def freeze(self, blocks: int | None = None) -> None:
        gc.freeze()
        self._frozen_blocks = blocks or sys.getallocatedblocks()
        self._is_slow = False
        # Else a file in a frozen cycle would never be flushed, nor a temporary one removed.
        atexit.unregister(gc.unfreeze)
        atexit.register(gc.unfreeze)
        if self._thaw_for_script not in gc.callbacks:
            gc.callbacks.append(self._thaw_for_script)

    def prepare(self, blocks: int) -> None:
        """Freezes the script's own objects too, if they are too many to visit in a pause."""
        if self._frozen_blocks and (self._is_slow or blocks - self._frozen_blocks > _MOST_BLOCKS):
            self.freeze(blocks)

    def collect(self, generation: int = _OLDEST) -> int:
        """Collects, and returns the number of objects that it found unreachable."""
        started = time.thread_time()
        self._is_collecting = True
        try:
            return gc.collect(generation)
        finally:
            self._is_collecting = False
            self._is_slow |= time.thread_time() - started > _LONGEST_SECONDS

    def _thaw_for_script(self, phase: str, details: dict[str, Any]) -> None:
        """Unfreezes for each full collection that plain Python would make, so that it frees as much."""
        if phase != "start" or details["generation"] != _OLDEST or self._is_collecting:
            return
        is_automatic = gc.isenabled() and gc.get_count()[0] > gc.get_threshold()[0]
        if not is_automatic or sys.getallocatedblocks() > _GROWTH_BEFORE_A_COLLECTION * self._frozen_blocks:
            gc.unfreeze()
            self._is_slow = True
