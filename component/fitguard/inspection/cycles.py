"""Finds the reference cycles of the user's making in a collection's garbage, and the data that they held."""

import ast
import gc
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from types import FrameType, FunctionType
from typing import Any

from fitguard.inspection import objects
from fitguard.inspection.adapter import Adapters
from fitguard.journal.observations import Cycle, Location
from fitguard.source.user_code import cell_name, is_user_class, is_user_file, printable, user_files
from fitguard.source.user_source import UserSource, lines_around, location_of

_MOST_OBJECTS = 20_000
_MOST_TRIED = 8

# By id, what each object refers to.
_Garbage = Mapping[int, list[Any]]


def collect_cycle(collect: Callable[[], int], adapters: Adapters) -> Cycle | None:
    """Collects, and describes the cycle that it met. Finalizers run as in any collection, and only once."""
    if gc.get_debug():  # The script is looking at its garbage itself.
        collect()
        return None
    earlier = len(gc.garbage)
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        collect()
        gc.set_debug(0)
        return _cycle_in(gc.garbage[earlier : earlier + _MOST_OBJECTS], adapters)
    finally:
        gc.set_debug(0)
        del gc.garbage[earlier:]
        collect()


def _cycle_in(values: Sequence[Any], adapters: Adapters) -> Cycle | None:
    # Read first, since asking an instance for its attributes puts a new dict between it and them.
    garbage = {id(value): gc.get_referents(value) for value in values}
    alike: dict[object, list[Any]] = {}
    for value in values:
        if maker := _users_maker(value):
            alike.setdefault(maker, []).append(value)
    found = []
    for members in islice(alike.values(), _MOST_TRIED):
        link = _link(members[:_MOST_TRIED], garbage)
        if link:
            held = _reached(members, garbage).values()
            found.append((sum(objects.payload(value, adapters) or 0 for value in held), *link))
    if not found:
        return None
    size, name, place = max(found, key=lambda cycle: cycle[0])
    shown = Location(file=cell_name(place.file) or place.file, line=place.line)
    return Cycle(size=size, link=name, location=shown, lines=lines_around(place))


def _users_maker(value: Any) -> object | None:
    """The user's code or class that it was made from. A subclass of a library's may be a cycle by that one's doing."""
    if type(value) in (FunctionType, FrameType):
        code = value.__code__ if type(value) is FunctionType else value.f_code
        return (code.co_filename, code.co_firstlineno) if is_user_file(code.co_filename) else None
    bases = type(value).__mro__[:-1]
    return id(type(value)) if bases and all(map(is_user_class, bases)) else None


def _link(alike: Sequence[Any], garbage: _Garbage) -> tuple[str, Location] | None:
    """What leads from such a value back to itself, and the line that makes it."""
    cyclic = [value for value in alike if id(value) in _reached(garbage[id(value)], garbage)]
    if not cyclic:
        return None
    value = cyclic[0]
    if type(value) is FunctionType:
        return value.__name__, Location(file=printable(value.__code__.co_filename), line=value.__code__.co_firstlineno)
    if type(value) is FrameType:
        code = value.f_code
        return f"the variables of {code.co_name}", Location(file=printable(code.co_filename), line=value.f_lineno)
    project = UserSource(user_files()).project
    links = [pair for one in cyclic for pair in objects.attributes(one) if id(one) in _reached(pair[1:], garbage)]
    # An owner has its parts in a collection, so any other attribute is the reference back.
    links.sort(key=lambda pair: objects.base_collection(pair[1]) is not None)
    stores = (
        (f"{type(value).__name__}.{name}", location_of(source, node))
        for name, _ in links
        for source in project.sources_with(name)
        for node in source.named(name)
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
    )
    return next(stores, None)


def _reached(starts: Iterable[Any], garbage: _Garbage) -> dict[int, Any]:
    """By id, these objects and all that they lead to through the garbage."""
    pending = list(starts)
    reached = {}
    while pending:
        value = pending.pop()
        if id(value) not in reached:
            reached[id(value)] = value
            pending += garbage.get(id(value), ())
    return reached
