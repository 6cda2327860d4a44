"""Finds the steps and epochs of a training loop that is not Keras' `fit`."""

import dis
import time
import weakref
from collections.abc import Callable, Mapping
from types import FrameType
from typing import Any

from fitguard.recorder.scoring import Scoring
from fitguard.recorder.ticker import Ticker
from fitguard.recorder.trial import Trial
from fitguard.source.user_code import is_user_file

_FOR_ITER = dis.opmap["FOR_ITER"]
_LEAST_STEPS_IN_A_PASS = 10
_FAST_STEP_SECONDS = 0.02
_MOST_QUIET_STEPS = 16
# Samples lie a twentieth of the run apart, so a delay of this part of it goes unnoticed.
_QUIET_DIVISOR = 100


class _Pass:
    def __init__(self, iterator: Any, dataset: Any, steps: int, on_drop: Callable[[object], None]) -> None:
        self.iterator = weakref.ref(iterator, on_drop)
        self.dataset = weakref.ref(dataset)
        self.first_step = steps
        self.feeds_training = False
        self.batches = 0


class Loop:
    """Counts a pass over a data set that trained the model as an epoch, unless the script marks its own."""

    def __init__(self, ticker: Ticker, scoring: Scoring, trial: Trial | None = None) -> None:
        self.trial = trial
        self.ticker = ticker
        self.scoring = scoring
        self._passes: list[_Pass] = []
        self._marked = False
        self._boundary_step: int | None = None
        # Up to this step there is nothing to do but count.
        self._quiet_until = 0
        self._timed_at = 0.0
        self._timed_step = 0

    @property
    def sees_epochs(self) -> bool:
        return bool(self._passes) or self._marked

    def begin_pass(self, iterator: Any, dataset: Any) -> None:
        self._close_abandoned()
        for again in [known for known in self._passes if known.iterator() is iterator]:  # Persistent workers reuse one.
            self._close(again, exhausted=False)
        self._passes.append(_Pass(iterator, dataset, self.ticker.steps, self._end_quiet))
        self._end_quiet()

    def end_pass(self, iterator: Any) -> None:
        for ended in [known for known in self._passes if known.iterator() is iterator]:
            self._close(ended, exhausted=True)

    def cuts_pass(self, iterator: Any, caller: FrameType, length: Callable[[Any], int | None]) -> bool:
        """In a trial: whether a pass should end now. `length` gives the real number of batches of its data set."""
        current = next((known for known in self._passes if known.iterator() is iterator), None)
        if self.trial is None or current is None:
            return False
        current.batches += 1
        # The script's own `next(iterator)` does not expect an end.
        is_for_loop = caller.f_code.co_code[caller.f_lasti] == _FOR_ITER
        if not is_for_loop and is_user_file(caller.f_code.co_filename):
            return False
        steps = self.ticker.steps - current.first_step
        if not steps:
            return self.trial.cuts_validation(current.batches)
        if self.trial.is_cut_by_library or current is not self._passes[0]:
            return False
        cuts = self.trial.cuts_epoch(steps, self.ticker)
        batches = length(current.dataset()) if cuts else None
        self.trial.plan(steps_per_epoch=batches and batches * steps // (current.batches - 1))
        return cuts

    def count_quiet_step(self) -> bool:
        """Counts a step and does no more, as for most steps of a fast loop. False if this one needs `step`."""
        if self.ticker.steps >= self._quiet_until:
            return False
        self.ticker.steps += 1
        return True

    def _end_quiet(self, dropped: object = None) -> None:
        self._quiet_until = 0

    def step(self) -> None:
        if self.trial:
            self.trial.begin()
        self._close_abandoned()
        for current in self._passes:
            # Only now is it certain that this pass feeds training.
            dataset = current.dataset() if not current.feeds_training else None
            if dataset is not None:
                current.feeds_training = True
                self.ticker.begin_reading(dataset)
        if self.ticker.steps == self._boundary_step:
            self.ticker.begin_epoch()
        self.ticker.step(_LEAST_STEPS_IN_A_PASS if self.sees_epochs else 1)
        now = time.monotonic()
        is_fast = now - self._timed_at < _FAST_STEP_SECONDS * (self.ticker.steps - self._timed_step)
        self._timed_at = now
        self._timed_step = self.ticker.steps
        self._quiet_until = self.ticker.steps + is_fast * min(_MOST_QUIET_STEPS, self.ticker.steps // _QUIET_DIVISOR)

    def begin_marked_epoch(self) -> None:
        self._marked = True
        self.ticker.begin_epoch()

    def mark_epoch(self, metrics: Mapping[str, Any]) -> None:
        if self.trial:
            self.trial.begin()
        if self._marked and self.ticker.steps == self._boundary_step:
            self.ticker.stop_if_asked()  # A loop whose steps are not seen has no other place to stop.
        # The first mark follows the end of the first pass, which has been counted already.
        if self._marked or self.ticker.steps != self._boundary_step:
            self._end_epoch(metrics)
        elif metrics:
            self.ticker.amend_epoch(metrics)
        self._marked = True

    def end_library_epoch(self, epochs_left: int | None) -> None:
        """A library's word for the end of an epoch, which the end of a pass or the script may have marked already."""
        self._marked = True
        self.ticker.epochs_left = epochs_left
        if self.ticker.steps != (self._boundary_step or 0):
            self._end_epoch({})

    def resume_after(self, epochs_done: int) -> None:
        self.ticker.number_epochs_on(epochs_done)

    def epochs_once_saved(self) -> int:
        """The epochs done, with one that `epochs` is about to mark: a loop saves at the end of its body."""
        return self.ticker.epochs_done + (self._marked and self.ticker.steps != self._boundary_step)

    def _close_abandoned(self) -> None:
        """Closes the passes that `break` left. Only once training goes on: else the script may be tearing down."""
        for ended in [known for known in self._passes if known.iterator() is None]:
            self._close(ended, exhausted=False)

    def _close(self, ended: _Pass, *, exhausted: bool) -> None:
        self._passes.remove(ended)
        if ended.feeds_training:
            self.ticker.end_reading(ended.dataset(), exhausted=exhausted)
        if not self._marked and self.ticker.steps > max(ended.first_step, self._boundary_step or 0):
            self._end_epoch({})

    def _end_epoch(self, metrics: Mapping[str, Any]) -> None:
        self._boundary_step = self.ticker.steps
        self._end_quiet()
        self.ticker.end_epoch(metrics)
