"""Gives every `fit` our callback, however the script passes its own."""

from collections.abc import Callable, Mapping, Sequence, ValuesView
from functools import partial
from numbers import Integral
from typing import Any

from fitguard.frameworks.keras.fit_call import FitCall
from fitguard.frameworks.keras.fit_ticks import FitTicks
from fitguard.frameworks.keras.objects import KerasObjects, under_keras
from fitguard.frameworks.keras.trial_epochs import TrialEpochs
from fitguard.frameworks.keras.versions import keras_of
from fitguard.frameworks.tensorflow.pipelines import batch_size_of
from fitguard.inspection.objects import array_type, attributes, parameter_count, payload
from fitguard.recorder.recorder import Recorder
from fitguard.recorder.ticker import Driver

_DEFAULT_BATCH_SIZE = 32


class FitHooks:
    def __init__(self, recorder: Recorder, objects: KerasObjects) -> None:
        self._recorder = recorder
        self._adapters = recorder.adapters
        self._objects = objects
        self._guard = recorder.reporter.guard
        self._largest_model = 0
        self._sequence = None
        if recorder.assignment and recorder.inputs:
            # Only here: most runs save no checkpoints.
            from fitguard.frameworks.keras.checkpointer import FitSequence

            framework = under_keras(recorder.adapters)
            self._sequence = FitSequence(recorder.assignment, recorder.reporter, recorder.inputs, framework)

    def fit(self, original: Callable[..., Any], model: Any, /, *args: Any, **kwargs: Any) -> Any:
        call = FitCall(model, args, kwargs)
        given = call.get("callbacks")
        # Keras uses a CallbackList itself, and the script may read it afterwards: lend it a longer list.
        lends = isinstance(given, keras_of(model).callbacks.CallbackList)
        own = given.callbacks if lends else given
        ticker = self._recorder.training()
        extended = None
        with self._guard("adding the callback", loses_sample=True):
            extended = [*(_flattened(own) if own else []), FitTicks(ticker, call)]
        with self._guard("noting a fit"):
            self._note_fit(call)
        if extended is None or ticker is None or set(ticker.drivers) - {Driver.FIT}:
            return original(model, *args, **kwargs)
        trial = self._recorder.trial
        if trial:
            trial.begin(is_one_call=True)
            # BackupAndRestore would remove the backup of a real run.
            extended = [
                TrialEpochs(trial, ticker),
                *(one for one in extended if type(one).__name__ != "BackupAndRestore"),
            ]
        checkpointer = None
        with self._guard("resuming from a checkpoint, so that the fit starts from its beginning,"):
            checkpointer = self._sequence.begin(call, extended, ticker) if self._sequence else None
        if checkpointer:
            extended.append(checkpointer)
        if lends:
            given.callbacks = extended
        else:
            call.set("callbacks", extended)
        try:
            with ticker.driven_by(Driver.FIT):
                train = partial(original, model, *call.args, **call.kwargs)
                history = checkpointer.run(train) if checkpointer else train()
            if trial and trial.ends_with_call and not ticker.drivers:
                trial.end()
            return history
        finally:
            with self._guard("noting the size of a model"):
                self._note_size(model)
            if ticker.epochs_left:  # It ended early, so the epochs that memray waits for will not come.
                ticker.stop_tracing()
            # The call and its callbacks refer to each other, and would keep the data until a collection.
            call.args.clear()
            call.kwargs.clear()
            if lends:
                given.callbacks = own

    def load_weights(self, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        if self._sequence:
            self._sequence.weights_loaded += 1
        return result

    def save(self, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        with self._guard("noting an event"):
            self._adapters.events.note("save")
        return original(*args, **kwargs)

    def use(self, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if self._sequence:
            self._sequence.unused.note_use()
        return original(*args, **kwargs)

    def _note_fit(self, call: FitCall) -> None:
        """Notes how the script trains, for the causes and the report's suggestions."""
        if call.model not in self._objects.models:
            self._objects.models.add(call.model)
            self._objects.note_new_model(call.model)
        self._objects.note_training(call.model)
        shape = self._adapters.shape_of(call.get("x"))
        batch_size = call.get("batch_size") or _batch_size_of(call.get("x"))
        if shape:
            batch_size = min(shape[0], batch_size or _DEFAULT_BATCH_SIZE)
            self._adapters.events.note_shape((batch_size, *shape[1:]))
        given = _flattened([call.get("x"), call.get("y")])
        arrays = [data for data in given if type(data) is array_type()]
        self._objects.bytes_given_to_fit = sum(payload(data, self._adapters) or 0 for data in given)
        self._adapters.events.note("fit")
        self._recorder.reporter.note_workload(
            array_bytes=sum(array.nbytes for array in arrays),
            batch_size=batch_size and int(batch_size),
            dtype=str(call.model.compute_dtype),
            xla=call.model.jit_compile is True,
        )

    def _note_size(self, model: Any) -> None:
        """Notes the largest model so far."""
        size = parameter_count(model.weights) if model.built else 0
        if size > self._largest_model:
            self._largest_model = size
            self._recorder.reporter.note_workload(parameters=size)


def _flattened(nested: Any) -> list[Any]:
    """As Keras reads its arguments: a dict's values come in the order of their keys."""
    if isinstance(nested, Mapping):
        nested = [nested[key] for key in sorted(nested)]
    if not isinstance(nested, (Sequence, ValuesView)) or isinstance(nested, (str, bytes)):
        return [nested]
    return [leaf for item in nested for leaf in _flattened(item)]


def _batch_size_of(data: Any) -> int | None:
    size = batch_size_of(data) or dict(attributes(data)).get("batch_size")
    return int(size) if isinstance(size, Integral) else None
