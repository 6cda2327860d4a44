"""The MLflow run of one supervised script."""

import shlex
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fitguard.analysis.creep import RUNS_IN_A_TREND
from fitguard.analysis.job import MemberState
from fitguard.analysis.run import Run
from fitguard.reports import sentences
from fitguard.reports.environment import flattened
from fitguard.reports.files import REPORT_NAMES, write_reports
from fitguard.reports.report import Report, chosen_limit
from fitguard.schema import journal
from fitguard.schema.enums import Ending
from fitguard.schema.history import LAST
from fitguard.schema.log import log
from fitguard.schema.records import Compared, History, Record, ScriptRun, Start, Tracked
from fitguard.tracking.baselines import run_in_mlflow
from fitguard.tracking.client import end_run, open_run, set_tags
from fitguard.tracking.destination import Destination, stored_uri
from fitguard.tracking.drivers import missing_for_artifacts
from fitguard.tracking.jobs import ALIVE_TAG, JOB_TAG, LIMIT_TAG, SECONDS_BETWEEN_SIGNS_OF_LIFE, job_history
from fitguard.tracking.keys import valid_key
from fitguard.tracking.metrics import CURVE, summary_metrics
from fitguard.tracking.parent_run import ParentRun
from fitguard.tracking.points import Point, Points
from fitguard.tracking.progress import Progress
from fitguard.tracking.script_run_tags import ARTIFACTS, ScriptRunTags, report_address
from fitguard.tracking.verdict_tags import unconfirmed_tags, verdict_tags

_BATCH = 1000
_LONGEST_SUMMARY = 500
_WAIT_FOR_LEADER_SECONDS = 10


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
        self.parent = member and ParentRun(self._client, info, start, member, name, destination.run_id)
        given = None if member else destination.run_id
        self._given = [ScriptRun(process="", run_id=given)] if given else []
        if info.status != "RUNNING":
            self._client.update_run(info.run_id, "RUNNING")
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
        self._life_tags: dict[str, str] = {}
        self._verdict_tags: dict[str, str] = {}
        address = report_address(destination, info)
        self._script_runs = ScriptRunTags(self._client, stored_uri(destination.uri), self.run_id, address)
        self._reader = journal.Reader(journal_path)
        self._progress = Progress(start)
        self._unsent: list[Any] = []
        self._curve: list[Point] = []
        self._start_time = start.time
        self._points = Points()
        self.batches_sent = 0

    @property
    def record(self) -> Tracked:
        return Tracked(run_id=self.run_id, url=self.url)

    def send_new_samples(self, *, final: bool = False) -> None:
        if self._first_tags:
            set_tags(self._client, self.run_id, self._first_tags)
            self._first_tags = {}
        self._flush()
        for record in self._reader.read():
            self._progress.add(record)
            self._queue(self._points.of(record))
            if len(self._unsent) >= _BATCH:
                self._flush()
        if final:
            self._queue(self._points.in_place_of_epochs())
        self._flush()

    def send_progress(self) -> None:
        """Sends the verdict so far, and the report once a leak is confirmed."""
        so_far = self._progress.so_far() if self._progress.has_news else None
        if isinstance(so_far, Report):
            so_far.mlflow_run_id = self.run_id
            so_far.mlflow_url = self.url
            with tempfile.TemporaryDirectory() as folder:
                write_reports(Path(folder), so_far, self._progress.run)
                self._send_files(Path(folder), ("report.html", "report.md"))
            self._send_verdict(verdict_tags(so_far))
        elif so_far:
            self._send_verdict(unconfirmed_tags(so_far))
        self._progress.note_sent(so_far)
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
        if self.parent:
            self.parent.send_state(MemberState(run_id=self.run_id, alive_at=time.time()))

    def set_status(self, status: str) -> None:
        end_run(self._client, self.run_id, status)

    def finish(self, report: Report, folder: Path) -> None:
        """Sends the outcome, the last samples and the reports, in that order, since there may be little time left."""
        self._send_outcome(report)
        self.has_outcome = True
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
            set_tags(self._client, self.run_id, {"fitguard.script_run_ids": ",".join(report.script_mlflow_run_ids)})
        self.set_status(status)

    def _send_verdict(self, tags: dict[str, str]) -> None:
        tags = dict.fromkeys(self._verdict_tags, "") | tags  # What no longer holds is emptied.
        if tags != self._verdict_tags:
            set_tags(self._client, self.run_id, tags)
            self._verdict_tags = tags

    def _send_sign_of_life(self) -> None:
        moment = int(time.time()) // SECONDS_BETWEEN_SIGNS_OF_LIFE * SECONDS_BETWEEN_SIGNS_OF_LIFE
        tags = {ALIVE_TAG: str(moment), LIMIT_TAG: str(chosen_limit(self._progress.run) or "")}
        if tags != self._life_tags:
            set_tags(self._client, self.run_id, tags)
            self._life_tags = tags

    def _tag_script_runs(self, reports: Path | None = None) -> None:
        runs = [*self._given, *self._progress.run.script_runs]
        for _ in self._script_runs.send(runs, self._verdict_tags, self._curve, reports):
            self.batches_sent += 1

    def _send_reports(self, report: Report, folder: Path) -> None:
        from mlflow.entities import Metric, Param

        facts = {"env": report.environment, "on_leak": report.settings.on_leak, "tolerance": report.settings.tolerance}
        # A param can never change, and one conflict would lose the whole batch.
        logged = self._client.get_run(self.run_id).data.params
        params = {valid_key(key): str(value)[:500] for key, value in flattened(facts, "fitguard.") if value is not None}
        self._client.log_batch(self.run_id, params=[Param(*pair) for pair in params.items() if pair[0] not in logged])
        moment = int(self._start_time * 1000)
        summary = summary_metrics(report, self._points.keys)
        self._client.log_batch(self.run_id, metrics=[Metric(*pair, moment, 0) for pair in summary.items()])
        self._send_files(folder, REPORT_NAMES)

    def _send_files(self, folder: Path, names: Sequence[str]) -> None:
        for name in names:
            if (folder / name).exists() and not self.missing_driver:
                self._client.log_artifact(self.run_id, str(folder / name), ARTIFACTS)

    def _queue(self, points: Sequence[Point]) -> None:
        from mlflow.entities import Metric

        self._unsent += [Metric(*point) for point in points]
        self._curve += [point for point in points if point.key == CURVE]

    def _flush(self) -> None:
        while self._unsent:
            self._client.log_batch(self.run_id, metrics=self._unsent[:_BATCH])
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
