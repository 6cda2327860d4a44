"""Reads from the error that ends a script what ran out, how much was asked for, and where."""

import math
import re
import sys
import traceback
from collections.abc import Iterator

from fitguard.inspection.adapter import Adapters
from fitguard.journal.enums import Resource
from fitguard.journal.records import Exhausted
from fitguard.source.stacks import stack_of
from fitguard.source.user_code import SHOWN_AS

# TensorFlow's and JAX's error also stands for a full disk, a quota, or too many open files.
_OF_MEMORY = re.compile(r"\bOOM\b|out of memory|allocate memory", re.IGNORECASE)
_DEVICE = re.compile(r"(?:device:|\b)([CG]PU)[: ](\d+)")
# The libraries give the size only in their messages.
_SIZE = re.compile(r"allocat(?:e|ing) (?:memory: you tried to allocate )?(\d+(?:\.\d+)?)\.? ?(bytes|[KMGTPE]iB)")
_TENSOR = re.compile(r"tensor with shape ?\[([\d,]*)\] and type ([a-z]+)(\d*)")
_BITS_OF_TYPES = {"half": 16, "float": 32, "double": 64, "bool": 8}
_UNITS = ("bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")
_MOST_CAUSES = 20


def exhaustion(adapters: Adapters, process_name: str) -> Exhausted | None:
    """None unless the script is ending with an error for a lack of memory."""
    for error in _uncaught_errors():
        of_libraries = (adapter.exhausted_resource(error) for adapter in adapters.imported())
        resource = Resource.MEMORY if isinstance(error, MemoryError) else next(filter(None, of_libraries), None)
        if resource:
            outermost_first = traceback.walk_tb(error.__traceback__)
            frames = [(frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in outermost_first]
            stack, source = stack_of(frames[::-1], SHOWN_AS)
            device = adapters.device_memory().get(resource)
            return Exhausted(
                resource=resource,
                process=process_name,
                is_memory_error=isinstance(error, MemoryError),
                asked=asked_bytes(str(error)),
                in_use=device.current if device else None,
                stack=stack,
                source=source,
            )
    return None


def asked_bytes(message: str) -> int | None:
    size = _SIZE.search(message)
    if size:
        return round(float(size[1]) * (1 << 10 * _UNITS.index(size[2])))
    tensor = _TENSOR.search(message)
    bits = tensor and (int(tensor[3]) if tensor[3] else _BITS_OF_TYPES.get(tensor[2]))
    return math.prod(map(int, filter(None, tensor[1].split(",")))) * bits // 8 if tensor and bits else None


def exhausted_resource(message: str, has_gpu: bool) -> str | None:
    if not _OF_MEMORY.search(message):
        return None
    named = _DEVICE.search(message)  # XLA's message names none.
    kind, index = named.groups() if named else ("GPU" if has_gpu else "CPU", "0")
    return f"gpu:{index}" if kind == "GPU" else Resource.MEMORY


def _uncaught_errors() -> Iterator[BaseException]:
    """The error that ends the script, and its causes. Python keeps it for exit handlers, so no hook is needed."""
    error = getattr(sys, "last_value", None)
    for _ in range(_MOST_CAUSES):
        if error is None:
            return
        yield error
        error = error.__cause__
