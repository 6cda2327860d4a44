"""Works out the bytes that a collection's items alone keep alive.

An object counts by the share of its references that come from the items. So one that two lists hold counts half for
each, and one that the whole program uses counts for next to nothing.
"""

import gc
import sys
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from fitguard.inspection import objects
from fitguard.inspection.adapter import TENSOR_OVERHEAD, Adapters, Buffer
from fitguard.inspection.kinds import Kinds
from fitguard.inspection.objects import is_a
from fitguard.journal.observations import GRAPHS, NATIVE_KINDS
from fitguard.journal.records import BYTES_PER_BLOCK

_NEVER_OWNED = (type, ModuleType, BuiltinFunctionType, CodeType)
_MOST_OBJECTS = 3000
_MOST_OBJECTS_SEARCHED = 300
_MOST_SKIPPED = 2000
# Of a longer collection, so many items stand for all.
_SAMPLED_ITEMS = 48
# These are not opened: their Python objects are many, and say little of their size.
_CLOSED_KINDS = ("models", "figures", "datasets", "log handlers", GRAPHS)
# What these lead to is named after them, since they pin it without showing it.
_PINNING_KINDS = ("histories", "closures", "exceptions", "views")
_VIEW_RATIO = 4
_LARGEST_SMALL_OBJECT = 512
_SLOT_BYTES = 8
_DICT_ENTRY_BYTES = 48


class ItemSize(NamedTuple):
    """The bytes that one item alone keeps alive."""

    size: float
    # By what it is made of: "arrays", "tensors", "models" and so on.
    kinds: Mapping[str, float]
    # By the key, attribute or position in the item that leads to the bytes.
    fields: Mapping[str, float]


class _Met(NamedTuple):
    parent: int
    # How many of its like it stands for.
    scale: float
    label: str
    field: str
    size: int


