"""Keeps a recurring chore within a share of the time that passes."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Budget:
    def __init__(self, share: float, reserve: float, clock: Callable[[], float] = time.monotonic) -> None:
        """`reserve` is the seconds available at the start, and the most that can be saved up."""
        self.share = share
        self._reserve = reserve
        self._balance = reserve
        self._clock = clock
        self._updated = clock()

    def available(self, sparing: float = 0.0) -> bool:
        """`sparing` is the part of the reserve that must stay, for chores that matter more."""
        now = self._clock()
        self._balance = min(self._reserve, self._balance + self.share * (now - self._updated))
        self._updated = now
        return self._balance > sparing * self._reserve

    def spend(self, seconds: float) -> None:
        self._balance -= seconds

    @contextmanager
    def spending(self) -> Iterator[None]:
        """Charges this thread's processor time, so that a busy machine does not use the budget up."""
        started = time.thread_time()
        try:
            yield
        finally:
            self.spend(time.thread_time() - started)
