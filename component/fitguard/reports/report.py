"""The content of report.json."""

from typing import Any

import msgspec

from fitguard.findings import Finding
from fitguard.records import FORMAT, End
from fitguard.reports.environment import environment_report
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
    faults: list[str]
    environment: dict[str, Any]


def build_report(run: Run, end: End, settings: Settings) -> Report:
    assessment = assess_run(run, settings)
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
        faults=[fault.message for fault in run.faults],
        environment=environment_report(run.start.host, run.framework),
    )
