"""The Kubeflow Pipelines steps. Imported lazily, since a running step has only a part of kfp."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fitguard.kubeflow.components import gate, train
    from fitguard.kubeflow.wiring import add_training

__all__ = ["add_training", "gate", "train"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'fitguard.kubeflow' has no attribute {name!r}")
    return getattr(import_module("fitguard.kubeflow." + ("wiring" if name == "add_training" else "components")), name)
