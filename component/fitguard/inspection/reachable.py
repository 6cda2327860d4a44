"""Walks from the roots to every collection that they can reach, and names each."""

import functools
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from types import FunctionType, GeneratorType, MethodType, ModuleType
from typing import Any, NamedTuple

from fitguard.inspection import objects
from fitguard.inspection.adapter import Adapters
from fitguard.inspection.kinds import Kinds
from fitguard.inspection.objects import is_a
from fitguard.inspection.roots import Origin, Root, variables_of
from fitguard.source.parsed import Binding
from fitguard.source.user_code import is_user_class, is_user_file

_MOST_OBJECTS = 50_000
_VISITS_BETWEEN_CLOCKS = 32
_DEEPEST = 8
# A library's object is opened only this far: enough for a logger's handlers, short of a model's graph.
_LIBRARY_DEPTH = 2
# Of a longer collection, so many of the newest items stand for all. Fewer do inside another collection.
_ITEMS_FOLLOWED = 128
_NESTED_ITEMS_FOLLOWED = 16
_MOST_BINDINGS = 6
_SCALARS = (int, float, bool, complex, type(None))


class Reached(NamedTuple):
    path: str
    value: Any
    # Its owner, such as the queue around a deque.
    parent: Any
    # The paths of the collections that it lies in.
    within: tuple[str, ...]
    # How many of its like it stands for.
    scale: float
    # The names that the user's code has for it, or for the library's object around it.
    bindings: list[Binding]
    origin: Origin
    # If it lies inside an object of a library's: the module of that object's class.
    inside: str
    # The names of its owner, if that is of a class which is wholly the user's.
    owner_bindings: Sequence[Binding] = ()


class Walk:
    """Finds collections, caches, arrays, tensors, tables and C functions, nearest first, each once."""

    def __init__(self, adapters: Adapters) -> None:
        self.reached: list[Reached] = []
        # The ids of what has a name of its own, outside any collection.
        self.named: set[int] = set()
        # What there was no time or room left for, by its path and the paths around it.
        self.unfinished: set[tuple[str, tuple[str, ...]]] = set()
        self._adapters = adapters
        self._kinds = Kinds(adapters)
        self._leaves = (objects.FOREIGN_FUNCTION, *adapters.opaque_types())
        self._tables = [name for adapter in adapters for name in adapter.attribute_tables]
        self._bindings: dict[int, list[Binding]] = {}

    def follow(self, roots: Iterable[Root], seconds: float) -> None:
        most = len(self._bindings) + _MOST_OBJECTS
        pending = deque(
            (Reached(path, value, None, (), 1, [binding] if binding else [], origin, ""), _DEEPEST)
            for path, value, binding, origin in roots
        )
        # By the thread's own clock, so that a busy machine makes it slower and not blind.
        deadline = time.thread_time() + seconds
        while pending and len(self._bindings) < most and time.thread_time() < deadline:
            for _ in range(min(len(pending), _VISITS_BETWEEN_CLOCKS)):
                pending += self._visit(*pending.popleft())
        self.unfinished |= {(left.path, left.within) for left, _ in pending}

    def _visit(self, here: Reached, depth: int) -> Iterator[tuple[Reached, int]]:
        value = here.value
        if is_a(value, _SCALARS) or _is_ours(value):
            return
        known = self._bindings.setdefault(id(value), here.bindings)
        if known is not here.bindings:
            known += [binding for binding in here.bindings if binding not in known][: _MOST_BINDINGS - len(known)]
            return
        if not here.within and not here.origin.library:
            self.named.add(id(value))
        count = objects.length(value)
        is_data = objects.payload(value, self._adapters) is not None or self._kinds.of(value) == "tables"
        if count is not None or is_data or is_a(value, self._leaves):
            self.reached.append(here)
            if count is None:
                return
        if count and len(here.within) < _DEEPEST:
            yield from ((item, depth) for item in _items(here, count))
        is_users = is_user_class(type(value))
        if is_users:
            here = here._replace(path=type(value).__name__, origin=here.origin._replace(library=""))
            depth = _DEEPEST
        elif objects.base_collection(value) is None:
            depth = min(depth, _LIBRARY_DEPTH + 1) - 1
        if depth > 0:
            members = _members(here.path, value, is_users, self._tables)
            owner = here.bindings if is_users and all(map(is_user_class, type(value).__mro__[:-1])) else ()
            for path, member, binding, _ in islice(members, _MOST_OBJECTS):
                is_private = binding is None and not is_a(value, (MethodType, functools.partial))
                bindings = [binding] if binding else list(here.bindings) if is_private else []
                inside = str(vars(type(value)).get("__module__")) if is_private else ""
                found = Reached(path, member, value, here.within, here.scale, bindings, here.origin, inside, owner)
                yield found, depth


def _items(outer: Reached, count: int) -> Iterator[Reached]:
    items = objects.newest(outer.value, _NESTED_ITEMS_FOLLOWED if outer.within else _ITEMS_FOLLOWED)
    inner = outer._replace(
        path=f"{outer.path}[…]",
        parent=outer.value,
        within=(*outer.within, outer.path),
        scale=outer.scale * count / max(1, len(items)),
    )
    bindings = [binding._replace(depth=binding.depth + (not outer.inside)) for binding in outer.bindings]
    for item in items:
        if not is_a(item, _SCALARS):
            yield inner._replace(value=item, bindings=list(bindings))


def _members(path: str, value: Any, is_users: bool, tables: Sequence[str]) -> Iterator[Root]:
    if is_a(value, ModuleType):
        return
    if is_a(value, type):
        members = list(vars(value).items()) if is_user_class(value) else []
        for name, member in members:
            if name[:2] != "__":
                yield Root(f"{value.__name__}.{name}", member, _attribute(name, value))
        return
    if type(value) is GeneratorType:
        frame = value.gi_frame
        if frame is not None and is_user_file(frame.f_code.co_filename):
            yield from variables_of(frame)
    elif type(value) is MethodType:
        yield Root(path, value.__self__)
    elif type(value) is functools.partial:
        yield from (Root(path, part) for part in (value.func, *value.args, *value.keywords.values()))
    elif type(value) is FunctionType:
        if not is_user_file(value.__code__.co_filename):
            return
        yield from _captured(value)
    is_namespace = type(value) is FunctionType or type(value).__name__.endswith("Namespace")
    attributes = objects.attributes(value)
    in_tables = [
        item for name, table in attributes if name in tables and is_a(table, dict) for item in dict.items(table)
    ]
    for name, member in (*in_tables, *attributes):
        yield Root(f"{path}.{name}", member, _attribute(name, type(value)) if is_users or is_namespace else None)


def _captured(function: FunctionType) -> Iterator[Root]:
    """A function's closure and its default arguments."""
    code = function.__code__
    parameters = reversed(code.co_varnames[: code.co_argcount])
    values = dict(zip(parameters, reversed(function.__defaults__ or ()), strict=False))
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            values[name] = cell.cell_contents
    for name, value in values.items():
        yield Root(f"{function.__name__}().{name}", value, Binding(name, code.co_filename, code.co_firstlineno))


def _attribute(name: str, owner: type) -> Binding:
    return Binding(name, classes=frozenset(base.__name__ for base in owner.__mro__))


def _is_ours(value: object) -> bool:
    module = vars(type(value)).get("__module__")
    return type(module) is str and module.startswith("fitguard.")
