"""Makes the parts that record one process. None of them refers back to it."""

import itertools
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from fitguard.checkpoints.inputs import Inputs
from fitguard.inspection.adapter import Adapter, Adapters
from fitguard.inspection.inspector import Inspector
from fitguard.inspection.use import UseMeter
from fitguard.journal.enums import Unit
from fitguard.journal.records import NO_PHASE, Framework, Phase, Record, Use
from fitguard.probes.software import installed_packages
from fitguard.recorder.cleanup import Cleaner, Collector
from fitguard.recorder.clock import Clock
from fitguard.recorder.headroom import HeadroomCheck
from fitguard.recorder.loop import Loop
from fitguard.recorder.peaks import PeakMeter, PeakPoller
from fitguard.recorder.profiler import Profiler
from fitguard.recorder.reporter import Reporter
from fitguard.recorder.scoring import Scoring
from fitguard.recorder.ticker import Ticker
from fitguard.recorder.trial import Trial
from fitguard.settings.assignment import Assignment
from fitguard.settings.settings import Settings


class Recorder:
    """Making one starts nothing and patches nothing. `assignment` is None outside `fitguard run`."""

    def __init__(self, make_adapter: Callable[["Recorder", str], Adapter], assignment: Assignment | None) -> None:
        self.assignment = assignment
        self.adapters = Adapters(partial(make_adapter, self))
        self.reporter = Reporter(assignment)
        self.collector = Collector()
        seconds = assignment.settings.trial if assignment else None
        self.trial = Trial(seconds, self.reporter) if seconds else None
        self.inputs = Inputs(assignment, self.reporter.write) if assignment and assignment.checkpoint_dir else None
        # Under `--on-leak stop`, it gives a ticker the judge that can stop the script.
        self.add_judge: Callable[[Ticker], None] = lambda ticker: None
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
        self.meter = UseMeter(self.adapters)
        self.clock = Clock(partial(self._new_phase, Unit.SECOND), self._ticks_so_far)
        self._training: Ticker | None = None
        self._loop: Loop | None = None
        self._worker_inspector: Inspector | None = None

    def new_ticker(self, settings: Settings, phase: Phase = NO_PHASE) -> Ticker:
        """One that nothing listens to yet."""
        peak = PeakMeter() if phase.unit == Unit.SECOND else self._peaks.new_meter()
        meter = self.meter if self.assignment else None
        return Ticker(phase, settings, self.reporter, self.adapters, self.cleaner, peak, meter)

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

    def finish(self) -> None:
        """Writes what can be known only at the end: whether the kept memory was used."""
        self.clock.stop()
        with self.reporter.guard("reading the marked pages"):
            holders = self.meter.result()
            if holders:
                self.reporter.write(Use(process=self.reporter.process, holders=holders))

    def note_fork(self) -> None:
        self.meter.forks += 1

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
        self._loop = Loop(training, Scoring(training, self._new_phase, self.reporter), self.trial)
        self._training = training
        self.reporter.note_workload(packages=installed_packages())
        self.add_judge(training)

    def _write(self, record: Record) -> None:
        self.reporter.write(record)
        if not self._has_sampled:  # The devices have started by now.
            self._has_sampled = True
            self.describe()

    def _new_phase(self, unit: Unit) -> Ticker:
        given = self.assignment.settings if self.assignment else Settings()
        settings = self._training.settings if self._training else given
        ticker = self.new_ticker(settings, Phase(number=next(self._phase_numbers), unit=unit))
        if unit == Unit.SECOND:
            ticker.listeners.append(self.reporter.write)
            self.add_judge(ticker)
        else:
            ticker.listeners.append(self._write)
        return ticker

    def _ticks_so_far(self) -> int | None:
        if self._training is None or self._loop is None:
            return 0
        training = self._training
        return None if training.drivers else training.steps + training.epochs_done + self._loop.scoring.calls
