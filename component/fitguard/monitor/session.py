"""All that fitguard keeps in one process of the script."""

from typing import TYPE_CHECKING

from fitguard.checkpoints.inputs import Inputs
from fitguard.monitor.backend import Backend
from fitguard.monitor.cleanup import Cleaner
from fitguard.monitor.collector import Collector
from fitguard.monitor.peaks import PeakPoller
from fitguard.monitor.profiler import Profiler
from fitguard.monitor.reporter import Reporter
from fitguard.probes.packages import installed_packages
from fitguard.schema.imports import own_imports
from fitguard.schema.log import show_log
from fitguard.schema.records import Workload
from fitguard.schema.settings import Assignment

# Each is imported where it is first needed, since most processes never train.
if TYPE_CHECKING:
    from fitguard.inspection.inspector import Inspector
    from fitguard.monitor.loop import Loop
    from fitguard.monitor.training import TrainingMonitor


class Session:
    """Making one starts nothing and patches nothing. `assignment` is None outside `fitguard run`."""

    def __init__(self, backend: Backend, assignment: Assignment | None = None) -> None:
        self.backend = backend
        self.assignment = assignment
        self.reporter = Reporter(assignment)
        self.collector = Collector()
        self.inputs = Inputs(assignment, self.reporter.write) if assignment and assignment.checkpoint_dir else None
        self.is_serving = False
        self._workload: dict[str, object] = {}
        self.begin_process()
        if assignment and assignment.verbose:
            show_log()

    def begin_process(self) -> None:
        """Makes the parts that a fork must not inherit."""
        self.reporter.name_process()
        self.cleaner = Cleaner(self.backend, self.collector)
        self.peaks = PeakPoller()
        self.profiler = Profiler(self.backend, self.reporter, self.peaks)
        self.worker_inspector: Inspector | None = None
        self._monitors: list[TrainingMonitor] = []
        self._loop: Loop | None = None
        self._loop_is_known = False

    def note_workload(self, **facts: object) -> None:
        """Writes those facts about the training that are known, and new."""
        new = {name: value for name, value in facts.items() if value not in (None, self._workload.get(name))}
        if new:
            self._workload |= new
            with self.reporter.guard("noting how the script trains"):
                self.reporter.write(Workload(facts=new))

    def supervised_monitor(self) -> "TrainingMonitor | None":
        """The monitor that all training in this process shares under `fitguard run`."""
        if self.assignment and not self._monitors:
            with own_imports():
                from fitguard.monitor.training import TrainingMonitor

                monitor = TrainingMonitor(self, self.assignment.settings, self.reporter.write, may_stop_script=True)
            self._monitors.append(monitor)
            self.note_workload(packages=installed_packages())
        # Two threads may get here together. Both end up with the first one's.
        return self._monitors[0] if self._monitors else None

    def current_loop(self) -> "Loop | None":
        """The custom loop. None outside `fitguard run`, and while a fit or something else sets the pace."""
        if not self._loop_is_known:
            self._start_loop()
        if self._loop is None:
            return None
        monitor = self._loop.monitor
        return None if monitor.fits_running or monitor.counts_rounds or monitor.by_time else self._loop

    def _start_loop(self) -> None:
        with self.reporter.guard("starting to watch", loses_sample=True):
            monitor = self.supervised_monitor()
            if monitor:
                with own_imports():
                    from fitguard.monitor.loop import Loop
                self._loop = self._loop or Loop(self, monitor)
        self._loop_is_known = True
