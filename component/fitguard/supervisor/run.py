"""One run from start to end, over all the processes of the script that it takes."""

import logging
import os
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from fitguard.errors import FitguardError, UsageError
from fitguard.journal.enums import Ending, StopReason, Verdict
from fitguard.journal.past import Baseline
from fitguard.journal.records import FORMAT, Attempt, Compared, End, Review, Start
from fitguard.log import log
from fitguard.probes import host, process
from fitguard.probes.git import checkout_at
from fitguard.probes.pressure import read_limits
from fitguard.redaction import redact, redact_command
from fitguard.reports import html, terminal
from fitguard.reports.files import write_reports
from fitguard.reports.report import Report, build_report
from fitguard.settings.assignment import Assignment
from fitguard.settings.settings import LAST, Policy, Settings
from fitguard.supervisor.attempt import follow
from fitguard.supervisor.child import Child, Signals
from fitguard.supervisor.folders import Folders, claimed
from fitguard.supervisor.job import Job, Kind
from fitguard.supervisor.job_checks import check_job, membership
from fitguard.supervisor.live_verdict import LiveVerdict
from fitguard.supervisor.pythons import read_pythons
from fitguard.supervisor.resuming import changed_files, prune_finished_run
from fitguard.supervisor.rises import Rises
from fitguard.supervisor.run_journal import RunJournal
from fitguard.supervisor.source_review import review_sources
from fitguard.supervisor.usage import TreeUsage
from fitguard.supervisor.watch import Watch
from fitguard.tracking.baselines import named_run
from fitguard.tracking.destination import Destination
from fitguard.tracking.parent_run import SILENT_SECONDS
from fitguard.tracking.uploader import Uploader

_MOST_REMARKS = 50
_MOST_RESTARTS = 1000
_UPLOAD_SECONDS = 25.0
# A local store cannot be down, but creating one is slow, and other runs may be queueing for it.
_LOCAL_UPLOAD_SECONDS = 300.0
_INTERRUPTED_UPLOAD_SECONDS = 5.0


def supervise(
    job: Job, settings: Settings, destination: Destination, output: Path | None, checkpoints: Path | None = None
) -> tuple[Report, Path]:
    """Runs a job to its end. Returns the report, and the folder that it was written to."""
    check_job(job)
    if settings.trial:  # It must neither resume a real run nor leave anything to resume, and its peak is no measure.
        checkpoints = None
        policy = Policy.WARN if settings.on_leak in (Policy.WARN, Policy.RESTART) else Policy.FAIL
        settings = msgspec.structs.replace(settings, on_leak=policy, baseline=None)
    member = membership(settings, checkpoints)
    baseline = _named_baseline(settings, destination)
    chosen_limit = settings.memory_limit
    limits = read_limits(chosen_limit)
    shown = settings.baseline and redact(settings.baseline)
    settings = msgspec.structs.replace(settings, memory_limit=limits.limit, baseline=shown)
    log.debug("memory limit: %s", limits)
    with claimed(output, checkpoints, job) as folders:
        start = folders.earlier or Start(
            format=FORMAT,
            time=time.time(),
            command=redact_command([job.title] if job.title else job.command),
            settings=settings,
            host=host.host_facts(chosen_limit),
            directory=redact(str(job.directory.resolve())),
            identity=job.identity,
            tracking=destination.to_journal(),
            member=member,
            git=checkout_at(job.project),
            name=redact_command([job.name])[0],
            user=redact(host.user()),
            project_options=dict(job.project_options),
        )
        saves_to = folders.journal_folder if checkpoints else None
        if settings.on_leak == Policy.RESTART:
            saves_to = saves_to or folders.output / "checkpoints"
        journal = RunJournal(folders.journal, start, job.project)
        supervisor = _Supervisor(job, settings, destination, folders, journal, saves_to, chosen_limit)
        return supervisor.run(baseline), folders.output


def _named_baseline(settings: Settings, destination: Destination) -> Baseline | None:
    """Refuses one that does not exist. `last` is looked up later, since the script may choose the experiment."""
    if settings.baseline in (None, LAST):
        return None
    try:
        return named_run(str(settings.baseline), destination)
    except UsageError as error:
        raise UsageError(f"baseline: {error}") from None
    except FitguardError as error:
        terminal.warn(f"baseline: {error} Training is not affected.")
        return None


