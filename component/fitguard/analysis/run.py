"""A whole run, folded from its journal, and the verdict and exit code that follow from it."""

import signal
from collections.abc import Iterable
from typing import Any

import msgspec

from fitguard.analysis.assess import NO_EPOCH, SAMPLES_MISSING, assess
from fitguard.analysis.combine import combine
from fitguard.analysis.evidence import evidence_of
from fitguard.analysis.findings import Assessment
from fitguard.analysis.series import EpochCount, Series
from fitguard.checkpoints.fingerprints import SavedInputs
from fitguard.errors import EXIT_INCONCLUSIVE, EXIT_LEAK, EXIT_OUT_OF_MEMORY, EXIT_REGRESSION
from fitguard.journal.enums import Ending, Obstacle, Resource, StopReason, Verdict
from fitguard.journal.observations import Location, Reads, Remark, SourceLines, Stack
from fitguard.journal.past import PastRun
from fitguard.journal.records import (
    Attempt,
    Compared,
    End,
    Exhausted,
    Fault,
    Framework,
    History,
    Inspection,
    Peak,
    Plan,
    Profile,
    Pythons,
    Record,
    Resized,
    Review,
    Rise,
    Sample,
    Saved,
    ScriptRun,
    SeriesKey,
    StacksUnread,
    Stage,
    Start,
    Stop,
    Thresholds,
    Tracked,
    Usage,
    Use,
    Workload,
)
from fitguard.settings.settings import Policy, Settings, with_monitors

_NEAR_LIMIT = 0.75
_NO_PYTHON = (
    "The command ran no Python, so nothing was checked. If it did run one, install fitguard for it, "
    "and start it without -S and with the environment's variables."
)


