"""Makes the parts that record one process. None of them refers back to it."""

import _thread
import itertools
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from fitguard.checkpoints.inputs import Inputs
from fitguard.inspection.adapter import Adapter, Adapters
from fitguard.inspection.inspector import Inspector
from fitguard.journal.enums import Unit
from fitguard.journal.records import NO_PHASE, Framework, Phase, Record
from fitguard.probes.software import installed_packages
from fitguard.recorder.cleanup import Cleaner, Collector
from fitguard.recorder.headroom import HeadroomCheck
from fitguard.recorder.loop import Loop
from fitguard.recorder.peaks import PeakPoller
from fitguard.recorder.profiler import Profiler
from fitguard.recorder.reporter import Reporter
from fitguard.recorder.scoring import Scoring
from fitguard.recorder.ticker import Driver, Ticker
from fitguard.settings.assignment import Assignment
from fitguard.settings.settings import Settings

_SECONDS_BETWEEN_TICKS = 2


class Recorder:
    """Making one starts nothing and patches nothing. `assignment` is None outside `fitguard run`."""

    def __init__(self, make_adapter: Callable[["Recorder", str], Adapter], assignment: Assignment | None) -> None:
        self.assignment = assignment
        self.adapters = Adapters(partial(make_adapter, self))
        self.reporter = Reporter(assignment)
        self.collector = Collector()
        self.inputs = Inputs(assignment, self.reporter.write) if assignment and assignment.checkpoint_dir else None
        # Each is called with the ticker of this process's training, once there is one.
        self.on_training: list[Callable[[Ticker], None]] = []
        self._described: dict[str, Any] = {}
        self.begin_process()

    def begin_process(self) -> None:
        """Makes the parts that a fork must not inherit."""
        self.reporter.name_process()
        self.cleaner = Cleaner(self.adapters, self.collector)
        self._peaks = PeakPoller()
        self.profiler = Profiler(self.adapters, self.reporter, self._peaks)
        self._phase_numbers = itertools.count(1)
        self._starting = threading.RLock()
        self._has_sampled = False
        self._training: Ticker | None = None
        self._loop: Loop | None = None
        self._worker_inspector: Inspector | None = None

    def new_ticker(self, settings: Settings, phase: Phase = NO_PHASE) -> Ticker:
        """One that nothing listens to yet."""
        return Ticker(phase, settings, self.reporter, self.adapters, self.cleaner, self._peaks.new_meter())

    def training(self) -> Ticker | None:
        """The ticker that all training in this process shares under `fitguard run`."""
        if self._training is None and self.assignment:
            with self._starting, self.reporter.guard("starting to watch", loses_sample=True):
                if self._training is None:
                    self._start_training(self.assignment)
        return self._training

    def loop(self) -> Loop | None:
        """The finder of a custom loop. None outside `fitguard run`, and while something else gives the ticks."""
        training = self._training or self.training()
        return None if training is None or training.drivers else self._loop

    def describe(self) -> None:
        """Writes what the frameworks say of themselves, if that has changed."""
        with self.reporter.guard("reading the environment"):
            facts = self.adapters.facts()
            if facts != self._described:
                self._described = facts
                self.reporter.write(Framework(process=self.reporter.process, facts=facts))

    def tick_by_clock(self) -> None:
        """For a process that only serves others, and so has no steps or epochs."""
        training = self.training()
        if training and not training.steps and not training.drivers:
            training.drivers.append(Driver.CLOCK)
            training.phase = Phase(unit=Unit.SECOND)
            _thread.start_new_thread(_tick_by_clock, (training,))  # Unseen by `threading`.

    def inspect_worker(self) -> None:
        """Answers the process above this one, which has seen its workers grow."""
        with self.reporter.guard("looking at a worker"):
            self.adapters.imported()
            self._worker_inspector = self._worker_inspector or Inspector(self.reporter.process, self.adapters)
            inspection = self._worker_inspector.inspect(0, 0)
            if inspection and inspection.holders:
                inspection.of_worker = True
                self.reporter.write(inspection)

    def _start_training(self, assignment: Assignment) -> None:
        training = self.new_ticker(assignment.settings)
        training.listeners.append(self._write)
        training.headroom = HeadroomCheck(assignment.chosen_limit)
        self._loop = Loop(training, Scoring(training, self._new_phase, self.reporter))
        self._training = training
        self.reporter.note_workload(packages=installed_packages())
        for prepare in self.on_training:
            prepare(training)

    def _write(self, record: Record) -> None:
        self.reporter.write(record)
        if not self._has_sampled:  # The devices have started by now.
            self._has_sampled = True
            self.describe()

    def _new_phase(self, unit: Unit) -> Ticker:
        settings = self._training.settings if self._training else Settings()
        ticker = self.new_ticker(settings, Phase(number=next(self._phase_numbers), unit=unit))
        ticker.listeners.append(self._write)
        return ticker


def _tick_by_clock(ticker: Ticker) -> None:
    started = time.monotonic()
    while True:
        time.sleep(_SECONDS_BETWEEN_TICKS)
        ticker.step(_SECONDS_BETWEEN_TICKS, count=round(time.monotonic() - started) - ticker.steps)
