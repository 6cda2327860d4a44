"""report.md, and the description of the MLflow run."""

import re
import shlex

from fitguard.reports import story
from fitguard.reports.report import Report


def render_markdown(report: Report) -> str:
    lines = [f"# {_plain(story.headline(report))}", "", _plain(shlex.join(report.command)), ""]
    lines += [f"- {_plain(line)}" for line in (*story.finding_lines(report), *story.closing_lines(report))]
    lines += [f"- {_plain(each.figure)} {_plain(each.advice)}" for each in report.suggestions]
    lines += [f"- {_plain(str(each))}" for each in report.review]
    return "\n".join(lines) + "\n"


def description(report: Report) -> str:
    """Two lines: what was found and where, and how the run ended."""
    place = story.where(report.findings[0]) if report.verdict == "leak" else None
    first = f"{story.headline(report)} {place}" if place else story.headline(report)
    return f"{_plain(first)}  \n{_plain(story.outcome_line(report))}"


def _plain(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>&~|#$])", r"\\\1", " ".join(text.split()))
