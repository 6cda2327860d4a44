"""What an inspection needs to know of TensorFlow's objects."""

from types import FrameType
from typing import Any

from fitguard.frameworks.private_names import works
from fitguard.frameworks.tensorflow.events import TensorFlowEvents, tensor_shape, tensor_type
from fitguard.inspection.adapter import Adapter, Buffer, LocalsReader
from fitguard.inspection.events import Events, Followed
from fitguard.inspection.objects import is_a, loaded
from fitguard.journal.observations import Event, Location
from fitguard.source.user_code import is_user_file, printable

_MOST_STAGES = 20_000
_PLAIN_TYPES = ("float16", "float32", "float64", "uint8", "int8", "int16", "int32", "int64", "bool")
DATASET = "tensorflow.python.data.ops.dataset_ops", "DatasetV2"
_SCRIPT_OPS = "tensorflow.python.ops.script_ops"
ITERATOR = "tensorflow.python.data.ops.iterator_ops", "OwnedIterator"
_KINDS = (
    ("datasets", *DATASET),
    ("iterators", *ITERATOR),
    ("traced graphs", "tensorflow.python.framework.func_graph", "FuncGraph"),
    ("graphs", "tensorflow.python.framework.ops", "Graph"),
    ("variables", "tensorflow.python.ops.variables", "Variable"),
    ("tensors", "tensorflow.python.framework.ops", "EagerTensor"),
    ("collectives", "tensorflow.python.distribute.cross_device_utils", "CollectiveKeys"),
)


class TensorFlowObjects(Adapter):
    """The part of the adapter that the hooks feed on every run."""

    kinds = _KINDS

    def __init__(self, events: Events) -> None:
        self._events = events
        self.events = TensorFlowEvents(events)
        self.iterators = Followed()
        self.graphs = Followed()
        self.collective_keys = Followed()
        self.generator_states = Followed()
        self._unread = Followed()

    def shape_of(self, value: Any) -> tuple[int, ...] | None:
        return tensor_shape(value)

    def tensor_bytes(self, value: Any) -> int | None:
        if type(value) is tensor_type() and works("tensors"):
            # TensorFlow lets other threads run while it looks a shape up, and then remembers it.
            if value._tensor_shape is None:
                self._unread.add(value)
                return 0
            return int(value.shape.num_elements() * (value.dtype.size or 1))
        if is_a(value, loaded(*DATASET)) and works("datasets"):
            tensors = [tensor for stage in stages_of([value]) for tensor in vars(stage).get("_tensors", ())]
            return sum(self.tensor_bytes(tensor) or 0 for tensor in tensors)
        return None

    def buffer_of(self, value: Any) -> Buffer | None:
        if (
            type(value) is not tensor_type()
            or "CPU" not in value.backing_device
            or value.dtype.name not in _PLAIN_TYPES
        ):
            return None
        array = loaded("numpy", "asarray")(memoryview(value))  # The buffer protocol copies nothing.
        return Buffer(array.nbytes, array.ctypes.data, value)

    def read_sizes(self) -> bool:
        shapes = [tensor.shape for tensor in self._unread.alive()]
        self._unread = Followed()
        return bool(shapes)

    def opaque_types(self) -> tuple[type, ...]:
        return tuple(filter(None, [loaded(*DATASET), loaded(*ITERATOR)]))

    def unnamed_roots(self, frames: list[FrameType], read_locals: LocalsReader) -> list[Any]:
        """The generators that tf.data drives."""
        states = self.generator_states.alive() if works("generators") else []
        return [generator for state in states for generator in list(state._iterators.values())]

    def counts(self, reached: list[Any]) -> dict[str, int]:
        self._note_lasting_events()
        dataset_type = loaded(*DATASET) if works("datasets") else None
        return {
            "iterators": len(self.iterators.alive()),
            "datasets": len(stages_of([value for value in reached if is_a(value, dataset_type)])),
            "py_function tapes": len(loaded(_SCRIPT_OPS, "tape_cache")) if works("py_functions") else 0,
            "py_functions": len(loaded(_SCRIPT_OPS, "_py_funcs")._funcs) if works("py_functions") else 0,
            "graph operations": sum(graph.version for graph in self.graphs.alive()),
            "collectives": sum(map(_keys_issued, self.collective_keys.alive())) if works("collectives") else 0,
        }

    def _note_lasting_events(self) -> None:
        for graph in self.graphs.alive():
            if graph.version:
                self._events.add(Event(kind="newest operation", location=_line_of_newest_operation(graph)))
        self.events.note_open_tapes()

    def all_iterators(self, reached: list[Any]) -> list[Any]:
        iterator_type = loaded(*ITERATOR)
        return [value for value in reached if is_a(value, iterator_type)] + self.iterators.alive()


def _line_of_newest_operation(graph: Any) -> Location | None:
    for frame in reversed(list(graph.get_operations()[-1].traceback or ())):
        if is_user_file(frame.filename):
            return Location(file=printable(frame.filename), line=frame.lineno)
    return None


def stages_of(datasets: list[Any]) -> list[Any]:
    seen: dict[int, Any] = {}
    while datasets and len(seen) < _MOST_STAGES:
        stage = datasets.pop()
        if id(stage) not in seen and type(stage).__module__.startswith("tensorflow."):
            seen[id(stage)] = stage
            datasets += stage._inputs()
    return list(seen.values())


def _keys_issued(keys: Any) -> int:
    """Counts the collectives that have run: each takes the next key of its group."""
    return sum(max(group.values(), default=0) for group in list(keys._instance_key_table.values()))
