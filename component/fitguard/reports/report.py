"""The content of report.json."""

import logging
import os
from datetime import datetime, timezone
from typing import Any

import msgspec

from fitguard.analysis.assess import assess
from fitguard.analysis.combine import NO_TRAINING
from fitguard.analysis.comparison import Comparison, compare
from fitguard.analysis.creep import Trend, trend_of
from fitguard.analysis.findings import Finding
from fitguard.analysis.footprint import footprint_of
from fitguard.analysis.forecast import TrialForecast, forecast, scaled_settings
from fitguard.analysis.peak import PeakPart, add_lines_of_rises, parts_at_peak
from fitguard.analysis.peak_causes import IMPORTS
from fitguard.analysis.run import Run, assess_run, exit_code
from fitguard.analysis.sizing import exhausted_resource, limit_for, recommended_memory, sufficient_limit
from fitguard.journal.enums import Ending, Obstacle, Severity, Verdict
from fitguard.journal.observations import Location, Remark, SourceLines
from fitguard.journal.past import Footprint, PastRun
from fitguard.journal.records import FORMAT, Checkout, End
from fitguard.log import log
from fitguard.reports.environment import environment_report
from fitguard.reports.profile import MemoryProfile, memory_profile
from fitguard.reports.suggestions import Suggestion, suggestions
from fitguard.settings.settings import Settings


class Report(msgspec.Struct, kw_only=True):
    """All that is known of a run that has ended."""

    format: int
    verdict: Verdict
    reason: str | None
    # None for a real run.
    trial: TrialForecast | None
    ending: Ending
    # What ran out, if that was the ending: "memory", or a device such as "gpu:0".
    exhausted: str | None
    exit_code: int
    # None if the journal has lost records.
    epochs: int | None
    restarts: int
    seconds: float
    peak_bytes: int | None
    at_peak: list[PeakPart]
    # Why `at_peak` has no lines.
    stacks_unread: Obstacle | None
    # For a device that ran out of memory.
    device_bytes_in_use: int | None
    recommended_memory_bytes: int | None
    comparison: Comparison | None
    # Why there is none, though `--baseline` asked for one.
    not_compared: str | None
    over_budget: bool
    mlflow_run_id: str | None
    mlflow_url: str | None
    script_mlflow_run_ids: list[str]
    command: list[str]
    started: datetime
    git: Checkout | None
    # In a distributed job, such as "worker-1".
    worker: str | None
    settings: Settings
    findings: list[Finding]
    unused_acceptances: list[str]
    # The lines around each location, by file and line number.
    source: dict[str, dict[int, str]]
    profile: MemoryProfile
    footprint: Footprint
    # The job's latest runs, ending with this one.
    history: list[PastRun]
    trend: Trend | None
    suggestions: list[Suggestion]
    review: list[Remark]
    faults: list[str]
    left_running: list[str]
    environment: dict[str, Any]

    @property
    def leaks(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == Severity.LEAK]

    @property
    def largest_part(self) -> PeakPart | None:
        """The part of the peak to look at first. Imports are seldom in the user's hands."""
        return next((part for part in self.at_peak if part.kind != IMPORTS.name), None)


