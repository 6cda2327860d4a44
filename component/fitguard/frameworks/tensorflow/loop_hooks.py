"""Tells the loop finder what TensorFlow is asked to do. Nothing here adds to a graph or changes a value."""

import sys
import time
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any

import tensorflow as tf

from fitguard.frameworks.tensorflow.objects import ITERATOR, TensorFlowObjects
from fitguard.frameworks.tensorflow.sources import file_names
from fitguard.inspection.events import Followed
from fitguard.inspection.objects import loaded, parameter_count
from fitguard.journal.observations import Event
from fitguard.recorder.recorder import Recorder
from fitguard.source.user_code import calling_line, is_keras_frame


class StepHooks:
    """Finds steps: an eager gradient of variables, or a call of a `tf.function` that was seen to trace one."""

    def __init__(self, recorder: Recorder, objects: TensorFlowObjects) -> None:
        self._recorder = recorder
        self._all = recorder.adapters
        self._objects = objects
        self._watching = recorder.reporter.guard("watching a custom loop", loses_sample=True)
        # Functions go by id, which is the quickest to look up at each step.
        self._training: set[int] = set()
        self._traces: dict[int, int] = {}
        # The functions that may take a new shape without a new trace.
        self._any_shape: set[int] = set()
        # Those that read batches of open shapes from an iterator, where they cannot be seen: each may be new.
        self._unseen_shapes: dict[int, Event] = {}
        # Shared by all threads, since a distribution strategy traces its replicas in threads of their own.
        self._running: list[Any] = []
        self._knows_size = False
        self._eager_steps = 0
        self._first_eager_step = 0.0

    def call(self, original: Callable[..., Any], function: Any, /, *args: Any, **kwargs: Any) -> Any:
        self._running.append(function)
        try:
            result = original(function, *args, **kwargs)
        finally:
            self._running.remove(function)
        key = id(function)
        traces = function.experimental_get_tracing_count()
        if traces != self._traces.get(key, 0):
            with self._recorder.reporter.guard("noting a trace"):
                self._note_trace(function, traces)
                self._objects.events.note_trace(function, args, kwargs)
                if args and _has_open_shapes(args[0]):
                    self._unseen_shapes[key] = Event(kind="new shape", location=calling_line())
        if key in self._unseen_shapes:
            self._all.events.add(self._unseen_shapes[key])
        elif key in self._any_shape:
            self._all.note_batch(args)
        if key not in self._training:
            self._score(sys._getframe(2))
        elif self._running:
            self._found_training()
        else:
            self._step()
        return result

    def signature(self, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Counts a call of a concrete function, such as the signature of a SavedModel."""
        result = original(*args, **kwargs)
        self._score(sys._getframe(2))
        return result

    def gradient(self, original: Callable[..., Any], tape: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = original(tape, *args, **kwargs)
        sources = args[1] if len(args) > 1 else kwargs["sources"]
        first = sources[0] if type(sources) is list and sources else sources
        if hasattr(first, "assign") or any(hasattr(source, "assign") for source in tf.nest.flatten(sources)):
            if not self._knows_size and self._recorder.loop():
                self._note_size(tf.nest.flatten(sources))
            if tf.executing_eagerly():
                self._objects.events.note_gradient(tape)
                self._count_eager_step()
            self._found_training()
        return result

    def run(self, original: Callable[..., Any], v1_session: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Counts a run of a `tf.compat.v1` session that fetches what an optimizer's `minimize` returned."""
        result = original(v1_session, *args, **kwargs)
        trains = False
        with self._watching:
            self._objects.graphs.add(v1_session.graph)
            known = set(map(id, v1_session.graph.get_collection(tf.compat.v1.GraphKeys.TRAIN_OP)))
            trains = any(
                id(fetch) in known or (isinstance(fetch, tf.Operation) and "init" not in fetch.name.lower())
                for fetch in tf.nest.flatten(args[0] if args else kwargs["fetches"])
            )
        loop = self._recorder.loop()
        if trains:
            self._step()
        elif loop:
            loop.scoring.count()
        return result

    def _score(self, caller: FrameType) -> None:
        loop = None if self._running else self._recorder.loop()
        # Keras calls functions of its own to build, adapt and update. Only those inside `predict` are steps.
        if loop and (loop.scoring.is_inside_call or not is_keras_frame(caller)) and tf.executing_eagerly():
            loop.scoring.count()

    def _step(self) -> None:
        loop = self._recorder.loop()
        if loop and not loop.count_quiet_step():
            with self._watching:
                loop.step()

    def _found_training(self) -> None:
        if tf.executing_eagerly():
            self._step()
            return
        for function in list(self._running):
            self._note_trace(function, self._traces.get(id(function), 0))
            self._training.add(id(function))

    def _note_trace(self, function: Any, traces: int) -> None:
        key = id(function)
        if key not in self._traces:
            weakref.finalize(function, self._forget, key)
        self._traces[key] = traces
        if function.input_signature is not None or traces > 1:
            self._any_shape.add(key)

    def _forget(self, key: int) -> None:
        del self._traces[key]
        self._training.discard(key)
        self._any_shape.discard(key)
        self._unseen_shapes.pop(key, None)

    def _note_size(self, trained: list[Any]) -> None:
        self._knows_size = True
        with self._recorder.reporter.guard("counting the parameters"):
            self._recorder.reporter.note_workload(parameters=parameter_count(trained))

    def _count_eager_step(self) -> None:
        self._eager_steps += 1
        self._first_eager_step = self._first_eager_step or time.monotonic()
        if self._eager_steps.bit_count() == 1:
            seconds = round(time.monotonic() - self._first_eager_step, 1)
            self._recorder.reporter.note_workload(eager_steps=self._eager_steps, eager_seconds=seconds)


class PassHooks:
    """Finds where a pass over a data set begins and ends."""

    def __init__(self, recorder: Recorder, objects: TensorFlowObjects) -> None:
        self._recorder = recorder
        self._all = recorder.adapters
        self._objects = objects
        self._watching = recorder.reporter.guard("watching a custom loop", loses_sample=True)
        self._noted = Followed()

    def begin(self, original: Callable[..., Any], dataset: Any) -> Any:
        iterator = original(dataset)
        with self._watching:
            if not tf.executing_eagerly():
                return iterator
            if type(iterator) is loaded(*ITERATOR):
                self._objects.iterators.add(iterator)
            loop = self._recorder.loop()
            if loop:
                loop.scoring.begin_reading(dataset)
            if loop and not _called_by_keras():
                loop.begin_pass(iterator, dataset)
                if self._recorder.inputs and dataset not in self._noted and hasattr(dataset, "_inputs"):
                    self._noted.add(dataset)
                    self._recorder.inputs.note_files(file_names(dataset))
        return iterator

    def advance(self, original: Callable[..., Any], iterator: Any) -> Any:
        loop = self._recorder.loop() if self._recorder.trial else None
        try:
            if loop and tf.executing_eagerly() and loop.cuts_pass(iterator, sys._getframe(2), _length):
                raise StopIteration
            batch = original(iterator)
        except StopIteration:
            with self._watching:
                loop = None if _called_by_keras() else self._recorder.loop()
                if loop:
                    loop.end_pass(iterator)
            raise
        self._all.note_batch(batch)
        return batch


def _length(dataset: Any) -> int | None:
    return max(0, int(dataset.cardinality())) if isinstance(dataset, tf.data.Dataset) else None


def _has_open_shapes(iterator: Any) -> bool:
    """Whether an iterator's batches may differ in more than their number of rows."""
    specs = tf.nest.flatten(iterator.element_spec) if isinstance(iterator, tf.data.Iterator) else []
    shapes = [spec.shape for spec in specs if hasattr(spec, "shape")]
    return any(shape.rank and None in shape.as_list()[1:] for shape in shapes)


def _called_by_keras() -> bool:
    """Whether Keras is on the stack: `evaluate`, `predict` and `adapt` read data sets too."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and not is_keras_frame(frame):
        frame = frame.f_back
    return frame is not None
