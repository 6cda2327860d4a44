"""Python runs this before the script, because the supervisor puts this folder on PYTHONPATH.

Where a launcher replaces PYTHONPATH, `fitguard.pth` puts the folder back.
The script is then started by the interpreter itself, so its arguments, paths and tracebacks need no imitation.
Every Python of the job runs it. Below a watched one, it loads fitguard only once a library with an adapter is imported.
Such a Python may be of another environment: old, and without fitguard.
"""

import _signal  # type: ignore[import-not-found]  # `signal` would import `enum`, which takes longer than all the rest.
import importlib.machinery
import os
import sys

_pid = str(os.getpid())
_here = os.path.dirname(os.path.abspath(__file__))
# Read as a file, since this Python may be unable to import fitguard.
_libraries: "dict[str, tuple[str, ...]]" = {}
with open(os.path.join(_here, os.pardir, os.pardir, "libraries.py")) as _file:
    exec(_file.read(), _libraries)
_FRAMEWORKS = _libraries["FRAMEWORKS"]
_HOOKED = _libraries["ADAPTERS"]


def _note(event: str) -> None:
    """Writes a line for `supervisor/pythons.py`, if a command is being run."""
    try:
        with open(os.environ["_FITGUARD_PYTHONS"], "ab", buffering=0) as file:
            file.write(os.fsencode(f"{event} {sys.executable}\n"))
    except (KeyError, OSError):
        pass


def _has_fitguard() -> bool:
    finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
    specs = (finder.find_spec("fitguard", None) for finder in finders)
    return any(spec and spec.origin for spec in specs)  # A mere folder of that name has no origin.


def _call(module_name: str, function_name: str) -> bool:
    try:
        from fitguard.imports import own_imports

        with own_imports():
            module = importlib.import_module(module_name)
    except Exception:
        return False
    getattr(module, function_name)()
    return True


class _FirstImport:
    """A finder that installs the hooks just before a framework is imported."""

    def __init__(self, installer: str) -> None:
        self._installer = installer

    def find_spec(
        self, name: str, path: object = None, target: object = None
    ) -> "importlib.machinery.ModuleSpec | None":
        if name not in _HOOKED or self not in sys.meta_path:
            return None
        import importlib.util

        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        is_watched = _call("fitguard.boot.launch", self._installer)
        spec = importlib.util.find_spec(name)
        if not is_watched and spec and name in _FRAMEWORKS:
            _note("training")
        elif not is_watched:
            sys.meta_path.insert(0, self)
        return spec


def _answer_parent(number: int, frame: object) -> None:
    import gc

    # A collection would write to every object, and the kernel would copy the pages that a fork shares.
    collects = gc.isenabled()
    gc.disable()
    try:
        _call("fitguard.boot.launch", "answer")
    finally:
        if collects:
            gc.enable()


def _listen_to_parent() -> None:
    """Lets the training process ask this one what grows in it."""
    if _signal.getsignal(_signal.SIGURG) == _signal.SIG_DFL:
        _signal.signal(_signal.SIGURG, _answer_parent)
        _signal.siginterrupt(_signal.SIGURG, False)


sys.path[:] = [entry for entry in sys.path if entry != _here]

if "_FITGUARD_PYTHONS" in os.environ:
    _note("started" if _has_fitguard() else "lacking")
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_listen_to_parent)
_is_topmost = "_FITGUARD_WATCH" in os.environ and os.environ.get("_FITGUARD_TOPMOST", _pid) == _pid
if _is_topmost and _call("fitguard.boot.launch", "start_clock"):
    os.environ["_FITGUARD_TOPMOST"] = _pid
    sys.meta_path.insert(0, _FirstImport("hook_libraries"))
elif '"trial": null' not in os.environ.get("_FITGUARD_WATCH", '"trial": null') and _call(
    "fitguard.boot.launch", "install"
):
    _listen_to_parent()  # In a trial, every Python's writes have to be turned away.
else:
    _listen_to_parent()
    sys.meta_path.insert(0, _FirstImport("install"))

# The installation's own sitecustomize, which this file hides, still has to run.
_hidden = importlib.machinery.PathFinder.find_spec(__name__)
if _hidden:
    import importlib.util

    _this = sys.modules[__name__]  # Kept, since the handlers above need its globals.
    sys.modules[__name__] = importlib.util.module_from_spec(_hidden)
    _hidden.loader.exec_module(sys.modules[__name__])  # type: ignore[union-attr]
