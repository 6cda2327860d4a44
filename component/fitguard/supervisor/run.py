"""One run from start to end."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from fitguard import journal
from fitguard.probes import host
from fitguard.probes.cgroup import memory_cgroup
from fitguard.records import FORMAT, End, Peak, Record, Start
from fitguard.redaction import redact, redact_command
from fitguard.reports import story, terminal
from fitguard.reports.files import write_reports
from fitguard.reports.report import Report, build_report
from fitguard.settings import Assignment, Settings
from fitguard.sizes import MIB
from fitguard.supervisor.child import INTERRUPTS, Child, script_environment
from fitguard.supervisor.job import Job, check_job, claim_output
from fitguard.supervisor.usage import TreeUsage
from fitguard.tracking.destination import Destination
from fitguard.tracking.uploader import Uploader
from fitguard.verdict.run import Run

_POLL_SECONDS = 0.1
# How long a stopped script may take over its `finally` blocks and `atexit` handlers.
_STOP_GRACE_SECONDS = 10.0
_UPLOAD_SECONDS = 25.0
# A local store cannot be down, but creating one is slow, and other runs may be queueing for it.
_LOCAL_UPLOAD_SECONDS = 300.0
_INTERRUPTED_UPLOAD_SECONDS = 5.0


def supervise(job: Job, settings: Settings, destination: Destination, output: Path | None) -> Report:
    check_job(job)
    limit = min(host.memory_limit(), settings.memory_limit or host.memory_limit())
    settings = msgspec.structs.replace(settings, memory_limit=limit)
    start = Start(
        format=FORMAT,
        time=time.time(),
        command=redact_command(job.command),
        settings=settings,
        host=host.host_facts(),
        directory=redact(str(job.directory.resolve())),
    )
    return _Supervisor(job, start, claim_output(output)).run(destination)


class _Supervisor:
    def __init__(self, job: Job, start: Start, journal_path: Path) -> None:
        self._job, self._journal, self._settings = job, journal_path, start.settings
        self._reader = journal.Reader(journal_path)
        self._run = Run(start)

    def run(self, destination: Destination) -> Report:
        self._write(self._run.start)
        terminal.print_start(self._run.start)
        assignment = Assignment(journal=str(self._journal), settings=self._settings, supervisor=os.getpid())
        child = Child(self._job, script_environment(self._job, assignment))
        uploader = Uploader(destination, self._run.start, self._journal)
        end = self._follow(child)
        self._write(end)

        report = build_report(self._run, end, self._settings)
        terminal.print_summary(report, self._run)
        if self._publish(report):
            terminal.say(f"Report: {os.path.relpath(self._journal.parent / 'report.html')}")
        seconds = _LOCAL_UPLOAD_SECONDS if destination.sqlite_file else _UPLOAD_SECONDS
        if child.interrupt:
            seconds = _INTERRUPTED_UPLOAD_SECONDS
        if uploader.close(report, lambda: self._publish(report), seconds) and uploader.mirror:
            terminal.say(f"MLflow: {uploader.mirror.where_to_look}")
        return report

    def _follow(self, child: Child) -> End:
        usage = TreeUsage(child.pid)
        oom_kills = memory_cgroup().oom_kills()
        kill_at = None
        while (status := child.wait(_POLL_SECONDS)) is None:
            self._catch_up()
            if (size := usage.read()) and size > (self._run.peak or 0) + MIB:
                self._write(Peak(size=size))
            if self._run.stop:
                kill_at = kill_at or time.monotonic() + _STOP_GRACE_SECONDS * self._run.stop.unwinds
                if time.monotonic() >= kill_at:
                    child.kill()
        self._catch_up()
        if self._run.stop:
            ending = "stopped"
        elif status == 128 + signal.SIGKILL and memory_cgroup().oom_kills() != oom_kills:
            ending = "out_of_memory"
        elif child.interrupt or status - 128 in INTERRUPTS:
            ending = "interrupted"
        else:
            ending = "crashed" if status else "finished"
        return End(time=time.time(), ending=ending, status=status)

    def _catch_up(self) -> None:
        warned = self._run.confirmed
        with suppress(OSError):
            self._run.extend(self._reader.read())
        if (leak := self._run.confirmed) and not warned:
            terminal.warn(f"leak confirmed: {story.growth_phrase(leak)}. {story.forecast_sentence(leak)}")

    def _write(self, record: Record) -> None:
        with suppress(OSError):  # A full disk costs the report, never the training.
            journal.append(self._journal, record)

    def _publish(self, report: Report) -> bool:
        try:
            write_reports(self._journal.parent, report, self._run)
        except OSError as error:
            terminal.warn(f"cannot write the report to {self._journal.parent}: {error.strerror}.")
            return False
        return True
