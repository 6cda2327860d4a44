"""Samples by the clock in a process that only serves others, and so has no steps or epochs."""

import _thread
import time
from collections.abc import Callable
from functools import cache
from typing import Any

from fitguard.training import supervision
from fitguard.training.patching import wrap_method
from fitguard.training.watch import supervised_watch

_SECONDS = 2


def install(tf: Any) -> None:
    def join(original: Callable[..., None], server: Any) -> None:
        with supervision.Shield("starting to watch", loses_sample=True):
            _start()
        original(server)

    wrap_method(tf.distribute.Server, "join", join)
    task = supervision.assignment()
    if task and task.role in ("ps", "evaluator") and supervision.is_script_itself():
        _start()


@cache
def _start() -> None:
    _thread.start_new_thread(_sample, ())  # Unseen by `threading`, like the one that polls for peaks.


def _sample() -> None:
    watch, started = supervised_watch(), time.monotonic()
    if watch is None or watch.steps:
        return
    watch.by_time = True
    while True:
        time.sleep(_SECONDS)
        watch.step(_SECONDS, count=round(time.monotonic() - started) - watch.steps)
