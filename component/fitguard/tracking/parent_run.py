"""The MLflow run that stands for a whole distributed job, with a child for each member."""

import time
from dataclasses import dataclass, field
from typing import Any

import msgspec

from fitguard.analysis.job import MemberState, assess_job
from fitguard.journal.enums import Ending
from fitguard.journal.records import Start
from fitguard.reports.markdown import job_description
from fitguard.settings.cluster import Member
from fitguard.tracking.client import find_or_create_run, journal_key
from fitguard.tracking.writer import RunWriter

HEARTBEAT_SECONDS = 5.0
SILENT_SECONDS = 4 * HEARTBEAT_SECONDS
_JOB_TAG = "fitguard.job"
_STATE_TAG = "fitguard.workers."
# Holds the last sign of life of a member that fell silent, so a later sign takes it back.
_SILENT_TAG = "fitguard.silent."
_LATE_SECONDS = 600
_MOST_ROUNDS = 5


@dataclass
class ParentRun:
    """Keeps one member's state in a tag of the job's run, and sums up all states there. The leader creates the run."""

    _client: Any
    _child: Any
    _start: Start
    _member: Member
    _name: str
    # The run of MLFLOW_RUN_ID, which only gets the verdict.
    _given_id: str | None
    _run_id: str | None = None
    _linked: bool = False
    states: dict[str, MemberState] = field(default_factory=dict)

    def send_state(self, own: MemberState) -> bool:
        """Stores this member's state. False if the leader has not made the run yet."""
        self._run_id = self._run_id or self._find(own)
        if self._run_id is None:
            return False
        if not self._linked:
            self._writer(self._child.run_id).tags({"mlflow.parentRunId": self._run_id})
            self._linked = True
        self._writer(self._run_id).tags({_STATE_TAG + self._member.name: msgspec.json.encode(own).decode()})
        self._sum_up()
        return True

    def note_deaths(self, since: float, *, wait: bool) -> None:
        """Marks silent members as dead. `wait` lasts until each has been heard after `since`, or is given up."""
        deadline = time.monotonic() + SILENT_SECONDS + 1
        while any(_is_unheard(state, since) for state in self.states.values()):
            for name, state in self.states.items():
                if _is_unheard(state, since) and time.time() - state.alive_at > SILENT_SECONDS:
                    self._writer(self._run_id).tags({_SILENT_TAG + name: repr(state.alive_at)})
                    self._writer(state.run_id).tags({"fitguard.ending": str(Ending.DIED)})
                    self._writer(state.run_id).status("KILLED")
            self._sum_up()
            if not wait or time.monotonic() > deadline:
                return
            time.sleep(1)

    def _find(self, own: MemberState) -> str | None:
        member = self._member
        experiment = self._child.experiment_id
        if member.leads:
            key = f"{journal_key(self._start)}-job"
            tags = {_JOB_TAG: member.job}
            return str(find_or_create_run(self._client, experiment, key, self._name, self._start, tags).run_id)
        # An earlier job may have had the same addresses, but its leader has not been alive since this member started.
        earliest = self._start.time - (_LATE_SECONDS if own.ending else 0)
        runs = self._client.search_runs([experiment], f"tags.`{_JOB_TAG}` = '{member.job}'", max_results=20)
        for run in runs:  # Newest first.
            states = _states(run)
            leader = states.get(member.finishers[0])
            earlier_self = states.get(member.name)
            if earlier_self and earlier_self.run_id == own.run_id:
                return str(run.info.run_id)
            began_later = own.ending and run.info.start_time / 1000 > own.alive_at + _LATE_SECONDS
            if leader and not began_later and leader.alive_at >= (self._start.time if earlier_self else earliest):
                return str(run.info.run_id)
        return None

    def _sum_up(self) -> None:
        """Writes the job's verdict and status, and reads again, so that the last writer has seen all the states."""
        for _ in range(_MOST_ROUNDS):
            run = self._client.get_run(self._run_id)
            self.states = _states(run)
            job = assess_job(self._member.finishers, self.states)
            tags = {
                "fitguard.verdict": str(job.verdict or ""),
                "fitguard.worst_worker": job.worst or "",
                "mlflow.note.content": job_description(job, self._member.finishers, self.states),
            }
            changed = {key: value for key, value in tags.items() if run.data.tags.get(key, "") != value}
            if changed:
                self._writer(self._run_id).tags(changed)
                if self._given_id and job.verdict:
                    link = {"fitguard.verdict": str(job.verdict), "fitguard.run_id": run.info.run_id}
                    self._writer(self._given_id).tags(link)
            if run.info.status != job.status:
                self._writer(self._run_id).status(job.status)
            elif not changed:
                return

    def _writer(self, run_id: str | None) -> RunWriter:
        return RunWriter(self._client, str(run_id))


def _is_unheard(state: MemberState, since: float) -> bool:
    return state.ending is None and state.alive_at < since


def _states(run: Any) -> dict[str, MemberState]:
    tags = run.data.tags
    found = {
        key.removeprefix(_STATE_TAG): msgspec.json.decode(value, type=MemberState)
        for key, value in tags.items()
        if key.startswith(_STATE_TAG)
    }
    for name, state in found.items():
        if state.ending is None and tags.get(_SILENT_TAG + name) == repr(state.alive_at):
            state.ending = Ending.DIED
    return found
