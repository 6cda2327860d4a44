"""Finds the statement of the script that does its training, and tells when the script leaves it."""

import ast
import linecache
import sys
import traceback
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple

from fitguard.inspection.live_values import LiveValues
from fitguard.inspection.roots import user_modules
from fitguard.source.parsed import Source, last_name
from fitguard.source.user_code import is_user_file
from fitguard.source.user_source import parsed


class TrainingStatement(NamedTuple):
    frame: FrameType
    lines: range
    is_loop: bool
    # For a loop over `range(N)` that has another inside it.
    rounds: int | None = None


def training_statement() -> TrainingStatement | None:
    """The outermost loop of the user's that is running in this thread, else their innermost statement."""
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe()) if is_user_file(frame.f_code.co_filename)]
    for frame in reversed(frames):
        source, around = _statements_around(frame)
        loop = next((node for node in around if isinstance(node, (ast.For, ast.While))), None)
        if loop:
            has_inner = frame is not frames[0] or sum(isinstance(node, (ast.For, ast.While)) for node in around) > 1
            return TrainingStatement(frame, _lines_of(loop), True, _rounds(source, loop) if has_inner else None)
    around = _statements_around(frames[0])[1] if frames else []
    return TrainingStatement(frames[0], _lines_of(around[-1]), False) if around else None


def call_on_leaving(statement: TrainingStatement, leave: Callable[[], object]) -> None:
    """Calls `leave` before the frame runs any line outside the statement, unless an error is leaving it."""
    last_event = ""

    def trace(frame: FrameType, event: str, argument: Any) -> Any:
        nonlocal last_event
        is_outside = event == "return" or (event == "line" and frame.f_lineno not in statement.lines)
        if is_outside and last_event != "error":
            leave()
        is_error = event == "exception" and not issubclass(argument[0], StopIteration)
        last_event = "error" if is_error or (is_outside and last_event == "error") else event
        return trace

    statement.frame.f_trace = trace
    if sys.gettrace() is None:
        sys.settrace(lambda *_: None)  # A frame is traced only while its thread has a trace function.


def _statements_around(frame: FrameType) -> tuple[Source, list[ast.stmt]]:
    """Those of the frame's own function, the outermost first."""
    file = frame.f_code.co_filename
    source = parsed(file, "".join(linecache.getlines(file)))
    around = [node for node in source.statements if frame.f_lineno in _lines_of(node)]
    functions = [index for index, node in enumerate(around) if isinstance(node, (ast.FunctionDef, ast.ClassDef))]
    return source, around[max(functions, default=-1) + 1 :]


def _lines_of(node: ast.stmt) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)


def _rounds(source: Source, loop: ast.stmt) -> int | None:
    calls = [node for node in ast.walk(getattr(loop, "iter", ast.Pass())) if isinstance(node, ast.Call)]
    bounds = next((call.args for call in calls if last_name(call.func) in ("range", "trange")), [])
    values = LiveValues(user_modules(), None)
    numbers = [values.number(source, bound) for bound in bounds]
    known = [number for number in numbers if number is not None]
    return len(range(*known)) if known and len(known) == len(numbers) else None
