"""The MLflow run of one supervised script."""

import shlex
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from fitguard import journal
from fitguard.analysis.creep import RUNS_IN_A_TREND
from fitguard.analysis.job import MemberState
from fitguard.analysis.run import Run
from fitguard.journal.enums import Ending
from fitguard.journal.records import Compared, History, Record, ScriptRun, Start, Tracked
from fitguard.log import log
from fitguard.reports import sentences
from fitguard.reports.environment import flattened
from fitguard.reports.files import REPORT_NAMES
from fitguard.reports.pipeline_table import StepRow
from fitguard.reports.report import Report, chosen_limit
from fitguard.settings.settings import LAST
from fitguard.settings.tracking_uri import stored_uri
from fitguard.tracking.baselines import run_in_mlflow
from fitguard.tracking.client import open_run
from fitguard.tracking.destination import Destination
from fitguard.tracking.drivers import missing_for_artifacts
from fitguard.tracking.metrics import CURVE, Points, summary_metrics
from fitguard.tracking.parent_run import ParentRun
from fitguard.tracking.past_runs import (
    ALIVE_TAG,
    JOB_TAG,
    LIMIT_TAG,
    SECONDS_BETWEEN_SIGNS_OF_LIFE,
    TREE_CURVE,
    job_history,
)
from fitguard.tracking.pipeline_run import PARENT_TAG, PipelineRun
from fitguard.tracking.tags import ScriptRunTags, report_address, verdict_tags
from fitguard.tracking.writer import Point, RunWriter

_BATCH = 1000
_LONGEST_SUMMARY = 500
_WAIT_FOR_LEADER_SECONDS = 10


class Progress(NamedTuple):
    """What the supervisor's judge makes of a run that is still going."""

    tags: dict[str, str]
    # The reports by name, once a leak is confirmed.
    files: dict[str, bytes]


