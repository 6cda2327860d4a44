"""Tells the terminal, the journal and MLflow what the one live judge finds."""

import time
from collections.abc import Callable

import msgspec

from fitguard.analysis.findings import Finding
from fitguard.analysis.forecast import has_seen_enough
from fitguard.analysis.live import Judgement, LiveJudge
from fitguard.journal.enums import Ending, StopReason, Verdict
from fitguard.journal.records import End, Forecast, Pace, Stop
from fitguard.reports import sentences, terminal
from fitguard.reports.files import report_files
from fitguard.reports.report import build_report
from fitguard.supervisor.run_journal import RunJournal
from fitguard.tracking.mlflow_run import Progress
from fitguard.tracking.tags import unconfirmed_tags, verdict_tags

_SECONDS_BETWEEN_REPORTS = 600


class LiveVerdict:
    def __init__(self, journal: RunJournal, show: Callable[[Progress], None]) -> None:
        self._journal = journal
        self._run = journal.run
        self._judge = LiveJudge(journal.run)
        self._show = show
        self._has_warned = False
        self._next_report = 0.0

    def update(self) -> None:
        judgement = self._judge.news()
        if self._run.settings.trial and not self._run.stop:
            self._end_trial_if_due(judgement, self._run.settings.trial)
        if judgement is None:
            return
        assessment, confirmed = judgement
        if assessment.verdict == Verdict.LEAK:
            self._note_leak(assessment.findings[0], confirmed)
        if not confirmed:
            self._next_report = 0.0
            self._show(Progress(unconfirmed_tags(assessment.verdict), {}))
        elif time.monotonic() >= self._next_report and self._run.mlflow_run_id:
            self._next_report = time.monotonic() + _SECONDS_BETWEEN_REPORTS
            report = build_report(self._run, End(time=time.time(), ending=Ending.RUNNING, status=0), self._run.settings)
            self._show(Progress(verdict_tags(report), report_files(report, self._run)))

    def _end_trial_if_due(self, judgement: Judgement | None, seconds: float) -> None:
        share_of_time = (time.time() - self._run.start.time) / seconds
        if share_of_time >= 1 or (judgement and has_seen_enough(self._run, judgement, share_of_time)):
            self._journal.write(Stop(process="", reason=StopReason.TRIAL, unwinds=False))

    def _note_leak(self, leak: Finding, confirmed: bool) -> None:
        latest = self._run.series[leak.key].last
        if latest and leak.ongoing:
            pace = msgspec.convert(leak, Pace, from_attributes=True)
            self._journal.write(
                Forecast(process=leak.process, time=latest.time, steps=latest.steps, leak=pace, confirmed=confirmed)
            )
        if confirmed and not self._has_warned:
            self._has_warned = True
            terminal.warn(f"leak confirmed: {sentences.growth_phrase(leak)}. {sentences.forecast_sentence(leak)}")
