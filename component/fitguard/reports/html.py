"""report.html: one file that needs no network."""

import shlex

from jinja2 import Environment, PackageLoader, StrictUndefined

from fitguard.reports import story
from fitguard.reports.environment import readable_rows
from fitguard.reports.report import Report
from fitguard.verdict.run import Run


def render_html(report: Report, run: Run) -> str:
    templates = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    return templates.get_template("report.html").render(
        report=report, story=story, command=shlex.join(report.command), environment=readable_rows(report.environment)
    )
