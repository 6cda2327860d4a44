"""In a trial: says when to end an epoch early, and ends the script before the code that follows its training."""

import math
import time
from typing import Any, NoReturn

import msgspec

from fitguard.journal.enums import StopReason
from fitguard.journal.records import Plan
from fitguard.recorder.reporter import Reporter, stop_script
from fitguard.recorder.ticker import Ticker
from fitguard.recorder.training_statement import call_on_leaving, training_statement

# The epochs are cut so that this many fit in the time, with their validation.
_EPOCHS = 14
_LONGEST_EPOCH_SECONDS = 10.0
_VALIDATION_SHARE = 0.2
# The first steps of an epoch fill its buffers, so growth per step is measured from this one on.
_SETTLED_STEPS = 3


class Trial:
    def __init__(self, seconds: float, reporter: Reporter) -> None:
        self.has_begun = False
        self.ends_with_call = False
        # Set where a library counts the batches of an epoch itself, so that its loader must not end early.
        self.is_cut_by_library = False
        self._seconds = seconds
        self._reporter = reporter
        self._plan = Plan(process=reporter.process, epochs=None, steps_per_epoch=None, is_shortened=False)
        # All shortened epochs get the first one's number of steps, so that a steady leak rises evenly.
        self._length: int | None = None
        self._began: float | None = None
        self._validation_began = 0.0

    def begin(self, *, is_one_call: bool = False) -> None:
        """Notes that training has started. `is_one_call` says that the caller will call `end` when it returns."""
        if not self.has_begun:
            self.has_begun = True
            place = training_statement()
            if place and place.rounds and not is_one_call:
                self.plan(epochs=place.rounds)
            self.ends_with_call = is_one_call and not (place and place.is_loop)
            if place and not self.ends_with_call:
                call_on_leaving(place, self.end)

    def plan(self, *, epochs: int | None = None, steps_per_epoch: int | None = None) -> None:
        known = {"epochs": epochs, "steps_per_epoch": steps_per_epoch}
        self._write(**{name: int(value) for name, value in known.items() if value and 0 < value < math.inf})

    def cuts_epoch(self, steps: int, ticker: Ticker) -> bool:
        """Whether to end the epoch now that it has that many steps. It samples near the start and at the cut."""
        if steps < _SETTLED_STEPS:
            self._began = None
            return False
        if self._began is None:
            self._began = time.monotonic()
            ticker.sample_now()
        if self._length is None and steps > _SETTLED_STEPS and time.monotonic() > self._began + self._epoch_seconds:
            self._length = steps
        if self._length is None or steps < self._length:
            return False
        self._began = None
        self._write(is_shortened=True)
        ticker.sample_now()
        return True

    def cuts_validation(self, batches: int) -> bool:
        if batches <= 1:
            self._validation_began = time.monotonic()
        is_late = time.monotonic() > self._validation_began + _VALIDATION_SHARE * self._epoch_seconds
        return self.has_begun and batches >= _SETTLED_STEPS and is_late

    def end(self) -> NoReturn:
        stop_script(self._reporter, StopReason.TRIAL)

    @property
    def _epoch_seconds(self) -> float:
        """A job of few epochs gets longer ones, since it would else be over before anything shows."""
        few = self._plan.epochs if self._plan.epochs and self._plan.epochs < _EPOCHS / 2 else None
        return self._seconds / (few + 1) if few else min(_LONGEST_EPOCH_SECONDS, self._seconds / (1.5 * _EPOCHS))

    def _write(self, **changes: Any) -> None:
        plan = msgspec.structs.replace(self._plan, process=self._reporter.process, **changes)
        if plan != self._plan:
            self._plan = plan
            self._reporter.write(plan)