class RetainedSizes:
    def __init__(self, adapters: Adapters, ours: Mapping[int, int], lasting: Container[int]) -> None:
        """`ours` counts the inspection's own references, by id. The script's variables keep `lasting` alive anyway."""
        self._adapters = adapters
        self._kinds = Kinds(adapters)
        self._ours = ours
        self._lasting = lasting

    def item_of(self, holder: Any, gain: int, sample: int) -> ItemSize:
        """The mean size of the items that a collection has gained. The newest may be in use, and so seem small."""
        graph = _Graph(self._adapters, self._kinds, self._lasting, id(holder))
        count = graph.add_items(holder, min(gain, sample), min(max(0, gain - sample) // 2, _MOST_SKIPPED))
        item = graph.item_size(max(1, count), self._ours)
        has_keys = is_a(holder, (dict, set, objects.LRU_CACHE))
        return item._replace(size=item.size + (_DICT_ENTRY_BYTES + BYTES_PER_BLOCK if has_keys else _SLOT_BYTES))

    def is_view_of_lasting(self, value: Any) -> bool:
        """Such a view takes no memory, however large it gets."""
        array = objects.array_type()
        return is_a(value, array) and id(array.base.__get__(value)) in self._lasting

    def whole(self, value: Any) -> int:
        """All that a table or another object of a library's holds."""
        graph = _Graph(self._adapters, self._kinds, (), 0)
        graph.add_root(value)
        return round(graph.item_size(1, self._ours).size)


class _Graph:
    """The objects that some items reach, each with the references that it gets from among them."""

    def __init__(self, adapters: Adapters, kinds: Kinds, lasting: Container[int], holder: int) -> None:
        self._adapters = adapters
        self._kinds = kinds
        self._lasting = lasting
        self._holder = holder
        self._values: dict[int, Any] = {0: object()}
        self._met: dict[int, _Met] = {}
        self._order: list[int] = []
        self._references: Counter[int] = Counter()
        # By the tensor's id: the key and the bytes of its storage.
        self._storages: dict[int, tuple[int, int]] = {}

    def add_items(self, holder: Any, sample: int, skipped: int) -> int:
        items = objects.newest(holder, skipped + max(2, sample) + 1)[-max(2, sample) - 1 :]
        if len(items) > 2:
            del items[0]  # A variable of the loop still refers to it.
        for item in items:
            self._meet(item, 0, 1, "", "")
        return len(items)

    def add_root(self, value: Any) -> None:
        self._meet(value, 0, 1, "", "")
        self._references[id(value)] = sys.maxsize

    def largest_buffer(self, item: Any) -> Buffer | None:
        self.add_root(item)
        for key in self._order:
            if len(self._order) < _MOST_OBJECTS_SEARCHED:
                self._open(key)
        # By size first, since asking for an address takes longer.
        largest = max(self._order, key=lambda key: self._met[key].size, default=None)
        return None if largest is None else _buffer_of(self._values[largest], self._adapters)

    def item_size(self, items: int, ours: Mapping[int, int]) -> ItemSize:
        for key in self._order:  # It grows as it is read.
            if len(self._order) < _MOST_OBJECTS:
                self._open(key)
        self._size_by_storage(items)
        unreferenced = sys.getrefcount(self._values[0])
        shares = {0: 1 / items}
        kinds: defaultdict[str, float] = defaultdict(float)
        fields: defaultdict[str, float] = defaultdict(float)
        closed: dict[str, list[str]] = {}
        for key, met in self._met.items():
            references = sys.getrefcount(self._values[key]) - unreferenced - ours.get(key, 0)
            shares[key] = shares[met.parent] * met.scale * min(1, self._references[key] / max(1, references))
            kind = self._kinds.of(self._values[key])
            if kind in _CLOSED_KINDS:
                closed.setdefault(met.label if met.label == "histories" else kind, []).append(met.field)
            label = met.label or (kind if kind != "closures" else None) or "objects"
            kinds[label if label not in NATIVE_KINDS else "objects"] += shares[key] * met.size
            fields[met.field] += shares[key] * met.size
        size = sum(kinds.values())
        for kind, found_in in closed.items():
            if len(found_in) > items / 2:  # One that all the items share does not pile up.
                kinds[kind] += 10 * (size + 1)
                fields[found_in[0]] += 10 * (size + 1)
        return ItemSize(size, kinds, fields)

    def _size_by_storage(self, items: int) -> None:
        """Gives each tensor its share of the storage that it pins. One that most items share is not theirs."""
        users = Counter(storage for storage, _ in self._storages.values())
        for key, (storage, size) in self._storages.items():
            met = self._met[key]
            own = self._adapters.tensor_bytes(self._values[key]) or 0
            pinned = size // users[storage] if users[storage] <= max(1, items / 2) else 0
            label = met.label or ("views" if pinned > _VIEW_RATIO * own else "")
            self._met[key] = met._replace(size=met.size - own + pinned, label=label)

    def _open(self, key: int) -> None:
        met = self._met[key]
        value = self._values[key]
        kind = self._kinds.of(value)
        if kind in _CLOSED_KINDS:
            return
        label = met.label or (kind if kind in _PINNING_KINDS else "views" if _is_narrow_view(value) else "")
        fields = _fields_of(value) if not met.parent else {}
        children, scale = self._children(value)
        for child in children:
            self._meet(child, key, scale, label, fields.get(id(child), met.field))

    def _children(self, value: Any) -> tuple[list[Any], float]:
        array = objects.array_type()
        if is_a(value, array):
            base = array.base.__get__(value)
            if base is None and array.dtype.__get__(value).kind == "O":
                sample = array.flat.__get__(value)[:_SAMPLED_ITEMS].tolist()
                return sample, array.size.__get__(value) / max(1, len(sample))
            return [base], 1
        if objects.payload(value, self._adapters) is not None:
            return [], 1
        if type(value) is FunctionType:
            return [value.__closure__, value.__defaults__], 1
        count = objects.length(value) or 0
        if count > _SAMPLED_ITEMS:
            keys = objects.newest_keys(value, _SAMPLED_ITEMS) if is_a(value, dict) else []
            return [*objects.newest(value, _SAMPLED_ITEMS), *keys], count / _SAMPLED_ITEMS
        return gc.get_referents(value), 1

    def _meet(self, value: Any, parent: int, scale: float, label: str, field: str) -> None:
        key = id(value)
        if value is None or key == self._holder or key in self._lasting or is_a(value, _NEVER_OWNED):
            return
        if type(value) is dict and "__builtins__" in value:
            return
        self._references[key] += 1
        if key not in self._met:
            self._values[key] = value
            self._met[key] = _Met(parent, scale, label, field, self._own_bytes(value))
            self._order.append(key)
            self._storages.update((key, found) for one in self._adapters if (found := one.storage_of(value)))

    def _own_bytes(self, value: Any) -> int:
        """Counts a small object as the samples do, which know only the number of blocks."""
        kind = objects.base_collection(value)
        if kind:
            table = kind.__sizeof__(value) - kind.__basicsize__
            return BYTES_PER_BLOCK + (table if table > _LARGEST_SMALL_OBJECT else BYTES_PER_BLOCK * (kind is not tuple))
        data = objects.payload(value, self._adapters) or 0
        if is_a(value, objects.array_type()):
            base = objects.array_type().base.__get__(value)
            is_view = base is not None and objects.payload(base, self._adapters) is not None
            return 2 * BYTES_PER_BLOCK + (0 if is_view else data)
        if self._adapters.tensor_bytes(value) is not None:
            return BYTES_PER_BLOCK + TENSOR_OVERHEAD + data
        return BYTES_PER_BLOCK + (data if data > _LARGEST_SMALL_OBJECT else 0)


def largest_buffer(item: Any, adapters: Adapters) -> Buffer | None:
    """The largest block of data that an item leads to."""
    return _Graph(adapters, Kinds(adapters), (), 0).largest_buffer(item)


def _buffer_of(value: Any, adapters: Adapters) -> Buffer | None:
    if type(value) in (bytes, str):
        return Buffer(len(value), id(value), value)
    if type(value) is objects.array_type():
        is_plain = value.flags.forc and not value.dtype.hasobject
        return Buffer(value.nbytes, value.__array_interface__["data"][0], value) if is_plain else None
    return next(filter(None, (adapter.buffer_of(value) for adapter in adapters)), None)


def _is_narrow_view(value: Any) -> bool:
    array = objects.array_type()
    base = array.base.__get__(value) if is_a(value, array) else None
    return is_a(base, array) and array.nbytes.__get__(base) > _VIEW_RATIO * array.nbytes.__get__(value)


def _fields_of(item: Any) -> dict[int, str]:
    return {id(value): str(name) for name, value in _named_parts(item)}


def _named_parts(item: Any) -> Iterator[tuple[str | int, Any]]:
    if (objects.length(item) or 0) > _SAMPLED_ITEMS:
        return
    if is_a(item, dict):
        yield from ((key, value) for key, value in list(dict.items(item)) if type(key) is str)
    elif is_a(item, tuple):
        yield from zip(vars(type(item)).get("_fields") or range(_SAMPLED_ITEMS), tuple.__iter__(item), strict=False)
    else:
        yield from objects.attributes(item)
