"""Gives every `fit` the two callbacks, however the script passes its own."""

from collections.abc import Callable
from typing import Any

from fitguard.training.callbacks import MemoryCleanup, MemoryMonitor
from fitguard.training.patching import wrap_method
from fitguard.training.supervision import Shield

# After self: x, y, batch_size, epochs, verbose, callbacks.
_CALLBACKS_POSITION = 5


def install(keras: Any) -> None:
    def fit(original: Callable[..., Any], model: Any, /, *args: Any, **kwargs: Any) -> Any:
        positional = len(args) > _CALLBACKS_POSITION
        given = args[_CALLBACKS_POSITION] if positional else kwargs.get("callbacks")
        if isinstance(given, keras.callbacks.CallbackList):
            # Keras uses this very object, and the script may read it afterwards: lend it a longer list.
            own, given.callbacks = given.callbacks, _with_ours(given.callbacks)
            try:
                return original(model, *args, **kwargs)
            finally:
                given.callbacks = own
        extended = _with_ours(given)
        if positional:
            args = (*args[:_CALLBACKS_POSITION], extended, *args[_CALLBACKS_POSITION + 1 :])
        else:
            kwargs["callbacks"] = extended
        return original(model, *args, **kwargs)

    wrap_method(keras.Model, "fit", fit)


def _with_ours(given: Any) -> Any:
    """A new list that ends in cleanup, then monitor. One that was added by hand stands in for ours."""
    with Shield("adding the callbacks", loses_sample=True):
        from tensorflow import nest

        callbacks = list(nest.flatten(given)) if given else []
        ours = [
            next((each for each in callbacks if isinstance(each, kind)), None) or kind()
            for kind in (MemoryCleanup, MemoryMonitor)
        ]
        return [each for each in callbacks if not isinstance(each, (MemoryCleanup, MemoryMonitor))] + ours
    return given
