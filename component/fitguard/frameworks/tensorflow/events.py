"""The events that need a memory of TensorFlow's objects: tapes that stay open, and functions that are traced again."""

import weakref
from dataclasses import dataclass
from typing import Any

from fitguard.frameworks.private_names import works
from fitguard.inspection import objects
from fitguard.inspection.events import Events
from fitguard.journal.observations import Event, Location
from fitguard.libraries import FRAMEWORKS
from fitguard.source.user_code import calling_line, is_user_file, printable

# A step may take several gradients from one persistent tape, but not so many.
_STEPS_ON_ONE_TAPE = 16
# Creating the variables takes two, and a short last batch and a relaxed shape one each.
_USUAL_TRACES = 4
_PYTHON_VALUES = (int, float, str, bool)


@dataclass
class _TapeUse:
    opened_at: Location | None
    steps: int = 0
    is_old: bool = False


class TensorFlowEvents:
    def __init__(self, events: Events) -> None:
        self._events = events
        self._signatures: weakref.WeakKeyDictionary[Any, dict[str, tuple[str, int]]] = weakref.WeakKeyDictionary()
        self._tapes: weakref.WeakKeyDictionary[Any, _TapeUse] = weakref.WeakKeyDictionary()

    def note_open_tapes(self) -> None:
        """A tape that has been in use since the last call counts once more."""
        for tape, use in list(self._tapes.items()):
            if use.is_old and (use.steps > _STEPS_ON_ONE_TAPE or (works("tapes") and tape._recording)):
                self._events.add(Event(kind="open tape", location=use.opened_at))
            use.is_old = True

    def note_tape(self, tape: Any) -> None:
        if tape not in self._tapes:
            self._tapes[tape] = _TapeUse(calling_line())

    def note_gradient(self, tape: Any) -> None:
        if tape in self._tapes:
            self._tapes[tape].steps += 1

    def note_trace(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        names = [*getattr(function.function_spec, "arg_names", ()), *map(str, range(len(args)))]
        now = {name: _signature(value) for name, value in (*zip(names, args, strict=False), *kwargs.items())}
        before = self._signatures.get(function)
        self._signatures[function] = now
        name = function._name if works("traces") else "a function"
        if before is not None and function.experimental_get_tracing_count() > _USUAL_TRACES:
            changed = [argument for argument in now if now[argument] != before.get(argument)]
            inputs = " and ".join(f"{now[argument][0]} of `{argument}`" for argument in changed) or "input"
            argument = changed[0] if changed else ""
            self._events.note(
                "trace",
                detail=f"`{name}` is traced again for each new {inputs}",
                function=name,
                argument=argument,
                change=now[argument][0] if argument else "",
            )

    def note_custom_gradient(self, function: Any) -> None:
        """Notes where it is defined. An optimizer traces one of TensorFlow's own for each new model."""
        code = getattr(function, "__code__", None)
        if code is not None and is_user_file(code.co_filename):
            defined = Location(file=printable(code.co_filename), line=code.co_firstlineno)
            self._events.add(Event(kind="custom gradient", location=defined))
        elif not str(getattr(function, "__module__", "")).startswith(FRAMEWORKS):
            self._events.note("custom gradient")


def tensor_type() -> Any:
    return objects.loaded("tensorflow.python.framework.ops", "EagerTensor")


def tensor_shape(value: Any) -> tuple[int, ...] | None:
    return tuple(value._shape_tuple()) if type(value) is tensor_type() and works("tensors") else None


def _signature(value: Any) -> tuple[str, int]:
    """What about an argument makes TensorFlow trace. Only a hash is kept of it."""
    shape = objects.array_shape(value) if objects.is_a(value, objects.array_type()) else tensor_shape(value)
    if shape is not None:
        return "shape", hash(shape)
    return ("Python value", hash(value)) if type(value) in _PYTHON_VALUES else ("type", id(type(value)))
