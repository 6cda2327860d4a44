"""Reads objects through their built-in types only, so that no property, `__len__` or `__repr__` of the user's runs."""

import collections
import ctypes
import functools
import gc
import io
import math
import mmap
import sys
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any

from fitguard.inspection.adapter import Adapters

LRU_CACHE: Any = type(functools.lru_cache(lambda: None))
FOREIGN_FUNCTION: Any = ctypes.CFUNCTYPE(None).__base__
_COLLECTIONS: tuple[Any, ...] = (list, collections.deque, dict, set, tuple)
_BUFFERS: tuple[Any, ...] = (bytes, bytearray, str)
# The sizes at which a list may be a ring that was laid out in advance, and is quick enough to look through.
_RING_SLOTS = range(64, 2_000_001)


def is_a(value: object, kind: Any) -> bool:
    """Unlike isinstance, never asks the object for its `__class__`."""
    return kind is not None and issubclass(type(value), kind)


def loaded(module: str, name: str) -> Any:
    """A library's class, if the script has imported it."""
    return getattr(sys.modules.get(module), name, None)


def array_type() -> Any:
    return loaded("numpy", "ndarray")


def array_shape(value: Any) -> tuple[int, ...] | None:
    array = array_type()
    return tuple(array.shape.__get__(value)) if is_a(value, array) else None


def first_kind(cls: type, kinds: Iterable[tuple[str, str, str]]) -> str | None:
    """The first word among rows of a word, a module and a class whose class `cls` derives from."""
    for word, module, name in kinds:
        wanted = loaded(module, name)
        if any(base is wanted for base in cls.__mro__):
            return word
    return None


def base_collection(value: object) -> Any:
    return _base_among(type(value), _COLLECTIONS)


def _base_among(cls: type, kinds: tuple[Any, ...]) -> Any:
    """A walk asks this several times of every object, so it is spelled for speed."""
    if issubclass(cls, kinds):
        for kind in kinds:
            if issubclass(cls, kind):
                return kind
    return None


def length(value: Any) -> int | None:
    """The number of items in a collection or cache."""
    if type(value) is LRU_CACHE:
        return int(LRU_CACHE.cache_info(value).currsize)
    filled = _filled_slots(value)
    if filled is not None:
        return len(filled)
    kind = base_collection(value)
    return int(kind.__len__(value)) if kind else None


def slots(value: Any) -> int | None:
    """The size of a list or array of objects that was laid out in advance, and has blanks at its end."""
    array = array_type()
    if is_a(value, list):
        size = list.__len__(value)
        return size if size in _RING_SLOTS and list.__getitem__(value, -1) is None else None
    if type(value) is array and value.dtype.kind == "O" and value.ndim == 1 and 0 < value.size < _RING_SLOTS.stop:
        return int(value.size) if value[-1] is None or (type(value[-1]) is int and not value[-1]) else None
    return None


def _filled_slots(value: Any) -> list[Any] | None:
    if slots(value) is None:
        return None
    items = list.copy(value) if is_a(value, list) else value.tolist()
    blank = items[-1]
    return [item for item in items if item is not blank]


def newest(value: Any, count: int) -> list[Any]:
    """The last items of a collection or cache, the newest first. Those of a mapping are its values.

    A bounded `lru_cache` knows only the order of use, and gives those first that were used longest ago.
    """
    if type(value) is LRU_CACHE:
        held = [part for part in gc.get_referents(value) if not is_a(part, type)]
        if LRU_CACHE.cache_info(value).maxsize is None:
            return newest(max((part for part in held if type(part) is dict), key=len), count)
        # Keys and results alternate. Those that were used last may still be in a batch.
        return held[1 : 2 * (length(value) or 0) : 2][:count]
    filled = _filled_slots(value)
    if filled is not None:
        return filled[::-1][:count]
    kind = base_collection(value)
    with suppress(RuntimeError):  # Another thread changed it meanwhile.
        if kind is dict:
            return list(islice(reversed(dict.values(value)), count))
        if kind is tuple:
            return list(tuple.__getitem__(value, slice(-1, -1 - count, -1)))
        return list(islice(set.__iter__(value) if kind is set else kind.__reversed__(value), count))
    return []


def newest_keys(value: Any, count: int) -> list[Any]:
    with suppress(RuntimeError):
        return list(islice(reversed(dict.keys(value)), count))
    return []


def attributes(value: object) -> list[tuple[str, Any]]:
    """What an instance stores in its `__dict__` and its slots."""
    found: list[tuple[str, Any]] = []
    for name, descriptor in _storage(type(value)):
        with suppress(AttributeError, TypeError):
            stored = descriptor.__get__(value)
            if name != "__dict__":
                found.append((name, stored))
            elif type(stored) is dict:
                found += [item for item in list(stored.items()) if type(item[0]) is str]
    return found


def _storage(kind: type) -> list[tuple[str, Any]]:
    found: dict[str, Any] = {}
    for base in kind.__mro__:
        namespace = vars(base)
        for name in list(namespace) if "__slots__" in namespace else ["__dict__"]:
            descriptor = namespace.get(name)
            # Those of extension types, such as proxies, could forward the question to anyone.
            plain = name == "__dict__" and type(descriptor) is GetSetDescriptorType and "__wrapped__" not in namespace
            if plain or type(descriptor) is MemberDescriptorType:
                found.setdefault(name, descriptor)
    return list(found.items())


def payload(value: Any, adapters: Adapters) -> int | None:
    """The bytes of data in an array, tensor, string, image, or file or mapping in memory. None for anything else."""
    array = array_type()
    if is_a(value, array):
        return int(array.nbytes.__get__(value))
    tensor_bytes = adapters.tensor_bytes(value)
    if tensor_bytes is not None:
        return tensor_bytes
    if is_a(value, mmap.mmap):
        with suppress(ValueError):
            return mmap.mmap.__len__(value)
        return 0
    if is_a(value, io.BytesIO):
        return io.BytesIO.__sizeof__(value)
    if type(value).__name__ == "ImagingCore":  # Pillow gives each pixel of a colour image four bytes.
        return int(value.size[0] * value.size[1] * (1 if value.mode in ("1", "L", "P") else 4))
    kind = _base_among(type(value), _BUFFERS)
    return int(kind.__len__(value)) if kind else None


def parameter_count(variables: Iterable[Any]) -> int:
    return sum(math.prod(size or 0 for size in variable.shape) for variable in variables)
