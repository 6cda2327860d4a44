"""Writes a run's reports into its folder."""

from pathlib import Path
from typing import Any

import msgspec

from fitguard.analysis.run import Run
from fitguard.reports.html import render_html
from fitguard.reports.markdown import render_markdown
from fitguard.reports.report import Report

REPORT_NAMES = ("environment.json", "report.json", "report.html", "report.md")


def to_json(value: Any) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"


def report_files(report: Report, run: Run) -> dict[str, bytes]:
    contents = (
        to_json(report.environment),
        to_json(report),
        render_html(report, run).encode(),
        render_markdown(report).encode(),
    )
    return dict(zip(REPORT_NAMES, contents, strict=True))


def write_reports(folder: Path, report: Report, run: Run) -> None:
    for name, content in report_files(report, run).items():
        draft = folder / f".{name}.draft"
        try:
            draft.write_bytes(content)
            draft.replace(folder / name)
        finally:
            draft.unlink(missing_ok=True)
