"""Follows prediction and evaluation outside training."""

import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from fitguard.journal.enums import Unit
from fitguard.recorder.reporter import Reporter
from fitguard.recorder.ticker import Ticker

# A stretch is sampled once it has outlasted all before it by this factor. So an actor's predictions between its
# training steps, and the validation after each epoch, soon cost nothing.
_LONGER = 1.5
_LEAST_CALLS = 2
_LEAST_STEPS = 8
_LEAST_STEPS_BETWEEN_SAMPLES = 4


class _Stretches:
    """Runs of calls, or of the steps inside a call. Each long one is a phase of its own."""

    def __init__(self, new_phase: Callable[[Unit], Ticker], unit: Unit) -> None:
        self._new_phase = new_phase
        self._unit = unit
        self._count = 0
        self._quiet_until: float = _LEAST_CALLS if unit == Unit.CALL else _LEAST_STEPS
        self._ticker: Ticker | None = None
        self._reading: tuple[weakref.ref[Any], int] | None = None

    def begin_reading(self, dataset: Any) -> None:
        self._reading = weakref.ref(dataset), self._count

    def advance(self) -> None:
        self._count += 1
        if self._count <= self._quiet_until:
            return
        ticker = self._ticker = self._ticker or self._new_phase(self._unit)
        if self._reading:
            dataset, ticker.steps = self._reading
            self._reading = None
            ticker.begin_reading(dataset())
        ticker.step(1 if self._unit == Unit.CALL else _LEAST_STEPS_BETWEEN_SAMPLES, count=self._count - ticker.steps)

    def end(self) -> None:
        self._quiet_until = max(self._quiet_until, _LONGER * self._count)
        self._count = 0
        ticker = self._ticker
        self._ticker = None
        if ticker:
            ticker.stop_tracing()


class Scoring:
    def __init__(self, training: Ticker, new_phase: Callable[[Unit], Ticker], reporter: Reporter) -> None:
        self._training = training
        self._guard = reporter.guard("watching predictions")
        self._calls = _Stretches(new_phase, Unit.CALL)
        self._steps = _Stretches(new_phase, Unit.STEP)
        self._trained = 0
        self.calls = 0
        # The thread that is inside `predict` or `evaluate`. A server's other threads only count their calls.
        self._inside: int | None = None

    @property
    def is_inside_call(self) -> bool:
        return self._inside == threading.get_ident()

    def begin_reading(self, dataset: Any) -> None:
        self._end_if_trained()
        (self._steps if self.is_inside_call else self._calls).begin_reading(dataset)

    def count(self) -> None:
        """Notes a call of a model or function that has returned, or a step inside `predict` or `evaluate`."""
        self.calls += 1
        with self._guard:
            self._end_if_trained()
            (self._steps if self.is_inside_call else self._calls).advance()

    @contextmanager
    def call(self) -> Iterator[None]:
        """Lies around `predict` or `evaluate`."""
        is_first = self._inside is None
        if is_first:
            self._inside = threading.get_ident()
        try:
            yield
        finally:
            if is_first:
                self._inside = None
                with self._guard:
                    self._steps.end()

    def _end_if_trained(self) -> None:
        trained = self._training.steps + self._training.epochs_done
        if trained != self._trained:
            self._trained = trained
            self._calls.end()
