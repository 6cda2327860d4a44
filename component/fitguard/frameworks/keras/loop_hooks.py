"""Tells the loop finder what a model does outside `fit`: its predictions, evaluations and single steps."""

import sys
from collections.abc import Callable
from typing import Any

from fitguard.frameworks.keras.objects import KerasObjects, under_keras
from fitguard.recorder.recorder import Recorder
from fitguard.source.user_code import is_keras_frame


class LoopHooks:
    def __init__(self, recorder: Recorder, objects: KerasObjects) -> None:
        self._recorder = recorder
        self._adapters = recorder.adapters
        self._objects = objects
        self._called_models = objects.called_models
        self._framework = under_keras(recorder.adapters)
        self._watching = recorder.reporter.guard("watching a custom loop", loses_sample=True)
        # The calls of models that are running, one inside the other.
        self._running: list[None] = []

    def score(self, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        loop = self._recorder.loop()
        if loop is None or loop.scoring.is_inside_call:
            return original(*args, **kwargs)
        with loop.scoring.call():
            result = original(*args, **kwargs)
        loop.scoring.count()
        return result

    def call(self, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Counts `model(batch)`, if it runs eagerly on real data."""
        if self._framework.is_tracing():  # First, since PyTorch would compile the rest of this along.
            return original(*args, **kwargs)
        self._running.append(None)
        try:
            result = original(*args, **kwargs)
        finally:
            self._running.pop()
        if self._running:
            return result
        if args[0] not in self._called_models:
            self._called_models.add(args[0])
            with self._recorder.reporter.guard("noting a model"):
                self._objects.note_architecture(args[0])
        self._adapters.note_batch(args[1:])
        first = next(iter(result.values() if type(result) is dict else result), None) if _is_many(result) else result
        loop = self._recorder.loop()
        if loop and self._adapters.shape_of(first) is not None and not is_keras_frame(sys._getframe(2)):
            loop.scoring.count()
        return result

    def train_step(self, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        with self._watching:
            self._objects.note_training(args[0])
        result = original(*args, **kwargs)
        loop = None if self._framework.sees_steps else self._recorder.loop()
        if loop and not loop.count_quiet_step():
            with self._watching:
                loop.step()
        return result

    def score_step(self, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        loop = None if self._framework.sees_steps else self._recorder.loop()
        if loop and loop.scoring.is_inside_call:
            loop.scoring.count()
        return original(*args, **kwargs)


def _is_many(outputs: Any) -> bool:
    return type(outputs) in (tuple, list, dict)