@dataclass
class _Supervisor:
    """Starts the script as often as it takes, and then reports on the run."""

    _job: Job
    _settings: Settings
    _destination: Destination
    _folders: Folders
    _journal: RunJournal
    _saves_to: Path | None
    _chosen_limit: int | None

    def __post_init__(self) -> None:
        self._run = self._journal.run
        self._interrupt_flag = self._folders.journal.with_name("interrupted")
        # Taken before the uploader configures MLflow through this process's environment.
        self._variables = {**os.environ, **self._job.variables}
        self._pythons = self._folders.journal.with_name("pythons")
        if self._job.kind is Kind.PROGRAM:
            self._variables["_FITGUARD_PYTHONS"] = str(self._pythons)

    def run(self, baseline: Baseline | None) -> Report:
        end = self._run.final_end
        if not self._folders.earlier:
            self._journal.write(self._run.start)
        if baseline and end is None:
            self._journal.write(Compared(baseline=baseline))
        output = self._folders.output
        kept_at = terminal.short_path(output) if self._job.outlives(output) else self._job.journal_address
        uploader = Uploader(self._destination, self._run, self._folders.journal, output, kept_at)
        self._verdict = LiveVerdict(self._journal, uploader.show)

        def note_interrupt() -> None:
            with suppress(OSError):
                self._interrupt_flag.touch()
            uploader.mark_killed()

        signals = Signals(on_interrupt=note_interrupt)
        trains = end is None
        if end is None:
            terminal.print_start(self._run.start, self._settings)
            end = self._train(signals)
            end.signal = signals.interrupted
            end.supervisor = process.unreclaimable(os.getpid())
            if self._job.kind is Kind.PROGRAM:
                self._journal.write(read_pythons(self._pythons))
            self._journal.check_whole()
            self._journal.write(end)
            if self._saves_to and self._run.final_end:
                with suppress(OSError):
                    prune_finished_run(self._saves_to)
        else:
            # It failed, or it would have been refused. A retry must never turn its leak into a pass.
            terminal.warn(f"the run in {self._saves_to} has ended already, so its verdict is repeated.")
        seconds = _LOCAL_UPLOAD_SECONDS if self._destination.sqlite_file else _UPLOAD_SECONDS
        if trains and not signals.interrupted:
            uploader.wait_for_past(seconds)
            self._journal.catch_up()
        report = build_report(self._run, end, self._run.settings)
        if trains and not signals.interrupted:
            self._review_source(report)
        terminal.print_summary(report, self._run)
        if self._publish(report) and self._job.outlives(self._folders.output):
            terminal.say(f"Report: {terminal.short_path(self._folders.output / 'report.html')}")
        signals.stop_catching()
        if signals.interrupted:
            seconds = _INTERRUPTED_UPLOAD_SECONDS
        elif report.worker:
            seconds += SILENT_SECONDS
        if uploader.close(report, lambda: self._publish(report), seconds) and uploader.mlflow_run:
            if report.worker and uploader.mlflow_run.parent:
                terminal.print_peers(report.worker, uploader.mlflow_run.parent.states)
            store = uploader.mlflow_run.destination.sqlite_file
            if store is None or self._job.outlives(store):
                terminal.say(f"MLflow: {uploader.mlflow_run.where_to_look}")
        return report

    def _review_source(self, report: Report) -> None:
        if report.verdict != Verdict.LEAK and report.ending != Ending.OUT_OF_MEMORY:
            return
        named = [place.file for finding in report.findings for place in finding.locations]
        generated = {name: Path(path) for path, name in self._job.shown_as.items()}
        names = named if self._job.kind is Kind.PROGRAM else [*named, self._job.file]
        files = {generated.get(name, self._job.directory / name).resolve(): name for name in names}
        report.review = review_sources(files)[:_MOST_REMARKS]
        self._journal.write(Review(remarks=report.review))

    def _train(self, signals: Signals) -> End:
        """Runs the script, and under `--on-leak restart` again for as long as that makes progress."""
        restart = False
        while True:
            end = self._attempt(signals, restart)
            if end.ending in (Ending.CRASHED, Ending.OUT_OF_MEMORY):  # A later attempt will ask for the checksums.
                self._journal.long_inputs.wait()
                self._journal.catch_up()
            stop = self._run.stop
            if stop and stop.reason == StopReason.REFUSED:
                terminal.say(f"giving up the restart: {stop.message}" if restart else stop.message, "red")
                return msgspec.structs.replace(end, ending=Ending.OUT_OF_MEMORY) if restart else end
            if end.ending != Ending.OUT_OF_MEMORY or self._settings.on_leak != Policy.RESTART or signals.interrupted:
                return end
            if not self._run.progressed or self._run.restarts >= _MOST_RESTARTS:
                terminal.say(
                    "giving up: no further epoch was saved before memory ran short. Raise the limit, or in a custom "
                    "loop use fitguard.Checkpoints.",
                    "red",
                )
                return end
            changed = changed_files(self._run, self._job)
            if changed:
                terminal.say(f"giving up the restart: {', '.join(changed)} changed during the run.", "red")
                return end
            terminal.warn(f"memory is short after {self._run.epochs} epochs: starting the script again.")
            restart = True

    def _attempt(self, signals: Signals, restart: bool) -> End:
        assignment = Assignment(
            journal=str(self._folders.journal),
            settings=self._settings,
            supervisor=os.getpid(),
            identity=self._job.identity,
            checkpoint_dir=str(self._saves_to) if self._saves_to else None,
            resumes=self._run.attempt is not None,
            role=self._run.start.member.role if self._run.start.member else None,
            project=str(self._job.project),
            started=time.time(),
            interrupt_flag=str(self._interrupt_flag),
            chosen_limit=self._chosen_limit,
            shown_as=dict(self._job.shown_as),
            verbose=log.isEnabledFor(logging.DEBUG),
        )
        self._journal.write(
            Attempt(time=time.time(), settings=self._settings, restart=restart, script=self._job.script_checksum)
        )
        usage = TreeUsage(self._chosen_limit)
        with Child(self._job, self._variables, assignment, signals) as child:
            log.debug("started %r as process %d, journal %s", self._run.start.command, child.pid, assignment.journal)
            threading.Thread(target=html.prepare, name="templates", daemon=True).start()
            rises = Rises(self._folders.journal, self._job.shown_as)
            return follow(child, self._journal, Watch(child, self._journal, self._verdict, rises, usage))

    def _publish(self, report: Report) -> bool:
        try:
            self._folders.store_journal()
            write_reports(self._folders.output, report, self._run)
        except OSError as error:
            terminal.warn(f"cannot write the report to {self._folders.output}: {error.strerror}.")
            return False
        return True