def build_report(run: Run, end: End, settings: Settings) -> Report:
    assessment = assess_run(run, scaled_settings(run, settings) if settings.trial else settings, end)
    root = run.start.directory + os.sep
    add_lines_of_rises(run, assessment.findings)
    parts = parts_at_peak(run, assessment.findings)
    footprint = footprint_of(run, parts)
    trial = forecast(run, assessment.findings, settings.memory_limit) if settings.trial else None
    source: SourceLines = {}
    located: list[Finding | PeakPart] = [*assessment.findings, *parts]
    for item in located:
        source |= {place.file.removeprefix(root): run.source.get(place.file, {}) for place in item.locations}
        item.locations = [Location(file=old.file.removeprefix(root), line=old.line) for old in item.locations]
    for finding in assessment.findings:
        finding.reason = finding.reason and finding.reason.replace(root, "")
        finding.stack = [frame.removeprefix(root) for frame in finding.stack]
    baseline = run.compared and run.compared.baseline
    comparison = compare(baseline, footprint, settings.max_regression) if baseline else None
    over_budget = (
        settings.peak_budget is not None and (trial.peak_low_bytes if trial else run.peak or 0) > settings.peak_budget
    )
    takes_too_much = over_budget or (comparison is not None and comparison.regressed)
    is_skipped = bool(settings.baseline) and run.compared is None
    code = exit_code(end, assessment.verdict, settings, takes_too_much=takes_too_much, is_uncompared=is_skipped)
    this = PastRun(
        started=run.start.time,
        ending=end.ending,
        verdict=assessment.verdict,
        exit_code=code,
        trained=assessment.reason != NO_TRAINING and bool(run.series),
        comparison_skipped=is_skipped,
        peak_bytes=run.peak,
        limit_bytes=chosen_limit(run),
        sufficient_bytes=sufficient_limit(run, end, assessment.findings),
    )
    history = [this] if trial else [*run.history, this]
    recommended = max(recommended_memory(history) or 0, this.sufficient_bytes or 0) or None
    if trial and end.ending in (Ending.TRIAL, Ending.FINISHED):
        recommended = limit_for((trial.peak_low_bytes + trial.peak_high_bytes) // 2, end.supervisor)
    ran_out = end.ending == Ending.OUT_OF_MEMORY
    tuning = {name.removeprefix("tuning."): value for name, value in run.workload.items() if name.startswith("tuning.")}
    report = Report(
        format=FORMAT,
        verdict=assessment.verdict,
        reason=assessment.reason,
        trial=trial,
        ending=end.ending,
        exhausted=exhausted_resource(run, end),
        exit_code=code,
        epochs=None if any(fault.lost_record for fault in run.faults) else run.epochs,
        restarts=run.restarts,
        seconds=round(end.time - run.start.time, 3),
        peak_bytes=run.peak,
        at_peak=parts,
        stacks_unread=None if any(rise.stack.frames for rise in run.rises) else run.obstacle,
        device_bytes_in_use=run.exhausted.in_use if run.exhausted else None,
        recommended_memory_bytes=recommended,
        comparison=comparison,
        not_compared=_why_not_compared(run) if settings.baseline and not comparison else None,
        over_budget=over_budget,
        mlflow_run_id=run.mlflow_run_id,
        mlflow_url=run.mlflow_url,
        script_mlflow_run_ids=[script_run.run_id for script_run in run.script_runs],
        command=run.start.command,
        started=datetime.fromtimestamp(int(run.start.time), timezone.utc),
        git=run.start.git,
        worker=run.start.member.name if run.start.member else None,
        settings=run.settings_of(run.main_series.process, settings) if run.main_series else settings,
        findings=assessment.findings,
        unused_acceptances=[what.removeprefix(root) for what in assessment.unused_acceptances],
        source=source,
        profile=memory_profile(run, this.sufficient_bytes),
        footprint=footprint,
        history=history,
        trend=trend_of(history),
        suggestions=[] if ran_out else suggestions(run),
        review=run.remarks,
        faults=[fault.message for fault in run.faults],
        left_running=end.left_running,
        environment=environment_report(run.start.host, run.framework | {"tuning": tuning}),
    )
    if ran_out or trial:
        report.profile.recommended_limit_bytes = recommended
    if log.isEnabledFor(logging.DEBUG):
        _log_decision(report, run, end)
    return report


def _why_not_compared(run: Run) -> str:
    if run.compared is None:
        return "the baseline could not be read from MLflow"
    return "no peak was measured" if run.compared.baseline else "this job has no earlier run that passed"


def _log_decision(report: Report, run: Run, end: End) -> None:
    for (process, _), series in run.series.items():
        alone = assess(series, report.settings, run.inspections, exhausted=run.out_of_memory.get(process))
        log.debug("process %s, after %d epochs: %s. %s", process, series.epochs, alone.verdict, alone.reason or "")
    for finding in report.findings:
        log.debug("finding: %s", msgspec.json.encode(finding).decode())
    log.debug("verdict: %s. %s", report.verdict, report.reason or "")
    causes = f"ending {end.ending}, status {end.status}, settings {msgspec.json.encode(report.settings).decode()}"
    log.debug("exit code %d follows from that verdict, %s", report.exit_code, causes)


def chosen_limit(run: Run) -> int | None:
    """The run's memory limit, unless that is merely the machine's size."""
    limit = run.settings.memory_limit
    return None if limit == run.start.host.get("host", {}).get("memory_bytes") else limit
