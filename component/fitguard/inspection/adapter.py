"""All that fitguard asks of a library. Each package of `frameworks/` answers for one."""

import sys
from collections.abc import Callable, Iterable, Iterator
from enum import Enum, auto
from types import FrameType
from typing import Any, NamedTuple

from fitguard.inspection.events import Events
from fitguard.journal.records import Sample
from fitguard.libraries import ADAPTERS, is_imported
from fitguard.probes.software import named_variables

# A tensor's handle, shape and buffer header, on the C heap. The frameworks differ little in that.
TENSOR_OVERHEAD = 400

LocalsReader = Callable[[FrameType], dict[str, Any]]


class DeviceMemory(NamedTuple):
    current: int
    peak: int


class LogicalGpu(NamedTuple):
    cuda_index: int
    # Where the script has set one.
    limit: int | None


class Buffer(NamedTuple):
    """A block of the host's memory, and the object that it is freed with."""

    size: int
    address: int
    owner: Any


class When(Enum):
    # Always, and training would go unseen without it: if it is lost, no run is clean.
    TRAINING = auto()
    ALWAYS = auto()
    CHECKPOINTS = auto()


class Patch(NamedTuple):
    # What is blind without it.
    probe: str
    # As "module:Class.method".
    target: str
    # It gets the original, and then the call's arguments.
    hook: Callable[..., Any]
    when: When = When.ALWAYS


class Buffers:
    """The buffers inside the input pipelines of one phase. They fill up to a cap, so their growth is no leak."""

    def begin_reading(self, dataset: Any, steps: int) -> None:
        """Notes that the phase starts on `dataset`."""

    def end_reading(self, dataset: Any, steps: int, *, exhausted: bool) -> None:
        pass

    def follow(self, reached: list[Any]) -> None:
        """Follows the iterators among what an inspection has reached."""

    def fill(self, sample: Sample) -> None:
        """Notes what each holds, and its cap."""


class Adapter:
    """One library. Only `start` may import it or start a device, and each answer is empty unless it has a better."""

    # How the environment report calls a framework.
    title = ""
    # Whether its own hooks see each step of Keras' `predict` and `train_on_batch`.
    sees_steps = False
    # The word for each kind of object, and a module and class that stand for it. A kind comes before its base classes.
    kinds: tuple[tuple[str, str, str], ...] = ()

    # The dicts in which its objects keep some of their attributes.
    attribute_tables: tuple[str, ...] = ()

    def patches(self, library: str) -> Iterable[Patch]:
        """The methods through which the recorder hears of ticks and events."""
        return ()

    def listen(self) -> None:
        """Registers with the library, where it offers that in place of a patch."""

    def start(self) -> None:
        """Imports the framework and starts its devices, as a script would."""

    def may_have_started(self) -> bool:
        """Whether it may have built a model, or that cannot be told."""
        return False

    def devices(self) -> dict[str, DeviceMemory | None]:
        """The devices in use, by names such as "gpu:0". None stands for one that cannot be read."""
        return {}

    def gpus(self) -> dict[str, LogicalGpu]:
        return {}

    def facts(self) -> dict[str, Any]:
        """Its part of the environment report, as far as that can be read without starting anything."""
        return {}

    def exhausted_resource(self, error: BaseException) -> str | None:
        """What has run out, if the error is the library's for a lack of memory."""
        return None

    def new_buffers(self) -> Buffers | None:
        return None

    def clear_models(self) -> None:
        """Drops what it keeps of earlier models."""

    def random_state(self) -> list[Any]:
        """The global generators that Keras' layers draw from, as arrays."""
        return []

    def set_random_state(self, arrays: list[Any]) -> None:
        """Takes what `random_state` gave, or nothing."""

    def is_tracing(self) -> bool:
        """Whether the running code is being compiled, and so works on no real data."""
        return False

    def shape_of(self, value: Any) -> tuple[int, ...] | None:
        """That of one of its tensors. None for anything else."""
        return None

    def tensor_bytes(self, value: Any) -> int | None:
        """The bytes of a tensor's data, or of the tensors that a data set was made from. None for anything else.

        It lets no other thread run. A size that cannot be had so counts as 0 until `read_sizes`.
        """
        return None

    def buffer_of(self, value: Any) -> Buffer | None:
        """Where a tensor's data lies, if that is in the host's memory."""
        return None

    def storage_of(self, value: Any) -> tuple[int, int] | None:
        """For a tensor that may be a view: a key for the storage that it pins, and that storage's bytes."""
        return None

    def own_heap_bytes(self) -> int:
        """What is in use in an allocator of its own."""
        return 0

    def read_sizes(self) -> bool:
        """Reads the sizes that `tensor_bytes` had to leave out, and returns whether there were any."""
        return False

    def holds_graph(self, value: Any) -> bool:
        """Whether it is a tensor that keeps the record of how it was computed."""
        return False

    def graph_bytes(self, value: Any) -> int:
        """A rough size of that record, which grows as the record does. Too slow to ask of every tensor."""
        return 0

    def opaque_types(self) -> tuple[type, ...]:
        """The classes that a walk reports and does not open."""
        return ()

    def unnamed_roots(self, frames: list[FrameType], read_locals: LocalsReader) -> list[Any]:
        """The user's objects that only the library refers to."""
        return []

    def outputs_so_far(self, frames: list[FrameType], read_locals: LocalsReader) -> list[tuple[Any, int | None]]:
        """What each running `predict` has collected for its caller, and how many batches that will be."""
        return []

    def counts(self, reached: list[Any]) -> dict[str, int]:
        """How many objects of each kind are alive. It notes the events that only an inspection can see, too."""
        return {}


