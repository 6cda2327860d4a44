"""Tells the loop finder what TensorFlow is asked to do. Nothing here adds to a graph or changes a value."""

import sys
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any

from fitguard.diagnosis.events import events, shape_of
from fitguard.training.loops import current_loop
from fitguard.training.patching import wrap_method
from fitguard.training.supervision import Shield
from fitguard.training.workload import EagerSteps

_watching = Shield("watching a custom loop", loses_sample=True)


def install(tf: Any) -> None:
    _hook_steps(tf)
    _hook_sessions(tf)
    _hook_passes(tf)


def _step() -> None:
    with _watching:
        if loop := current_loop():
            loop.step()


def _hook_steps(tf: Any) -> None:
    """A step is an eager gradient of variables, or a call of a `tf.function` that was seen to trace one."""
    training: weakref.WeakSet[Any] = weakref.WeakSet()
    # Shared by all threads, since a distribution strategy traces its replicas in threads of their own.
    running: list[Any] = []
    eager_steps = EagerSteps()

    def call(original: Callable[..., Any], function: Any, /, *args: Any, **kwargs: Any) -> Any:
        traces = function.experimental_get_tracing_count()
        running.append(function)
        try:
            result = original(function, *args, **kwargs)
        finally:
            running.remove(function)
        if function.experimental_get_tracing_count() > traces:
            with Shield("noting a trace"):
                events.note_trace(function, args, kwargs)
        if function in training:
            with Shield("noting a batch"):
                events.note_batch(shape_of(args[0]) if args else None)
            found_training()
        return result

    def gradient(original: Callable[..., Any], tape: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = original(tape, *args, **kwargs)
        sources = args[1] if len(args) > 1 else kwargs["sources"]
        if any(hasattr(source, "assign") for source in tf.nest.flatten(sources)):
            if tf.executing_eagerly():
                eager_steps.count()
            found_training()
        return result

    def found_training() -> None:
        if tf.executing_eagerly():
            _step()
        else:
            training.update(list(running))

    wrap_method(type(tf.function(install)), "__call__", call)
    wrap_method(tf.GradientTape, "gradient", gradient)


def _hook_sessions(tf: Any) -> None:
    """In a `tf.compat.v1` session, a step is a run that fetches what an optimizer's `minimize` returned."""

    def run(original: Callable[..., Any], session: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = original(session, *args, **kwargs)
        trains = False
        with _watching:
            known = {id(each) for each in session.graph.get_collection(tf.compat.v1.GraphKeys.TRAIN_OP)}
            trains = any(
                id(fetch) in known or (isinstance(fetch, tf.Operation) and "init" not in fetch.name.lower())
                for fetch in tf.nest.flatten(args[0] if args else kwargs["fetches"])
            )
        if trains:
            _step()
        return result

    wrap_method(tf.compat.v1.Session.__base__, "run", run)


def _hook_passes(tf: Any) -> None:
    from tensorflow.python.data.ops.iterator_ops import OwnedIterator
    from tensorflow.python.distribute import input_lib

    def begin(original: Callable[..., Any], dataset: Any) -> Any:
        iterator = original(dataset)
        with _watching:
            if tf.executing_eagerly() and not _called_by_keras() and (loop := current_loop()):
                loop.begin_pass(iterator, dataset)
        return iterator

    def advance(original: Callable[..., Any], iterator: Any) -> Any:
        try:
            return original(iterator)
        except StopIteration:
            with _watching:
                if not _called_by_keras() and (loop := current_loop()):
                    loop.end_pass(iterator)
            raise

    for dataset_type in (tf.data.Dataset, input_lib.DistributedDataset, input_lib.DistributedDatasetsFromFunction):
        wrap_method(dataset_type, "__iter__", begin)
    for iterator_type in (OwnedIterator, input_lib.DistributedIteratorBase):
        wrap_method(iterator_type, "__next__", advance)


def _called_by_keras() -> bool:
    """`evaluate`, `predict` and `adapt` read data sets too."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and not frame.f_globals.get("__name__", "").startswith(("keras.", "tf_keras.")):
        frame = frame.f_back
    return frame is not None
