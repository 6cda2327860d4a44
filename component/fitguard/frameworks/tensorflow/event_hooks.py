"""Notes the calls that are known to leave memory behind in TensorFlow."""

from collections.abc import Callable
from typing import Any

from fitguard.frameworks.tensorflow.objects import TensorFlowObjects
from fitguard.recorder.recorder import Recorder

# A SavedModel's export or load traces the model, and leaves as much behind as so many plain saves.
_SAVES_IN_AN_EXPORT = 8


class EventHooks:
    def __init__(self, recorder: Recorder, objects: TensorFlowObjects) -> None:
        self._events = recorder.adapters.events
        self._own_events = objects.events
        self._guard = recorder.reporter.guard("noting an event")

    def tape(self, original: Callable[..., Any], tape: Any) -> Any:
        with self._guard:
            self._own_events.note_tape(tape)
        return original(tape)

    def py_function(self, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        self._note("py_function")
        return original(*args, **kwargs)

    def summary(self, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        self._note("summary")
        return original(*args, **kwargs)

    def export(self, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        self._note("save", _SAVES_IN_AN_EXPORT)
        return original(*args, **kwargs)

    def load(self, original: Callable[..., Any], /, export_dir: Any, *args: Any, **kwargs: Any) -> Any:
        with self._guard:
            is_first = self._events.is_new(("load", str(export_dir)))
            self._events.note("save", times=_SAVES_IN_AN_EXPORT if is_first else 1)
            if not is_first:
                self._events.note("load again")
        return original(export_dir, *args, **kwargs)

    def dataset_save(self, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        self._note("dataset save")
        return original(*args, **kwargs)

    def gradient(self, original: Callable[..., Any], /, function: Any, *args: Any, **kwargs: Any) -> Any:
        with self._guard:
            self._own_events.note_custom_gradient(function)
        return original(function, *args, **kwargs)

    def _note(self, kind: str, times: int = 1) -> None:
        with self._guard:
            self._events.note(kind, times=times)