class Run:
    def __init__(self, start: Start) -> None:
        self.start = start
        self.series: dict[SeriesKey, Series] = {}
        self.framework: dict[str, Any] = {}
        self.workload: dict[str, Any] = {}
        self.inspections: list[Inspection] = []
        self.plan: Plan | None = None
        self.uses: dict[str, dict[str, Reads]] = {}
        self.profiles: dict[tuple[str, str], Profile] = {}
        self.remarks: list[Remark] = []
        self.faults: list[Fault] = []
        self.script_runs: list[ScriptRun] = []
        self.pythons: Pythons | None = None
        self.mlflow_run_id: str | None = None
        # A run that is sent to a second store has two.
        self.mlflow_run_ids: set[str] = set()
        self.mlflow_url: str | None = None
        self.at_peak: Usage | None = None
        self.curve: list[Usage] = []
        self.rises: list[Rise] = []
        self.stages: dict[Location, Stage] = {}
        self.obstacle: Obstacle | None = None
        self.source: SourceLines = {}
        self._stacks: dict[Stack, Stack] = {}
        self.history: list[PastRun] = []
        self.compared: Compared | None = None
        self.attempt: Attempt | None = None
        self.restarts = 0
        # Whether this attempt has saved a checkpoint that no earlier one had.
        self.progressed = False
        # The resource that ran short, by process.
        self.out_of_memory: dict[str, str] = {}
        self.exhausted: Exhausted | None = None
        self.inputs = SavedInputs()
        self.attempt_processes: set[str] = set()
        self._monitors: dict[str, Settings] = {}
        self._scoring: dict[str, list[Series]] = {}
        self._resized_to: int | None = None
        self._marks: set[str] = set()
        self._count = EpochCount()
        # Counts the records that can change the live verdict, or where it is shown.
        self.news_count = 0
        self.stop: Stop | None = None
        self.end: End | None = None

    @property
    def epochs(self) -> int:
        return self._count.total

    @property
    def peak(self) -> int | None:
        return self.at_peak.size if self.at_peak else None

    @property
    def settings(self) -> Settings:
        """Those of the latest attempt, with the latest limit: a retry or a resize may have given it more memory."""
        settings = (self.attempt or self.start).settings
        return msgspec.structs.replace(settings, memory_limit=self._resized_to) if self._resized_to else settings

    @property
    def final_end(self) -> End | None:
        """The end of a run that has nothing left to resume."""
        return self.end if self.end and self.end.ending in (Ending.FINISHED, Ending.STOPPED) else None

    @property
    def main_series(self) -> Series | None:
        """That of the process which trained longest."""
        return max(self.series.values(), key=_training_done, default=None)

    def settings_of(self, process: str, given: Settings) -> Settings:
        """The run's settings, with those of the script's own monitor for what the user did not give."""
        own = self._monitors.get(process)
        return with_monitors(given, own) if own else given

    def _add_sample(self, sample: Sample) -> None:
        if sample.key not in self.series:
            self.series[sample.key] = Series(*sample.key)
            self.attempt_processes.add(sample.process)
            if sample.phase.number:
                self._scoring.setdefault(sample.process, []).append(self.series[sample.key])
        self.series[sample.key].add(sample)
        for predictions in () if sample.phase.number else self._scoring.get(sample.process, ()):
            predictions.note_later_training(sample)
        if sample.cycle:
            self.source.setdefault(sample.cycle.location.file, {}).update(sample.cycle.lines)
        if sample.ends_epoch:
            self._count.add(sample)

    def extend(self, records: Iterable[Record]) -> None:
        for record in records:
            self.add(record)

    def add(self, record: Record) -> None:
        self.inputs.add(record)
        self.news_count += isinstance(record, (Sample, Inspection, Tracked))
        if isinstance(record, (Rise, Stage, Exhausted, Inspection)):
            for file, lines in record.source.items():
                self.source.setdefault(file, {}).update(lines)
        match record:
            case Sample():
                self._add_sample(record)
            case Thresholds():
                self._monitors[record.process] = record.settings
            case Attempt():
                self.attempt = record
                self.stop = self.end = self.exhausted = self._resized_to = None
                self.progressed = False
                self.restarts += record.restart
                self.attempt_processes = set()
            case Saved():
                self.progressed |= record.mark not in self._marks
                self._marks.add(record.mark)
            case Inspection():
                self.inspections.append(record)
            case Plan():
                self.plan = record
            case Use():
                self.uses[record.process] = record.holders
            case Profile():
                self.profiles[record.process, record.name] = record
            case Workload():
                self.workload |= record.facts
            case Review():
                self.remarks = record.remarks
            case Peak():
                self.at_peak = record if record.size > (self.peak or 0) else self.at_peak
            case Usage():
                self.curve.append(record)
            case Rise():
                record.stack = self._stacks.setdefault(record.stack, record.stack)  # A loop repeats the same few.
                self.rises.append(record)
            case Stage():
                self.stages[record.location] = record
            case StacksUnread():
                self.obstacle = record.obstacle
            case History():
                self.history = record.runs
            case Compared():
                self.compared = record
            case Resized():
                self._resized_to = record.limit
            case Framework():
                self.framework = record.facts
            case Fault() if record not in self.faults:
                self.faults.append(record)
            case ScriptRun():
                self.script_runs.append(record)
            case Pythons():
                self.pythons = record
            case Tracked(run_id=str() as run_id):
                self.mlflow_run_id = run_id
                self.mlflow_run_ids.add(run_id)
                self.mlflow_url = record.url
            case Stop():
                self.stop = self.stop or record
                if record.reason == StopReason.MEMORY:
                    self.out_of_memory |= dict.fromkeys(self.attempt_processes, record.resource)
            case Exhausted():
                self.exhausted = record
            case End():
                self.end = record


def _training_done(series: Series) -> tuple[bool, bool, int, int]:
    return not series.is_scoring, not series.is_by_clock, series.epochs, series.tree_count


