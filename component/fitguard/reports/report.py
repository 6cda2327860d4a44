"""The content of report.json."""

import os
from typing import Any

import msgspec

from fitguard.diagnosis.explain import explain
from fitguard.findings import Finding, Location
from fitguard.records import FORMAT, End
from fitguard.reports.environment import environment_report
from fitguard.reports.profile import MemoryProfile, memory_profile
from fitguard.reports.suggestions import Suggestion, suggestions
from fitguard.settings import Settings
from fitguard.verdict.run import Run, assess_run, exit_code


class Report(msgspec.Struct, kw_only=True):
    format: int
    verdict: str
    reason: str | None
    ending: str
    exit_code: int
    epochs: int
    restarts: int
    seconds: float
    peak_bytes: int | None
    mlflow_run_id: str | None
    script_mlflow_run_ids: list[str]
    command: list[str]
    settings: Settings
    findings: list[Finding]
    # The lines around each location, by file and line number.
    source: dict[str, dict[int, str]]
    profile: MemoryProfile
    suggestions: list[Suggestion]
    faults: list[str]
    environment: dict[str, Any]


def build_report(run: Run, end: End, settings: Settings) -> Report:
    assessment = explain(assess_run(run, settings), run.inspections, settings.tolerance)
    root = run.start.directory + os.sep
    source: dict[str, dict[int, str]] = {}
    for finding in assessment.findings:
        for file, lines in (
            (each.file, look.source.get(each.file, {})) for each in finding.locations for look in run.inspections
        ):
            source.setdefault(file.removeprefix(root), {}).update(lines)
        finding.locations = [Location(file=each.file.removeprefix(root), line=each.line) for each in finding.locations]
        finding.stack = [frame.removeprefix(root) for frame in finding.stack]
    return Report(
        format=FORMAT,
        verdict=assessment.verdict,
        reason=assessment.reason,
        ending=end.ending,
        exit_code=exit_code(end, assessment.verdict, settings),
        epochs=run.epochs,
        restarts=0,
        seconds=round(end.time - run.start.time, 3),
        peak_bytes=run.peak,
        mlflow_run_id=run.mlflow_run_id,
        script_mlflow_run_ids=run.script_run_ids,
        command=run.start.command,
        settings=settings,
        findings=assessment.findings,
        source=source,
        profile=memory_profile(run, run.peak),
        suggestions=suggestions(run),
        faults=[fault.message for fault in run.faults],
        environment=environment_report(run.start.host, run.framework),
    )
