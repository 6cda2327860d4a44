"""Where a walk of the process starts: the user's globals and frames, and the globals of libraries that they use."""

import dis
import sys
import threading
import traceback
from collections.abc import Iterator
from types import CodeType, FrameType, ModuleType
from typing import Any, NamedTuple

from fitguard.inspection import objects
from fitguard.inspection.adapter import Adapters
from fitguard.inspection.objects import is_a
from fitguard.libraries import FRAMEWORKS
from fitguard.source.parsed import Binding
from fitguard.source.user_code import is_own_file, is_user_file, is_user_module

# A larger package takes too long to look through.
_MOST_MODULES = 80
# These keep things for the script even if it never imports them.
_ALWAYS = ("matplotlib._pylab_helpers", "logging")
_GIVE_LOCALS = frozenset(("locals", "vars", "exec", "eval"))
_NEVER = ("fitguard", "builtins", "sys", "linecache", "typing", *FRAMEWORKS)


class Origin(NamedTuple):
    """What an object inherits from the root that it was reached from."""

    # The package, if no variable of the user's leads to it.
    library: str = ""
    in_thread: bool = False
    # For the outputs that a running `predict` collects: their number at its end, or 0 if that is not known.
    batches: int | None = None


class Root(NamedTuple):
    path: str
    value: Any
    binding: Binding | None = None
    origin: Origin = Origin()


def user_modules() -> dict[str, Any]:
    return {name: module for name, module in list(sys.modules.items()) if is_user_module(module)}


def running_frames() -> list[tuple[FrameType, bool]]:
    """Every frame but ours, and whether it is of another thread than this one and the main one.

    A frame of ours would be in a cycle with this list, and keep all that it refers to until a collection.
    """
    near = (threading.get_ident(), threading.main_thread().ident)
    return [
        (frame, thread not in near)
        for thread, innermost in sys._current_frames().items()
        for frame, _ in traceback.walk_stack(innermost)
        if not is_own_file(frame.f_code.co_filename)
    ]


def user_roots(modules: dict[str, Any], adapters: Adapters) -> Iterator[Root]:
    for name, module in modules.items():
        prefix = "" if name in ("__main__", "__mp_main__") else f"{name}."
        file = vars(module).get("__file__") or ""
        yield from (Root(prefix + key, value, Binding(key, file)) for key, value in _public(module))
    running = running_frames()
    for frame, in_thread in running:
        if is_user_file(frame.f_code.co_filename):
            yield from (root._replace(origin=Origin(in_thread=in_thread)) for root in variables_of(frame))
    frames = [frame for frame, _ in running]
    for adapter in adapters:
        for value in adapter.unnamed_roots(frames, locals_of):
            if objects.payload(value, adapters) is None:
                yield Root(type(value).__name__, value)
        for outputs, batches in adapter.outputs_so_far(frames, locals_of):
            yield Root("predict().outputs", outputs, origin=Origin(batches=batches or 0))
    for thread in threading.enumerate():
        if thread is not threading.main_thread() and thread is not threading.current_thread():
            yield Root("Thread", thread, origin=Origin(in_thread=True))


def variables_of(frame: FrameType) -> Iterator[Root]:
    code = frame.f_code
    for name, value in locals_of(frame).items():
        yield Root(f"{code.co_name}().{name}", value, Binding(name, code.co_filename, code.co_firstlineno))


def locals_of(frame: FrameType) -> dict[str, Any]:
    code = frame.f_code
    # Before Python 3.13, reading f_locals refills the very dict that locals() gave the function.
    if not code.co_flags & 1 or _may_hold_its_locals(code) or frame.f_trace:
        return {}
    snapshot = frame.f_locals
    found = dict(snapshot)
    if type(snapshot) is dict:
        snapshot.clear()  # The frame keeps it, and it would keep alive what the function deletes later.
    return found


def _may_hold_its_locals(code: CodeType) -> bool:
    """Only the built-in functions count: PyTorch's `model.eval()` has the name of one."""
    if _GIVE_LOCALS.isdisjoint(code.co_names):
        return False
    return any(step.opname == "LOAD_GLOBAL" and step.argval in _GIVE_LOCALS for step in dis.get_instructions(code))


def library_roots(modules: dict[str, Any]) -> Iterator[Root]:
    """The globals and class attributes of the packages that the user's modules take something from, smallest first."""
    used = {_package_of(value) for module in modules.values() for _, value in _public(module)}
    packages: dict[str, list[str]] = {package: [] for package in sorted(used - {"", *_NEVER})}
    for name in list(sys.modules):
        if name not in modules and name.partition(".")[0] in packages:
            packages[name.partition(".")[0]].append(name)
    chosen = [name for names in sorted(packages.values(), key=len) if len(names) <= _MOST_MODULES for name in names]
    for name in dict.fromkeys([*_ALWAYS, *chosen]):
        module = sys.modules.get(name)
        if type(module) is ModuleType:
            yield from _globals_of(name, module)


def _globals_of(name: str, module: ModuleType) -> Iterator[Root]:
    origin = Origin(library=name.partition(".")[0])
    for key, value in _public(module):
        if is_a(value, type) and vars(value).get("__module__") == name:
            members = [(member, held) for member, held in _public(value) if objects.length(held) is not None]
            yield from (Root(f"{name}.{key}.{member}", held, origin=origin) for member, held in members)
        elif objects.length(value) is not None or (not callable(value) and _package_of(value) == origin.library):
            yield Root(f"{name}.{key}", value, origin=origin)


def _public(namespace: Any) -> list[tuple[str, Any]]:
    return [(key, value) for key, value in list(vars(namespace).items()) if type(key) is str and key[:2] != "__"]


def _package_of(value: Any) -> str:
    if type(value) is ModuleType:
        name = vars(value).get("__name__")
    elif type(value) in (type(_public), objects.LRU_CACHE):
        name = value.__module__
    else:
        name = vars(value if is_a(value, type) else type(value)).get("__module__")
    return name.partition(".")[0] if type(name) is str else ""
