"""Tools that a script calls itself. None of them is ever applied unasked."""

import os
import warnings
from collections.abc import Callable
from importlib import import_module
from typing import Any

from fitguard.boot.current import recorder
from fitguard.errors import UsageError
from fitguard.frameworks.environment import chosen_for_keras
from fitguard.frameworks.keras.objects import keras_backend
from fitguard.frameworks.patching import wrap_method
from fitguard.frameworks.tensorflow import tuning
from fitguard.probes import heap, process
from fitguard.probes.host import memory_limit

_POLICIES = {"float16": "mixed_float16", "bfloat16": "mixed_bfloat16"}


def optimize(
    *, gpu_memory_growth: bool = False, mixed_precision: bool | str = False, xla: bool = False
) -> dict[str, Any]:
    """Applies what is asked, and returns what it applied. Call it before building a model. The last two change numbers.

    Args:
        gpu_memory_growth: Take GPU memory as it is needed. For TensorFlow with a GPU, before it has started.
        mixed_precision: "float16" (the same as True) or "bfloat16".
        xla: Make `jit_compile=True` the default of `Model.compile`, and let TensorFlow cluster other graphs.
    """
    precision = "float16" if mixed_precision is True else str(mixed_precision).strip().lower().removeprefix("mixed_")
    if mixed_precision and precision not in _POLICIES:
        raise UsageError(f'mixed_precision: {mixed_precision!r} is not a precision. Choose "float16" or "bfloat16".')
    applied = _tune(gpu_memory_growth, _POLICIES.get(precision), xla)
    recorder.reporter.note_workload(**{f"tuning.{name}": value for name, value in applied.items()})
    return applied


def memory_usage() -> dict[str, Any]:
    """This process's memory now, in bytes. What cannot be measured is None."""
    native = heap.read()
    status = process.status(os.getpid())
    devices = recorder.adapters.device_memory()
    cpu = devices.pop("cpu:0", None)
    return {
        "heap": native.in_use if native else None,
        "tensors": cpu.current if cpu else None,
        "rss": status.rss if status else None,
        "anonymous": process.unreclaimable(os.getpid()),
        "limit": memory_limit(),
        "gpus": {name: device._asdict() for name, device in devices.items() if device},
    }


def clear() -> int:
    """Clears the Keras session, collects garbage and trims the heap. Returns the bytes freed.

    Call it between models, never inside a fit. Unlike `clear_session`, it keeps the dtype policy.
    """
    return recorder.cleaner.clear()


def _tune(gpu_memory_growth: bool, policy: str | None, xla: bool) -> dict[str, Any]:
    applied: dict[str, Any] = {}
    is_tensorflow = (keras_backend() or chosen_for_keras()) == "tensorflow"
    if is_tensorflow:
        applied = tuning.tune(gpu_memory_growth, policy, xla)
    elif gpu_memory_growth:
        warnings.warn("GPU memory growth is a setting of TensorFlow's, so it was not turned on.", stacklevel=3)
    if not (policy or xla):
        return applied
    keras = tuning.keras_of_tensorflow() if is_tensorflow else import_module("keras")
    if policy:
        keras.mixed_precision.set_global_policy(policy)
        applied["mixed_precision"] = policy
    if xla:
        # Where it is defined: Keras loads a model uncompiled if its class seems to have a `compile` of its own.
        wrap_method(next(base for base in keras.Model.__mro__ if "compile" in vars(base)), "compile", _compile_with_xla)
        applied["xla"] = True
    return applied


def _compile_with_xla(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return original(*args, **({} if kwargs.get("run_eagerly") else {"jit_compile": True}) | kwargs)
