"""Forecasts whether one more epoch fits in memory. That is a reason to warn and to save, and never to stop."""

from collections import deque
from itertools import pairwise

from fitguard.journal.records import Sample
from fitguard.probes import heap
from fitguard.probes.pressure import Pressure
from fitguard.probes.workers import exact_tree_size
from fitguard.sizes import MIB

_LEAST_RISE = MIB // 4
_TRIM_ABOVE = 0.7
_SAFETY_FACTOR = 1.25


class HeadroomCheck:
    def __init__(self, chosen_limit: int | None) -> None:
        self._pressure = Pressure(chosen_limit)
        self._held: deque[int] = deque(maxlen=3)
        self.next_epoch_fits = True

    @property
    def limit(self) -> int:
        return self._pressure.limits.limit

    def observe(self, sample: Sample) -> None:
        """Updates `next_epoch_fits`. A run that does not grow always fits, since its last epoch did."""
        if not sample.ends_epoch or sample.tree is None or sample.need is None:
            return
        if sample.need > _TRIM_ABOVE * self.limit:
            heap.trim()  # Near the limit, free pages are worth more than the time budget.
        self._pressure.refresh()
        self._held.append(sample.held_on_host)
        rise = min(after - before for before, after in pairwise(self._held)) if len(self._held) == 3 else 0
        # The epoch's peak may be no more than the rise itself, which is then not needed twice.
        wanted = sample.need - sample.tree + _SAFETY_FACTOR * rise
        self.next_epoch_fits = rise <= _LEAST_RISE or self._has_room(sample.tree, wanted)
        if not self.next_epoch_fits and sample.workers:
            self.next_epoch_fits = self._has_room(min(sample.tree, exact_tree_size()), wanted)

    def _has_room(self, tree: int, wanted: float) -> bool:
        room = self._pressure.headroom(tree, wanted)
        return room is None or room > wanted
