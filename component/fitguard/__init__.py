"""Finds memory leaks in training. Importing this package loads neither a framework nor MLflow."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fitguard.errors import FitguardError, LeakError
from fitguard.imports import own_imports

if TYPE_CHECKING:
    from fitguard.api.callbacks import MemoryCleanup, MemoryMonitor
    from fitguard.api.checkpoints import Checkpoints
    from fitguard.api.loops import epoch, epochs
    from fitguard.api.profiling import profile
    from fitguard.api.tuning import clear, memory_usage, optimize

__all__ = [
    "Checkpoints",
    "FitguardError",
    "LeakError",
    "MemoryCleanup",
    "MemoryMonitor",
    "clear",
    "epoch",
    "epochs",
    "memory_usage",
    "optimize",
    "profile",
]

_HOMES = {
    "Checkpoints": "api.checkpoints",
    "MemoryCleanup": "api.callbacks",
    "MemoryMonitor": "api.callbacks",
    "epoch": "api.loops",
    "epochs": "api.loops",
    "profile": "api.profiling",
    "clear": "api.tuning",
    "memory_usage": "api.tuning",
    "optimize": "api.tuning",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fitguard' has no attribute {name!r}")
    with own_imports():
        module = import_module(f"fitguard.{_HOMES[name]}")
    globals()[name] = getattr(module, name)
    return globals()[name]
