"""The samples of one process, in memory that does not grow with the length of the run, and the count of epochs."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

from fitguard.journal.enums import Unit
from fitguard.journal.records import Sample, began_at

_MAX_CELLS = 128


class Track:
    """Samples along one axis. Past `_MAX_CELLS`, neighbours share a cell, and the lowest speaks for it."""

    def __init__(self, position: Callable[[Sample], float]) -> None:
        self.position = position
        self._cells: dict[float, tuple[int, Sample]] = {}
        self._width = 1 / 16  # The clock ticks in parts of a second.
        self._last: Sample | None = None

    def add(self, sample: Sample) -> None:
        if self._last is not None and self.position(sample) <= self.position(self._last):
            return
        self._last = sample
        self._offer(sample.live or sample.anonymous or 0, sample)
        while len(self._cells) > _MAX_CELLS:
            kept = self._cells.values()
            self._cells = {}
            self._width *= 2
            for size, lowest in kept:
                self._offer(size, lowest)

    def samples(self) -> list[Sample]:
        kept = [sample for _, sample in self._cells.values()]
        if self._last is not None and self.position(kept[-1]) < self.position(self._last):
            kept.append(self._last)
        return kept

    def _offer(self, size: int, sample: Sample) -> None:
        cell = self.position(sample) // self._width
        held = self._cells.get(cell)
        if held is None or size < held[0]:
            self._cells[cell] = size, sample


class Series:
    """The samples of a process's training, or of one of its other phases."""

    def __init__(self, process: str, phase: int = 0) -> None:
        self.process = process
        self.phase = phase
        self.by_epoch = Track(attrgetter("epochs"))
        self.by_step = Track(attrgetter("steps"))
        self.last: Sample | None = None
        # The time of the first sample.
        self.began: float | None = None
        self._least_held: int | None = None
        self.device_peaks: dict[str, int] = {}
        self.unread_devices: set[str] = set()
        self.tree_least: int | None = None
        self.tree_sum = self.tree_count = 0
        # For predictions that training followed: the most that the process has given back since.
        self.freed_since: int | None = None
        # The latest sample whose collection met a cycle, and the one with the collection before it.
        self.around_cycle: tuple[Sample, Sample] | None = None
        self._collected: Sample | None = None
        self.epochs_sampled = 0
        self.last_epoch_steps: float = 0
        self._boundary_step: float = 0

    @property
    def epochs(self) -> int:
        return self.last.epochs if self.last else 0

    @property
    def gained(self) -> int:
        """How far the last sample lies above the lowest."""
        return self.last.held - (self._least_held or 0) if self.last else 0

    @property
    def step_unit(self) -> str:
        return self.last.phase.unit if self.last else Unit.STEP

    @property
    def is_scoring(self) -> bool:
        return self.phase != 0

    @property
    def is_by_clock(self) -> bool:
        return self.step_unit == Unit.SECOND

    def note_later_training(self, sample: Sample) -> None:
        if self.last:
            self.freed_since = max(self.freed_since or 0, self.last.held - sample.held)

    def axis(self, per: str | None = None) -> tuple[str, Track]:
        """The track of that name, by default the one that shows the run better."""
        shows_epochs = len(self.by_epoch.samples()) >= min(5, len(self.by_step.samples()))
        per = per or ("epoch" if shows_epochs else self.step_unit)
        return per, self.by_epoch if per == "epoch" else self.by_step

    def add(self, sample: Sample) -> None:
        self.last = sample
        if sample.cycle and self._collected:
            self.around_cycle = self._collected, sample
        self._collected = sample if sample.cleanup.startswith("full") else self._collected
        self.began = sample.time if self.began is None else self.began
        self._least_held = min(self._least_held or sample.held, sample.held)
        for device, (_, peak) in sample.gpus.items():
            self.device_peaks[device] = max(peak, self.device_peaks.get(device, 0))
        self.unread_devices.update(sample.unread_devices)
        tree = sample.tree
        if tree:
            self.tree_sum += tree
            self.tree_count += 1
            self.tree_least = min(self.tree_least or tree, tree)
        if sample.ends_epoch:
            self.epochs_sampled += 1
            self.last_epoch_steps = sample.steps - self._boundary_step
            self._boundary_step = sample.steps
        # The two kinds are kept apart: between epochs an iterator's buffers are gone, and within one they are not.
        if sample.settled and not sample.traced:
            (self.by_epoch if sample.ends_epoch else self.by_step).add(sample)


@dataclass
class _Lane:
    process: str
    latest: float = 0.0
    epochs: int = 0


class EpochCount:
    """Counts a run's epochs. Processes that follow each other share a lane, and those side by side have one each."""

    def __init__(self) -> None:
        self._lanes: list[_Lane] = []

    @property
    def total(self) -> int:
        return max((lane.epochs for lane in self._lanes), default=0)

    def lane_of(self, process: str) -> int:
        known = [lane.process for lane in self._lanes]
        if process in known:
            return known.index(process)
        began = began_at(process)
        free = next((index for index, lane in enumerate(self._lanes) if lane.latest <= began), len(known))
        if free == len(known):
            self._lanes.append(_Lane(process))
        self._lanes[free].process = process
        return free

    def epochs_of(self, process: str) -> int:
        return self._lanes[self.lane_of(process)].epochs

    def add(self, sample: Sample) -> bool:
        """Counts an epoch. False for one that is trained a second time, because the first was not saved."""
        lane = self._lanes[self.lane_of(sample.process)]
        lane.latest = sample.time
        if sample.number is not None and sample.number <= lane.epochs:
            return False
        lane.epochs = sample.number or lane.epochs + 1
        return True
