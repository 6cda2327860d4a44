"""Tells the user's code from libraries', and finds where it is running."""

import ast
import linecache
import os
import sys
import sysconfig
import threading
import traceback
import zlib
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from types import CodeType, FrameType, FunctionType

from fitguard.journal.observations import Location
from fitguard.libraries import FRAMEWORKS

_MOST_LAUNCHER_LINES = 25
_OWN_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_LIBRARY_FOLDERS = (sysconfig.get_path("stdlib") + os.sep, _OWN_FOLDER)
_LIBRARY_MARKS = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}", "__autograph_generated_file")
_REAL_NAMES: dict[str, str] = {}
SHOWN_AS: dict[str, str] = {}
# These start the user's code, and are not it.
_RUNNERS = {"kfp"}


# TensorFlow and Keras load some 5,000 modules, and a scan of more than the cache holds would miss every time.
@lru_cache(maxsize=32_768)
def is_user_file(name: str) -> bool:
    if name.startswith("<"):
        return name.startswith("<ipython-input")
    if name.startswith(_started_packages()) and not is_own_file(name):
        return True
    library = name.startswith(_LIBRARY_FOLDERS) or any(mark in name for mark in _LIBRARY_MARKS)
    is_code = name.endswith(".py") or _is_the_script(name)
    return is_code and not library and not _is_installed_by_target(name)


def _is_the_script(name: str) -> bool:
    """It may have any name. A console script, which only calls into a package, is not the user's code."""
    return name == _script_file() and not _started_packages()


def _script_file() -> str:
    """From its loader, since Python deletes `__file__` when the script ends, and its threads may go on."""
    return str(getattr(vars(sys.modules["__main__"]).get("__loader__"), "path", ""))


def is_own_file(name: str) -> bool:
    return name.startswith(_OWN_FOLDER)


def printable(file: str) -> str:
    """A file's name as text that JSON can hold, whatever bytes it has. `opened_as` gives the real one back."""
    text = os.fsencode(file).decode(errors="replace")
    if text != file:
        _REAL_NAMES[text] = file
    return text


def opened_as(file: str) -> str:
    return _REAL_NAMES.get(file, file)


def user_files() -> list[str]:
    """Those that are running first, then those of the user's modules and of a notebook's functions."""
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe())]
    files.append(_script_file())
    for module in filter(is_user_module, list(sys.modules.values())):
        files.append(vars(module).get("__file__") or "")
        for value in list(vars(module).values()):
            members = list(vars(value).values()) if issubclass(type(value), type) else [value]
            files += [each.__code__.co_filename for each in members if type(each) is FunctionType]
    return list(filter(is_user_file, dict.fromkeys(files)))


def is_user_class(kind: type) -> bool:
    name = vars(kind).get("__module__")
    return type(name) is str and is_user_module(sys.modules.get(name))


def is_user_module(module: object) -> bool:
    if not issubclass(type(module), type(sys)):
        return False
    namespace = object.__getattribute__(module, "__dict__")  # A lazy module would load itself if it were asked.
    file = namespace.get("__file__")
    return is_user_file(file) if type(file) is str else namespace.get("__name__") == "__main__"


def calling_line() -> Location | None:
    """The innermost line of the user's code on this thread's stack."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and not is_user_file(frame.f_code.co_filename):
        frame = frame.f_back
    return Location(file=printable(frame.f_code.co_filename), line=frame.f_lineno) if frame else None


def calling_loop() -> int:
    """A checksum of the user's lines that led to `fit`, or else of the function of theirs that is running."""
    frame: FrameType | None = sys._getframe()
    in_fit = False
    while frame is not None and not is_user_file(frame.f_code.co_filename):
        in_fit |= frame.f_code.co_name == "fit"
        frame = frame.f_back
    if frame is None:
        return 0
    callers = traceback.walk_stack(frame) if in_fit else ()
    lines = [line for caller, line in callers if is_user_file(caller.f_code.co_filename)]
    return zlib.crc32(f"{frame.f_code.co_name} {lines}".encode(errors="replace"))


def cell_name(file: str) -> str | None:
    """The name that the user knows a generated file by: a component's own file, or a cell as in IPython."""
    if file in SHOWN_AS:
        return SHOWN_AS[file]
    # IPython's public way to ask came only with version 8.
    ipython = sys.modules.get("IPython")
    shell = ipython and ipython.get_ipython()
    number = getattr(shell.compile, "_filename_map", {}).get(file) if shell else None
    return None if number is None else f"Cell In[{number}]"


@cache
def _started_packages() -> tuple[str, ...]:
    """The paths of the package that `-m` or a launcher started: it is the user's even when it is installed."""
    main = vars(sys.modules["__main__"])
    spec = main.get("__spec__")
    packages = {spec.name.partition(".")[0]} if spec and "." in spec.name else set()
    frames = [frame for frame, _ in traceback.walk_stack(sys._current_frames().get(threading.main_thread().ident or 0))]
    running = {str(frame.f_globals.get("__name__")).partition(".")[0] for frame in frames}
    for frame in frames:
        if frame.f_globals is main and frame.f_code.co_name == "<module>":
            packages |= (_launched_by(frame.f_code) & running) - sys.stdlib_module_names
    modules = [vars(sys.modules[name]) for name in packages - _RUNNERS if name in sys.modules]
    folders = [folder + os.sep for module in modules for folder in module.get("__path__", ())]
    return (*folders, *filter(None, (module.get("__file__") for module in modules)))


def _launched_by(script: CodeType) -> set[str]:
    """The packages that a script names, if it does no more than call into them, as a console script does."""
    names = {name.partition(".")[0] for name in script.co_names}
    lines = linecache.getlines(script.co_filename)
    if len(lines) > _MOST_LAUNCHER_LINES or names.intersection(FRAMEWORKS):
        return set()
    with suppress(SyntaxError, ValueError):
        if not any(map(_is_own_work, ast.walk(ast.parse("".join(lines))))):
            return names
    return set()


def _is_own_work(node: ast.AST) -> bool:
    """A launcher passes nothing to what it calls, except to the standard library."""
    if isinstance(node, ast.Call):
        has_arguments = bool(node.args or node.keywords) and "sys.argv" not in ast.unparse(node)
        return has_arguments and ast.unparse(node.func).partition(".")[0] not in {
            *sys.stdlib_module_names,
            "SystemExit",
        }
    return isinstance(node, (ast.For, ast.While, ast.FunctionDef, ast.ClassDef, ast.Lambda, ast.comprehension))


def _is_installed_by_target(file: str) -> bool:
    """Whether `pip install --target` put it there."""
    folders = {os.path.abspath(entry) + os.sep for entry in sys.path if type(entry) is str}
    inside = ((folder, file[len(folder) :].partition(os.sep)[0]) for folder in folders if file.startswith(folder))
    return any(name in _installed_in(folder) for folder, name in inside)


@lru_cache(maxsize=64)
def _installed_in(folder: str) -> set[str]:
    names = set()
    for record in Path(folder).glob("*.dist-info/RECORD"):
        with suppress(OSError):
            names |= {
                row.partition(",")[0].partition("/")[0] for row in record.read_text(errors="replace").splitlines()
            }
    return names


def is_keras_frame(frame: FrameType) -> bool:
    module = frame.f_globals.get("__name__")
    return type(module) is str and module.startswith(("keras.", "tf_keras."))