class Adapters:
    """The adapters of the libraries that this process has imported. Each is made when it is first needed."""

    def __init__(self, make: Callable[[str], Adapter]) -> None:
        """`make` gets the name of a package of `frameworks/`."""
        self.events = Events()
        # The probes that cannot work, since a name that they rely on is gone.
        self.blind: list[str] = []
        self._make = make
        self._made: dict[str, Adapter] = {}
        self._all: tuple[Adapter, ...] = ()

    def __iter__(self) -> Iterator[Adapter]:
        return iter(self._all)

    def of(self, library: str) -> Adapter:
        package = ADAPTERS[library]
        if package not in self._made:
            self._made.setdefault(package, self._make(package))
            self._all = tuple(self._made.values())
        return self._made[package]

    def imported(self) -> list[Adapter]:
        """Those whose library's import has come to its end."""
        return list(dict.fromkeys(self.of(library) for library in ADAPTERS if is_imported(library)))

    def facts(self) -> dict[str, Any]:
        """Where frameworks say the same thing, the one under Keras is heard, or else the one with a GPU."""
        found = [(adapter, adapter.facts()) for adapter in self.imported()]
        backend = next((own["keras_backend"] for _, own in found if "keras_backend" in own), None)
        chosen = self._made.get(backend or "")
        facts = {"keras_backend": backend, "variables": named_variables(), "blind_probes": list(self.blind)}
        found.sort(key=lambda pair: (pair[0] is chosen, bool(pair[0].gpus()), bool(pair[1])), reverse=True)
        for adapter, own in reversed(found):
            facts |= own | ({"framework": adapter.title} if adapter.title else {})
        return facts

    def device_memory(self) -> dict[str, DeviceMemory | None]:
        """Two frameworks on one device add up."""
        total: dict[str, DeviceMemory | None] = {}
        for adapter in self.imported():
            for name, memory in adapter.devices().items():
                other = total.get(name, DeviceMemory(0, 0))
                total[name] = (
                    other and memory and DeviceMemory(other.current + memory.current, other.peak + memory.peak)
                )
        return total

    def shape_of(self, value: Any) -> tuple[int, ...] | None:
        for adapter in self._all:
            shape = adapter.shape_of(value)
            if shape is not None:
                return shape
        array = getattr(sys.modules.get("numpy"), "ndarray", ())
        return tuple(array.shape.__get__(value)) if issubclass(type(value), array) else None  # type: ignore[union-attr]

    def note_batch(self, batch: Any) -> None:
        """Notes the shape of a batch's first tensor."""
        while type(batch) in (tuple, list, dict) and batch:
            batch = next(iter(batch.values() if type(batch) is dict else batch))
        self.events.note_shape(self.shape_of(batch))

    def tensor_bytes(self, value: Any) -> int | None:
        for adapter in self._all:
            size = adapter.tensor_bytes(value)
            if size is not None:
                return size
        return None

    def opaque_types(self) -> tuple[type, ...]:
        return tuple(kind for adapter in self._all for kind in adapter.opaque_types())
