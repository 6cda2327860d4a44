"""Counts the live objects of the kinds that are known to pile up."""

import gc
from itertools import compress
from types import GeneratorType
from typing import Any

from fitguard.diagnosis.objects import loaded
from fitguard.diagnosis.user_code import is_user_file
from fitguard.findings import Location
from fitguard.observations import Event

# The name of each kind, and the modules and classes that stand for it. A kind comes before its base classes.
_KINDS = (
    ("histories", ("keras.callbacks", "tf_keras.callbacks"), "History"),
    ("callbacks", ("keras.callbacks", "tf_keras.callbacks"), "Callback"),
    ("models", ("keras", "tf_keras"), "Model"),
    ("figures", ("matplotlib.figure",), "Figure"),
    ("datasets", ("tensorflow.python.data.ops.dataset_ops",), "DatasetV2"),
    ("iterators", ("tensorflow.python.data.ops.iterator_ops",), "OwnedIterator"),
    ("traced graphs", ("tensorflow.python.framework.func_graph",), "FuncGraph"),
    ("graphs", ("tensorflow.python.framework.ops",), "Graph"),
    ("variables", ("tensorflow.python.ops.variables",), "Variable"),
    ("tensors", ("tensorflow.python.framework.ops",), "EagerTensor"),
    ("arrays", ("numpy",), "ndarray"),
    ("log handlers", ("logging",), "Handler"),
    ("mappings", ("mmap",), "mmap"),
    ("collectives", ("tensorflow.python.distribute.cross_device_utils",), "CollectiveKeys"),
)


def kind_of(cls: type) -> str | None:
    if cls is GeneratorType:
        return "generators"
    for name, modules, class_name in _KINDS:
        if any(
            (base := loaded(module, class_name)) and any(base is each for each in cls.__mro__) for module in modules
        ):
            return name
    return None


class Census:
    """Sees what the garbage collector tracks, so not arrays, nor what was frozen with the libraries."""

    def __init__(self) -> None:
        tracked = gc.get_objects()
        # By id and without a Python loop: there may be millions, and a metaclass may define its own hash.
        classes = dict(zip(map(id, map(type, tracked)), map(type, tracked), strict=True))
        kinds = {key: kind for key, cls in classes.items() if (kind := kind_of(cls))}
        self.members: dict[str, list[Any]] = {}
        for each in compress(tracked, map(kinds.__contains__, map(id, map(type, tracked)))):
            self.members.setdefault(kinds[id(type(each))], []).append(each)

    def counts(self) -> dict[str, int]:
        counts = {
            kind: len(members) for kind, members in self.members.items() if kind not in ("generators", "callbacks")
        }
        counts["graph operations"] = sum(graph.version for graph in self.members.get("graphs", ()))
        counts["collectives"] = sum(map(_keys_issued, self.members.get("collectives", ())))
        for kind in ("tensors", "variables"):
            counts[f"bytes of {kind}"] = sum(map(_data_bytes, self.members.get(kind, ())))
        return counts

    def newest_operations(self) -> list[Event]:
        """The user's line behind the last operation of each graph that is not a traced function's."""
        stacks = (graph.get_operations()[-1].traceback for graph in self.members.get("graphs", ()) if graph.version)
        frames = (
            next((each for each in reversed(list(stack or ())) if is_user_file(each.filename)), None)
            for stack in stacks
        )
        return [Event(kind="newest operation", location=Location(file=f.filename, line=f.lineno)) for f in frames if f]


def _keys_issued(keys: Any) -> int:
    """Each collective that runs takes the next key of its group."""
    return sum(max(group.values(), default=0) for group in keys._instance_key_table.values())


def _data_bytes(value: Any) -> int:
    if not type(value).__module__.startswith("tensorflow."):
        return 0
    return int((value.shape.num_elements() or 0) * (value.dtype.size or 0))
