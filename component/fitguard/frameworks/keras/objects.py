"""What an inspection needs to know of Keras' objects. Importing this module does not import Keras."""

import sys
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any

from fitguard.frameworks.private_names import works
from fitguard.inspection.adapter import Adapter, Adapters, LocalsReader
from fitguard.inspection.events import Events, Followed
from fitguard.inspection.objects import attributes, loaded
from fitguard.libraries import RUNTIMES
from fitguard.source.user_code import is_keras_frame

KERAS = ("keras", "tf_keras")
_KINDS = tuple(
    kind
    for keras in KERAS
    for kind in (
        ("histories", f"{keras}.callbacks", "History"),
        ("callbacks", f"{keras}.callbacks", "Callback"),
        ("models", keras, "Model"),
    )
)
_SIZES = ("units", "filters", "kernel_size", "strides", "output_dim", "num_heads")


class KerasObjects(Adapter):
    """The part of the adapter that the hooks feed on every run."""

    kinds = _KINDS

    def __init__(self, events: Events) -> None:
        self._events = events
        self._session: Callable[[], object] = lambda: None
        self.models = Followed()
        self.called_models = Followed()
        self._trained = Followed()
        self.bytes_given_to_fit = 0

    def note_new_model(self, model: Any) -> None:
        keras = next(filter(KERAS.__contains__, (base.__module__.partition(".")[0] for base in type(model).__mro__)))
        # A script that calls `clear_session` must not be told to.
        session = _keras_session(keras) if works(f"{keras} models") else None
        cleared = session is not None and self._session() is not session
        self._session = weakref.ref(session) if session is not None else self._session
        if vars(model).get("_jit_compile") is True and keras_backend() == "tensorflow":
            self._events.note("new XLA model")
        elif not cleared:
            self._events.note("new model")
        else:
            self.note_architecture(model)

    def note_training(self, model: Any) -> None:
        """Notes a model that was compiled again since it last trained, which has dropped its training function."""
        if model not in self._trained:
            self._trained.add(model)
        elif getattr(model, "train_function", True) is None and keras_backend() == "tensorflow":
            self._events.note("compiled again")

    def note_architecture(self, model: Any) -> None:
        if self._events.is_new(_architecture(model)):
            self._events.note("new architecture")

    def unnamed_roots(self, frames: list[FrameType], read_locals: LocalsReader) -> list[Any]:
        """The data and callbacks that were made in the call of `fit`."""
        roots: list[Any] = []
        for variables in map(read_locals, _in_keras(frames, "fit", "evaluate", "predict")):
            roots += map(variables.get, ("x", "validation_data", "iterator"))
            roots += dict(attributes(variables.get("callbacks"))).get("callbacks", ())
        return roots

    def outputs_so_far(self, frames: list[FrameType], read_locals: LocalsReader) -> list[tuple[Any, int | None]]:
        found = []
        for variables in map(read_locals, _in_keras(frames, "predict")):
            parameters = dict(attributes(variables.get("callbacks"))).get("params") or {}
            found.append((variables.get("outputs"), parameters.get("steps")))
        return found

    def counts(self, reached: list[Any]) -> dict[str, int]:
        return {"models": len(self.models.alive()), "bytes given to fit": self.bytes_given_to_fit}


def imported_keras() -> list[Any]:
    """Those that have all their parts. Our hooks run just before an import counts as ended."""
    return [keras for keras in map(sys.modules.get, KERAS) if keras and {"backend", "Model"} <= vars(keras).keys()]


def keras_backend() -> str | None:
    return next((str(keras.backend.backend()) for keras in imported_keras()), None)


def under_keras(adapters: Adapters) -> Adapter:
    """That of the framework which Keras runs on."""
    backend = keras_backend()
    return adapters.of(backend if backend in RUNTIMES else RUNTIMES[0])


def _in_keras(frames: list[FrameType], *functions: str) -> list[FrameType]:
    return [frame for frame in frames if frame.f_code.co_name in functions and is_keras_frame(frame)]


def _architecture(model: Any) -> int:
    """A hash of the layers' settings: a model may have no weights before its fit."""
    sizes = (vars(layer).get(name) for layer in model._flatten_layers() for name in _SIZES)
    return hash(tuple(size if type(size) in (int, tuple) else None for size in sizes))


def _keras_session(keras: str) -> object:
    """An object that `clear_session` replaces, in Keras 2 or 3."""
    keras_2 = loaded(f"{keras}.src.backend", "PER_GRAPH_OBJECT_NAME_UIDS")
    keras_3 = loaded("keras.src.backend.common.global_state", "GLOBAL_STATE_TRACKER")
    return keras_3 if keras_2 is None else keras_2
