"""When memray runs: once, for a few epochs of growth that no holder explains, within limits of time and memory."""

import atexit
import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise

from fitguard.inspection import allocations
from fitguard.journal.observations import Site
from fitguard.journal.records import BYTES_PER_BLOCK, Sample
from fitguard.log import log
from fitguard.recorder.reporter import Reporter
from fitguard.sizes import MIB
from fitguard.threads import start_hidden_thread

_SAMPLES = 3
_MOST_SAMPLES = 16
_ENOUGH_SECONDS = 30.0
_MOST_SECONDS = 90.0
# The samples that a verdict needs come first, since it cannot use those of a trace.
_LEAST_EPOCHS_BEFORE = 6
_LEAST_SAMPLES_BEFORE = 12
_LEAST_IDLE_SECONDS = 1.0
_POLL_SECONDS = 0.1
_HEADROOM = 512 * MIB


class Tracing:
    def __init__(self, reporter: Reporter, collect: Callable[[], object], memory_limit: int | None) -> None:
        self._reporter = reporter
        self._collect = collect
        self.limit = memory_limit
        self._trace: allocations.AllocationTrace | None = None
        self._sites: list[Site] | None = None
        self._start_at = math.inf
        self._has_begun = False
        self._small_objects = False
        self._started = 0.0
        self._wanted_rise = 0.0
        self._first_level: int | None = None
        self._samples = 0
        self._fit = 0
        self._by_epoch = True
        self._last_activity = 0.0
        self._longest_idle = 0.0
        self._stopping = threading.Lock()

    @property
    def is_running(self) -> bool:
        return self._trace is not None or self._sites is not None

    def begin(self, recent: Sequence[Sample]) -> None:
        """Starts the one trace, unless it is too early or too late. `recent` are the latest samples of one kind."""
        sample = recent[-1]
        only_fit_ends = sample.fit == 1 and sample.ends_epoch and sample.epochs_left == 0
        is_early = len(recent) < (_LEAST_EPOCHS_BEFORE if sample.ends_epoch else _LEAST_SAMPLES_BEFORE)
        if self._has_begun or is_early or only_fit_ends or not self._has_room(sample) or allocations.obstacle():
            return
        self._has_begun = True
        self._by_epoch = sample.ends_epoch
        # A leak that comes every few epochs is followed until a rise of the usual size has come.
        rises = sorted(after.held - before.held for before, after in pairwise(recent))
        usual = min(rises[-1], max(rises[-2], MIB))
        periodic = not sample.ends_epoch or sum(rises) / len(rises) < usual / 1.5
        self._wanted_rise = 0.7 * usual if periodic else -math.inf
        self._first_level = None
        self._fit = sample.fit
        earlier = recent[-4]
        small = BYTES_PER_BLOCK * ((sample.blocks or 0) - (earlier.blocks or 0))
        self._small_objects = small > (sample.held - earlier.held) / 3
        self._longest_idle = max(_LEAST_IDLE_SECONDS, 2 * max(b.time - a.time for a, b in pairwise(recent[-4:])))
        # Of a long epoch only the end is traced, since that is where callbacks run.
        self._start_at = time.monotonic() + max(0, (sample.seconds or 0) - _ENOUGH_SECONDS)
        self.tick()

    def tick(self) -> None:
        """Notes a step, and starts memray if its time has come."""
        self._last_activity = time.monotonic()
        if self._last_activity >= self._start_at:
            self._start_at = math.inf
            self._started = time.monotonic()
            # It refuses to start when the script runs memray itself, and has no build for some platforms.
            with self._reporter.guard("starting memray"), suppress(RuntimeError, ImportError):
                self._trace = allocations.AllocationTrace(small_objects=self._small_objects)
                self._last_activity = time.monotonic()
                log.debug("started memray")
                atexit.register(self.stop)
                start_hidden_thread(self._halt_when_training_ends, self._trace)

    def _halt_when_training_ends(self, trace: allocations.AllocationTrace) -> None:
        """Halts memray once steps and samples stay away, since nothing else tells that a loop was left."""
        while trace is self._trace:
            if time.monotonic() > min(self._last_activity + self._longest_idle, self._started + _MOST_SECONDS):
                with self._stopping, self._reporter.guard("stopping memray"):
                    trace.halt()
                return
            time.sleep(_POLL_SECONDS)

    def review(self, sample: Sample) -> list[Site] | None:
        """Notes a sample. Returns what was found, once tracing is over."""
        self._last_activity = time.monotonic()
        self._samples += sample.ends_epoch == self._by_epoch
        self._first_level = self._first_level or sample.held
        seen_enough = self._samples >= _SAMPLES and sample.held - self._first_level >= self._wanted_rise
        out_of_time = self._samples and time.monotonic() > self._started + _ENOUGH_SECONDS
        # The last sample of a fit must count, since it may show that the growth has ended.
        fit_ends = sample.ends_epoch and sample.epochs_left == 0 and sample.fit == self._fit
        halted = self._trace is not None and self._trace.is_halted
        if (
            halted
            or seen_enough
            or fit_ends
            or out_of_time
            or self._samples >= _MOST_SAMPLES
            or not self._has_room(sample)
        ):
            self.stop()
        return self.take_sites()

    def take_sites(self) -> list[Site] | None:
        sites = self._sites
        self._sites = None
        return sites

    def stop(self) -> None:
        self._start_at = math.inf
        trace = self._trace
        if trace is not None:
            self._trace = None
            self._sites = []
            atexit.unregister(self.stop)
            with self._stopping, self._reporter.guard("reading memray's trace"):
                self._collect()
                self._sites = trace.stop()

    def _has_room(self, sample: Sample) -> bool:
        return self.limit is None or (sample.need or 0) + _HEADROOM < self.limit
