"""Gives ticks by the clock, for as long as nothing else in the process does."""

import sys
import threading
import time
from collections.abc import Callable

from fitguard.recorder.ticker import Ticker
from fitguard.source.user_code import is_user_file
from fitguard.threads import start_hidden_thread

_SHORTEST_SECONDS = 0.1
# Ticks lie this share of their phase apart, so that their number grows only with its logarithm.
_SHARE_BETWEEN_TICKS = 0.05
_LONGEST_SLEEP_SECONDS = 1.0
# A phase begins once the script's own ticks have stayed away this long, and twice as long as ever between them.
_LEAST_SILENCE_SECONDS = 0.4


class Clock:
    def __init__(self, new_phase: Callable[[], Ticker], ticks_so_far: Callable[[], int | None]) -> None:
        """`ticks_so_far` counts those of all other phases. It gives None while a fit or the like is running."""
        self._new_phase = new_phase
        self._ticks_so_far = ticks_so_far
        self._ticking = threading.Lock()
        self._is_running = False

    def start(self) -> None:
        if not self._is_running:
            self._is_running = True
            start_hidden_thread(self._run)

    def stop(self) -> None:
        """Returns once a tick that has begun is over."""
        self._is_running = False
        with self._ticking:
            pass

    def _run(self) -> None:
        silence = 0.0
        while self._is_running:
            ticks = self._ticks_so_far()
            began = time.monotonic()
            time.sleep(max(silence, _SHORTEST_SECONDS))
            if ticks is not None and ticks == self._ticks_so_far():
                self._tick_until_others_do(ticks)
                silence = 2 * (time.monotonic() - began) if ticks else 0
            silence = max(silence, _LEAST_SILENCE_SECONDS)

    def _tick_until_others_do(self, ticks: int) -> None:
        ticker = None
        began = due = time.monotonic()
        while self._is_running and ticks == self._ticks_so_far():
            now = time.monotonic()
            if now >= due and _may_tick():
                with self._ticking:
                    ticker = ticker or self._new_phase()
                    ticker.tick_by_clock(now - began)
                due = now + _SHARE_BETWEEN_TICKS * (now - began)
            time.sleep(min(_LONGEST_SLEEP_SECONDS, max(_SHORTEST_SECONDS, due - time.monotonic())))


def _may_tick() -> bool:
    """Not while a library is being imported, which is no growth. Never beside Tk, whose objects mind other threads."""
    frame = sys._current_frames().get(threading.main_thread().ident or 0)
    is_importing = False
    while frame is not None and not is_importing and not is_user_file(frame.f_code.co_filename):
        is_importing = frame.f_code.co_filename.startswith("<frozen importlib")
        frame = frame.f_back
    return not is_importing and "_tkinter" not in sys.modules
