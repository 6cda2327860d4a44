"""report.html: one file that needs no network and no script."""

import re
import shlex
from functools import cache
from typing import TYPE_CHECKING

from markupsafe import Markup, escape

from fitguard.analysis.comparison import Comparison
from fitguard.analysis.run import Run
from fitguard.journal.observations import Location
from fitguard.journal.past import Baseline
from fitguard.reports import change_sentences, chart, sentences
from fitguard.reports.environment import readable_rows
from fitguard.reports.peak_sentences import peak_lines
from fitguard.reports.report import Report
from fitguard.reports.sections import Topic, sections_of
from fitguard.reports.timeline import timeline
from fitguard.reports.trial_sentences import trial_lines
from fitguard.sizes import format_change, format_size

if TYPE_CHECKING:
    from jinja2 import Environment, Template


def prepare() -> None:
    """Compiles the report's templates, so that the end of a run need not wait for that."""
    for name in ("report.html", "parts.html", "report.css"):
        _template(name)


def render_html(report: Report, run: Run) -> str:
    def excerpt(place: Location) -> list[tuple[int, str]]:
        lines = report.source.get(place.file, {})
        return [(number, lines[number]) for number in range(place.line - 3, place.line + 4) if number in lines]

    baseline = run.compared and run.compared.baseline
    return _template("report.html").render(
        report=report,
        sentences=sentences,
        command=shlex.join(report.command),
        environment=readable_rows(report.environment),
        chart=chart.memory_chart(report, run),
        comparison_chart=baseline and chart.comparison_chart(baseline.footprint, report.footprint),
        trial_lines=trial_lines(report),
        timeline=timeline(report, run),
        peak_lines=peak_lines(report) if report.exhausted or report.over_budget or report.stacks_unread else [],
        history_chart=chart.history_chart(report),
        excess=change_sentences.excess_title(report),
        closing=[section for section in sections_of(report) if section.topic in (Topic.PAST, Topic.ENDING)],
        excerpt=excerpt,
    )


def render_comparison(comparison: Comparison, baseline: Baseline, other: Baseline) -> str:
    return _template("comparison.html").render(
        comparison=comparison,
        name=other.name,
        title=change_sentences.comparison_title(comparison),
        lines=change_sentences.comparison_lines(comparison),
        chart=chart.comparison_chart(baseline.footprint, other.footprint),
    )


def _template(name: str) -> "Template":
    return _templates().get_template(name)


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters |= {"size": format_size, "change": format_change, "prose": _prose}
    templates.globals["frame"] = chart
    return templates


def _prose(text: str) -> Markup:
    """Escapes a text, and then marks up what stands between backticks as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))
