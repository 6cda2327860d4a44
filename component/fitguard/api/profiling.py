"""fitguard.profile: time and memory of the functions and blocks that the user chooses."""

import atexit
import os
import sys
import threading
from collections.abc import Callable
from contextlib import ContextDecorator
from typing import Any, TypeVar, overload

from fitguard.boot.current import recorder

Function = TypeVar("Function", bound=Callable[..., Any])

_profiling = recorder.reporter.guard("profiling")


class _Block(ContextDecorator):
    def __init__(self, name: str | None) -> None:
        self._name = name
        self._open = threading.local()

    def __call__(self, function: Function) -> Function:
        self._name = self._name or function.__qualname__
        return super().__call__(function)

    def __enter__(self) -> None:
        if recorder.assignment:
            if self._name is None:
                caller = sys._getframe(1)
                self._name = f"{os.path.basename(caller.f_code.co_filename)}:{caller.f_lineno}"
            with _profiling:
                vars(self._open).setdefault("calls", []).append(recorder.profiler.begin())

    def __exit__(self, *error: object) -> None:
        calls = vars(self._open).get("calls")
        if calls:
            with _profiling:
                recorder.profiler.end(str(self._name), calls.pop())


@overload
def profile(function: Function, /, *, name: str | None = None) -> Function: ...
@overload
def profile(label: str | None = None, /, *, name: str | None = None) -> _Block: ...
def profile(target: Any = None, /, *, name: str | None = None) -> Any:
    """Reports the calls, time, peak and retained memory of a function or block. Does nothing outside `fitguard run`.

    Example:
        @fitguard.profile
        def load_data(): ...


        with fitguard.profile("export"):
            model.save("model.keras")
    """
    return _Block(name)(target) if callable(target) else _Block(target or name)


@atexit.register
def _write_totals() -> None:
    """Writes the calls of the last second, which are not in the journal yet."""
    with _profiling:
        recorder.profiler.write_totals()