def assess_run(run: Run, settings: Settings, end: End | None = None) -> Assessment:
    """The worst of the processes' verdicts. Each is judged alone, so one that has ended adds nothing to the next."""
    end = end or run.end
    inspections = _with_reads(run) if end and end.ending == Ending.FINISHED else run.inspections
    exhausted = dict(run.out_of_memory)
    if end and end.ending == Ending.OUT_OF_MEMORY:  # The kernel's kill leaves no record of a stop.
        exhausted = dict.fromkeys(run.attempt_processes, Resource.MEMORY) | exhausted
    assessed = [
        (series, assess(series, run.settings_of(name, settings), inspections, exhausted=exhausted.get(name)))
        for (name, _), series in run.series.items()
    ]
    expects_model = "expects_model" in run.workload and "serves" not in run.workload
    assessment = combine(assessed, expects_model=expects_model)
    is_brief = bool(assessed) and all(series.is_by_clock and not evidence_of(series) for series, _ in assessed)
    if is_brief and not expects_model and end and end.ending == Ending.FINISHED:
        assessment = Assessment(verdict=Verdict.CLEAN)  # It did all its work in too little time to leak.
    has_gaps = any(series.epochs_sampled < series.epochs for series in run.series.values())
    lacks_samples = has_gaps or any(fault.lost_sample for fault in run.faults)
    doubt = SAMPLES_MISSING if lacks_samples else _unwatched(run)
    trains = any(series.step_unit == "step" and not series.is_scoring for series in run.series.values())
    is_cut_short = end is not None and end.ending not in (Ending.FINISHED, Ending.TRIAL)
    if trains and is_cut_short and not run.epochs and assessment.verdict == Verdict.CLEAN:
        doubt = doubt or NO_EPOCH
    if doubt and assessment.verdict != Verdict.LEAK:
        return msgspec.structs.replace(assessment, verdict=Verdict.INCONCLUSIVE, reason=doubt)
    return assessment


def _with_reads(run: Run) -> list[Inspection]:
    """Only a job that has finished has had its chance to use what it kept."""
    replace = msgspec.structs.replace
    return [
        replace(
            found, holders=[replace(one, reads=run.uses[found.process].get(one.path, Reads())) for one in found.holders]
        )
        if found.process in run.uses
        else found
        for found in run.inspections
    ]


def _unwatched(run: Run) -> str | None:
    """Why a command's training may have gone unseen. A helper's Python that imports no framework does not count."""
    pythons = run.pythons
    if pythons is None:
        return None
    if not pythons.started and not run.series:
        return _NO_PYTHON
    lacking = pythons.unwatched_training or ([] if run.series else pythons.unwatched)
    if not lacking:
        return None
    return f"The command ran {lacking[0]}, which cannot import fitguard. Install fitguard for that Python."


def presumed_end(run: Run) -> End:
    """The end of a run whose supervisor was killed. If it was close to its limit then, that is why."""
    times = [series.last.time for series in run.series.values() if series.last]
    times += [usage.time for usage in run.curve[-1:]] + [rise.time for rise in run.rises[-1:]]
    latest = max(times, default=run.start.time)
    limit = run.settings.memory_limit
    near_limit = limit and run.peak and run.peak > _NEAR_LIMIT * limit
    return End(
        time=latest, ending=Ending.OUT_OF_MEMORY if near_limit else Ending.INTERRUPTED, status=EXIT_OUT_OF_MEMORY
    )


def exit_code(
    end: End, verdict: str, settings: Settings, *, takes_too_much: bool = False, is_uncompared: bool = False
) -> int:
    if end.ending == Ending.STOPPED:
        return EXIT_LEAK
    if end.ending == Ending.OUT_OF_MEMORY and not end.keeps_status:
        return EXIT_LEAK if verdict == Verdict.LEAK else EXIT_OUT_OF_MEMORY
    if end.status:
        return end.status
    if verdict == Verdict.LEAK and settings.on_leak in (Policy.FAIL, Policy.STOP):
        return EXIT_LEAK
    if end.ending == Ending.INTERRUPTED:
        return 128 + (end.signal or signal.SIGTERM)
    if takes_too_much:
        return EXIT_REGRESSION
    return EXIT_INCONCLUSIVE if (verdict == Verdict.INCONCLUSIVE or is_uncompared) and settings.require_verdict else 0
