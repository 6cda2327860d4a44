"""Keeps fitguard's imports and a project's modules of the same names apart."""

import _thread
import atexit
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

# What fitguard imports inside the script's process, directly or through memray.
_DEPENDENCIES = {"humanfriendly", "jinja2", "markupsafe", "memray", "msgspec", "psutil", "pynvml", "rich", "wrapt"}
_STANDARD_FOLDER = os.path.dirname(os.__file__)
# Our copies of the modules that the project has too.
_set_aside: dict[str, ModuleType] = {}
_swapping = _thread.RLock()


@contextmanager
def own_imports() -> Iterator[None]:
    """Makes the imports in this block ignore a project's `statistics.py`, which the script still gets afterwards."""
    with _swapping:
        yield from _with_own_modules()


@atexit.register
def _hand_back() -> None:
    """Python empties only the modules that it lists. psutil's would keep stdout open, with its last lines unwritten."""
    sys.modules.update({f"{__name__}.{name}": module for name, module in _set_aside.items()})


def _with_own_modules() -> Iterator[None]:
    shadowing = {folder: _shadowing_names(folder) for folder in (*sys.path, _script_folder())}
    names = set().union(*shadowing.values())
    if not names:
        yield
        return
    loaded = _loaded(names)
    folders = tuple(os.path.abspath(folder) + os.sep for folder in shadowing if shadowing[folder])
    hidden = [name for name in loaded if _lies_in(name.partition(".")[0], folders)]
    theirs = {name: sys.modules.pop(name) for name in hidden}
    sys.modules.update(_set_aside)
    path = list(sys.path)
    sys.path.sort(key=lambda folder: bool(shadowing[folder]))
    try:
        yield
    finally:
        sys.path[:] = path
        _set_aside.update({name: sys.modules.pop(name) for name in _loaded(names) - (loaded - set(hidden))})
        sys.modules.update(theirs)


def _script_folder() -> str:
    """Returns the folder that Python adds to the path only after `sitecustomize` has run."""
    started = "" if sys.argv[0] in ("-m", "-c") else sys.argv[0]
    return os.path.dirname(os.path.realpath(started)) if os.path.isfile(started) else started


def _shadowing_names(folder: str) -> set[str]:
    if folder.startswith(_STANDARD_FOLDER) or folder.endswith("-packages") or not os.path.isdir(folder or "."):
        return set()
    try:
        entries = os.listdir(folder or ".")
    except OSError:
        return set()
    # Where pip has installed them, as with --target, our dependencies are the real ones.
    is_installation = any(entry.endswith(".dist-info") for entry in entries)
    ours = sys.stdlib_module_names if is_installation else sys.stdlib_module_names | _DEPENDENCIES
    modules = {entry.removesuffix(".py") for entry in entries if entry.endswith(".py")}
    packages = {
        name for name in ours.intersection(entries) if os.path.isfile(os.path.join(folder, name, "__init__.py"))
    }
    return packages | (modules & ours)


def _loaded(packages: set[str]) -> set[str]:
    return {name for name in list(sys.modules) if name.partition(".")[0] in packages}


def _lies_in(package: str, folders: tuple[str, ...]) -> bool:
    file = os.path.abspath(getattr(sys.modules.get(package), "__file__", None) or os.sep)
    return any(file in (f"{folder}{package}.py", f"{folder}{package}{os.sep}__init__.py") for folder in folders)
