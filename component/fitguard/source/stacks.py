"""Turns a process's frames into a `Stack`, with what the source says of the user's line."""

import ast
import linecache
import os
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

import msgspec

from fitguard.journal.observations import Frame, Location, SourceLines, Stack
from fitguard.source.parsed import last_name
from fitguard.source.user_code import is_own_file, opened_as, printable
from fitguard.source.user_source import lines_around, parsed

_MOST_FRAMES = 48
_LIBRARY_PATH = re.compile(r".*/(?:(?:site|dist)-packages|lib(?:64)?/python3\.\d+t?)/(.*)")
_GRADIENTS_OFF = re.compile(r"no_grad|inference_mode|set_grad_enabled\(False")
_LONGEST_STATEMENT = 500
_ENTRY_NAMES = ("<module>", "_run_module_as_main")

# A file, a line and a function's name.
RawFrame = tuple[str, int, str]


def stack_of(raw: Sequence[RawFrame], shown_as: Mapping[str, str]) -> tuple[Stack, SourceLines]:
    """`raw` begins with the innermost frame. `shown_as` has the names that the user knows generated files by."""
    raw = [frame for frame in raw if not is_own_file(frame[0])]
    package = _started_package(raw)
    frames = [_frame(*frame, package) for frame in raw]
    # The frames in the depths of a library say least.
    kept = [frame for index, frame in enumerate(frames) if frame.is_users or _is_near_an_edge(index, frames)]
    stack = Stack(frames=tuple(kept[:_MOST_FRAMES]))
    source: SourceLines = {}
    for place in stack.locations[:2]:
        source.setdefault(shown_as.get(place.file, place.file), {}).update(_lines_at(place))
    if stack.locations:
        stack = _with_context(stack, stack.locations[0])
    shown = (msgspec.structs.replace(frame, file=shown_as.get(frame.file, frame.file)) for frame in stack.frames)
    return msgspec.structs.replace(stack, frames=tuple(shown)), source


def count_own_frames(raw: Sequence[RawFrame]) -> int:
    return sum(_library_path(file) is None for file, _, _ in raw)


def _library_path(file: str) -> str | None:
    """The file from its package on, or None for one of the user's. It may be of another Python than ours."""
    inside = _LIBRARY_PATH.fullmatch(file)
    if inside:
        return inside[1]
    is_made_up = file.startswith("<") and not file.startswith("<ipython-input")
    is_launcher = os.path.basename(os.path.dirname(file)) == "bin" and not file.endswith(".py")
    is_compiled = file.endswith((".pyx", ".pxi")) or "__autograph_generated_file" in file
    return os.path.basename(file) if is_made_up or is_launcher or is_compiled or is_own_file(file) else None


def _started_package(raw: Sequence[RawFrame]) -> str | None:
    """Where no frame is the user's, the installed package that was started is taken to be theirs."""
    # A reading can break off midway.
    is_whole = any(name in _ENTRY_NAMES and "-packages/" not in file for file, _, name in raw[-1:])
    if count_own_frames(raw) or not is_whole:
        return None
    installed = (_library_path(file) or "" for file, _, _ in reversed(raw) if "-packages/" in file)
    return next((path.partition("/")[0] for path in installed), None)


def _frame(file: str, line: int, name: str, started_package: str | None) -> Frame:
    path = _library_path(file)
    is_users = path is None or path.partition("/")[0] == started_package
    return Frame(
        printable(file if is_users or path is None else path), line, printable(name.rpartition(".")[2]), is_users
    )


def _is_near_an_edge(index: int, frames: Sequence[Frame]) -> bool:
    return index < 8 or any(frame.is_users for frame in frames[index : index + 9]) or frames[index].file.startswith("<")


_lines_at = lru_cache(maxsize=256)(lines_around)


def _with_context(stack: Stack, place: Location) -> Stack:
    file = opened_as(place.file)
    source = parsed(file, "".join(linecache.getlines(file)))
    around = [node for node in source.statements if node.lineno <= place.line <= (node.end_lineno or 0)]
    if not around:
        return stack
    node = around[-1]
    last = place.line if hasattr(node, "body") else node.end_lineno or place.line
    lines = _lines_at(place)
    text = " ".join(lines[number].strip() for number in range(node.lineno, last + 1) if number in lines)
    guards = [item.context_expr for outer in around if isinstance(outer, ast.With) for item in outer.items]
    guards += [decorator for outer in around for decorator in getattr(outer, "decorator_list", ())]
    block = next(
        (outer for outer in reversed(around) if isinstance(outer, (ast.For, ast.While, ast.FunctionDef))), None
    )
    return msgspec.structs.replace(
        stack,
        statement=text[:_LONGEST_STATEMENT],
        without_gradients=any(_GRADIENTS_OFF.search(ast.unparse(guard)) for guard in guards),
        has_backward=block is not None and any(last_name(part) == "backward" for part in ast.walk(block)),
    )
