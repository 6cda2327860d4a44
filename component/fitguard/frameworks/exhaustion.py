"""Tells from a framework's error which device has no memory left."""

import re
import sys
from collections.abc import Iterator

from fitguard.journal.enums import Resource

# TensorFlow's and JAX's error also stands for a full disk, a quota, or too many open files.
_OF_MEMORY = re.compile(r"\bOOM\b|out of memory|allocate memory", re.IGNORECASE)
_DEVICE = re.compile(r"(?:device:|\b)([CG]PU)[: ](\d+)")
_MOST_CAUSES = 20


def uncaught_errors() -> Iterator[BaseException]:
    """The error that ends the script, and its causes. Python keeps it for exit handlers, so no hook is needed."""
    error = getattr(sys, "last_value", None)
    for _ in range(_MOST_CAUSES):
        if error is None:
            return
        yield error
        error = error.__cause__


def exhausted_resource(message: str, has_gpu: bool) -> str | None:
    if not _OF_MEMORY.search(message):
        return None
    named = _DEVICE.search(message)  # XLA's message names none.
    kind, index = named.groups() if named else ("GPU" if has_gpu else "CPU", "0")
    return f"gpu:{index}" if kind == "GPU" else Resource.MEMORY