class MlflowRun:
    """Copies a journal and its reports into one MLflow run. Any call may fail and be repeated."""

    def __init__(self, destination: Destination, run: Run, journal_path: Path) -> None:
        start = run.start
        script = start.name or next(word for word in start.command if word != "-m")
        name = destination.run_name or Path(script).name
        member = start.member
        # In a distributed job, the name that was given stands for the whole job.
        own = replace(destination, run_name=member.name) if member else destination
        # A stored journal may name the given run as ours.
        known = None if run.mlflow_run_id == destination.run_id else run.mlflow_run_id
        self._client, info = open_run(own, name, start, known)
        self.parent = ParentRun(self._client, info, start, member, name, destination.run_id) if member else None
        given = None if member else destination.run_id
        self._given = [ScriptRun(process="", run_id=given)] if given else []
        self._writer = RunWriter(self._client, info.run_id)
        if info.status != "RUNNING":
            self._writer.status("RUNNING")
        self.destination = destination
        self.missing_driver = missing_for_artifacts(info.artifact_uri)
        self.has_outcome = False
        self.run_id: str = info.run_id
        self.url = destination.url_of(info.experiment_id, info.run_id)
        self.where_to_look = self.url or destination.ui_command
        log.debug("opened the MLflow run %s: %s", self.run_id, self.where_to_look)
        self._experiment_id = info.experiment_id
        self._job = (destination.job_name or name) + (f"/{member.name}" if member else "")
        job_tag = {} if self._job == info.run_name else {JOB_TAG: self._job}
        self._first_tags = _source_tags(start, script) | job_tag | dict(destination.tags)
        self._pipeline = self._pipeline_run(run)
        self._life_tags: dict[str, str] = {}
        self._verdict_tags: dict[str, str] = {}
        address = report_address(destination, info)
        self._script_runs = ScriptRunTags(self._client, stored_uri(destination.uri), self.run_id, address)
        self._reader = journal.Reader(journal_path)
        self._run = run
        self._sent_progress: Progress | None = None
        self._unsent: list[Point] = []
        self._curve: list[Point] = []
        self._start_time = start.time
        self._points = Points()
        self.batches_sent = 0

    def _pipeline_run(self, run: Run) -> PipelineRun | None:
        step = self.destination.step
        parent = self._client.get_run(self.run_id).data.tags.get(PARENT_TAG) if step else None
        if not (step and parent):
            return None
        row = StepRow(step=step, started=(run.attempt or run.start).time, run_id=self.run_id, url=self.url)
        row.limit_bytes = chosen_limit(run)
        row.is_trial = bool(run.settings.trial)
        return PipelineRun(self._client, parent, row)

    @property
    def record(self) -> Tracked:
        return Tracked(run_id=self.run_id, url=self.url)

    def send_new_samples(self, *, final: bool = False) -> None:
        if self._first_tags:
            self._writer.tags(self._first_tags)
            self._first_tags = {}
        self._flush()
        for record in self._reader.read():
            self._queue(self._points.of(record))
            if len(self._unsent) >= _BATCH:
                self._flush()
        if final:
            self._queue(self._points.in_place_of_epochs())
        self._flush()

    def send_progress(self, progress: Progress | None) -> None:
        if progress and progress is not self._sent_progress:
            with tempfile.TemporaryDirectory() as folder:
                for name, content in progress.files.items():
                    Path(folder, name).write_bytes(content)
                self._send_files(Path(folder), ("report.html", "report.md"))
            self._send_verdict(progress.tags)
            self._sent_progress = progress
        self._tag_script_runs()
        self._send_sign_of_life()

    def read_past(self, run: Run) -> list[Record]:
        """The job's history, and the baseline if it is still wanted."""
        history = job_history(self._client, self._experiment_id, self._job, {self.run_id, *run.mlflow_run_ids})
        records: list[Record] = [History(runs=history[-RUNS_IN_A_TREND:])]
        wanted = run.settings.baseline
        if wanted == LAST:
            passed = [past.run_id for past in history if past.passed]
            records.append(Compared(baseline=run_in_mlflow(self._client, passed[-1]) if passed else None))
        elif wanted and run.compared is None and (baseline := run_in_mlflow(self._client, wanted)):
            records.append(Compared(baseline=baseline))
        return records

    def send_heartbeat(self) -> None:
        if self._pipeline:
            self._pipeline.send()
        if self.parent:
            self.parent.send_state(MemberState(run_id=self.run_id, alive_at=time.time()))

    def set_status(self, status: str) -> None:
        self._writer.status(status)

    def finish(self, report: Report, folder: Path) -> None:
        """Sends the outcome, the last samples and the reports, in that order, since there may be little time left."""
        self._send_outcome(report)
        self.has_outcome = True
        if self._pipeline:
            self._pipeline.note_outcome(report)
            self._pipeline.send()
        ended = self._start_time + report.seconds
        sent = self.parent and self.parent.send_state(self._state(report, ended))
        self.send_new_samples(final=True)
        self._send_sign_of_life()
        self._send_reports(report, folder)
        self._tag_script_runs(folder)
        if self.parent:
            deadline = time.monotonic() + _WAIT_FOR_LEADER_SECONDS
            while not sent and time.monotonic() < deadline:
                time.sleep(1)
                sent = self.parent.send_state(self._state(report, ended))
            # TensorFlow fails every collective once a member is gone, so a crash may be due to another's death.
            self.parent.note_deaths(ended, wait=report.ending == Ending.CRASHED)

    def _state(self, report: Report, ended: float) -> MemberState:
        return MemberState(
            run_id=self.run_id,
            alive_at=ended,
            ending=report.ending,
            verdict=report.verdict,
            exit_code=report.exit_code,
            summary=f"{sentences.finding_sentence(report)[:_LONGEST_SUMMARY]} {sentences.outcome_line(report)}",
        )

    def _send_outcome(self, report: Report) -> None:
        status = "KILLED" if report.ending == Ending.INTERRUPTED else "FAILED" if report.exit_code else "FINISHED"
        self._send_verdict(verdict_tags(report))
        if report.script_mlflow_run_ids:
            self._writer.tags({"fitguard.script_run_ids": ",".join(report.script_mlflow_run_ids)})
        self.set_status(status)

    def _send_verdict(self, tags: dict[str, str]) -> None:
        tags = dict.fromkeys(self._verdict_tags, "") | tags  # What no longer holds is emptied.
        if tags != self._verdict_tags:
            self._writer.tags(tags)
            self._verdict_tags = tags

    def _send_sign_of_life(self) -> None:
        moment = int(time.time()) // SECONDS_BETWEEN_SIGNS_OF_LIFE * SECONDS_BETWEEN_SIGNS_OF_LIFE
        tags = {ALIVE_TAG: str(moment), LIMIT_TAG: str(chosen_limit(self._run) or "")}
        if tags != self._life_tags:
            self._writer.tags(tags)
            self._life_tags = tags

    def _tag_script_runs(self, reports: Path | None = None) -> None:
        runs = [*self._given, *self._run.script_runs]
        for _ in self._script_runs.send(runs, self._verdict_tags, self._curve, reports):
            self.batches_sent += 1

    def _send_reports(self, report: Report, folder: Path) -> None:
        facts = {"env": report.environment, "on_leak": report.settings.on_leak, "tolerance": report.settings.tolerance}
        self._writer.params(dict(flattened(facts, "fitguard.")))
        summary = summary_metrics(report, self._points.keys)
        self._writer.points(Point(*pair, int(self._start_time * 1000), 0) for pair in summary.items())
        self._send_files(folder, REPORT_NAMES)

    def _send_files(self, folder: Path, names: Sequence[str]) -> None:
        if not self.missing_driver:
            self._writer.files(folder / name for name in names if (folder / name).exists())

    def _queue(self, points: Sequence[Point]) -> None:
        self._unsent += points
        self._curve += [point for point in points if point.key in (CURVE, TREE_CURVE)]

    def _flush(self) -> None:
        while self._unsent:
            self._writer.points(self._unsent[:_BATCH])
            log.debug("sent %d points to MLflow", min(len(self._unsent), _BATCH))
            del self._unsent[:_BATCH]
            self.batches_sent += 1


def _source_tags(start: Start, script: str) -> dict[str, str]:
    tags = {
        "mlflow.source.name": script,
        "mlflow.source.type": "LOCAL",
        "mlflow.source.git.commit": start.git and start.git.commit,
        "mlflow.source.git.branch": start.git and start.git.branch,
        "fitguard.command": shlex.join(start.command),
    }
    return {name: value for name, value in tags.items() if value}
