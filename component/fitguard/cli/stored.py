"""The commands that work on runs which have ended: `report`, `compare`, `history` and `sync`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fitguard.cli.options import Given, Json, option, takes
from fitguard.errors import EXIT_REGRESSION, UsageError
from fitguard.journal.enums import Ending, Verdict
from fitguard.settings.options import DECIDING, from_variables
from fitguard.sizes import format_change, format_size

if TYPE_CHECKING:
    from fitguard.tracking.overview import JobSummary

_HEADINGS = ["EXPERIMENT", "JOB", "RUNS", "LATEST", "PEAK", "TREND", "LIMIT", "RECOMMENDED", "WASTED"]


@takes(*DECIDING, "verbose")
def report(
    given: Given, folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run's output or checkpoint folder.")]
) -> None:
    """Decide again from a run's journal, and write its reports anew."""
    from fitguard.reports import terminal
    from fitguard.reports.stored import report_again

    result, run = report_again(folder, given)
    terminal.print_summary(result, run)
    terminal.say(f"Report: {folder / 'report.html'}")
    raise typer.Exit(result.exit_code)


@takes("max_regression", "tracking_uri", "verbose")
def compare(
    given: Given,
    baseline: Annotated[str, typer.Argument(metavar="BASELINE", help="A run's folder, or an MLflow run id.")],
    run: Annotated[str, typer.Argument(metavar="RUN", help="Another.")],
    json: Json = False,
    html: Annotated[Path | None, option("html", "FILE", "Write a page with both curves there too.")] = None,
) -> None:
    """Say what grew from one run to another, and what differs. Exit 25 on a regression."""
    from fitguard.analysis import comparison
    from fitguard.reports import terminal
    from fitguard.reports.change_sentences import comparison_lines
    from fitguard.reports.files import to_json
    from fitguard.reports.html import render_comparison
    from fitguard.supervisor.request import request_here
    from fitguard.tracking.baselines import named_run

    request = request_here(given)
    before, after = (named_run(name.strip(), request.destination) for name in (baseline, run))
    result = comparison.compare(before, after.footprint, request.settings.max_regression)
    assert result, "a named run has a peak"
    if html:
        try:
            html.write_text(render_comparison(result, before, after), encoding="utf-8")
        except OSError as error:
            raise UsageError(f"html: cannot write to {html} ({error.strerror}). Choose another file.") from None
    if json:
        sys.stdout.buffer.write(to_json(result))
    else:
        print(*map(terminal.printable, comparison_lines(result)), sep="\n")
    raise typer.Exit(EXIT_REGRESSION if result.regressed else 0)


@takes("tracking_uri", "verbose", experiment="List only its jobs. Default: those of all experiments.")
def history(given: Given, json: Json = False) -> None:
    """List each job in MLflow with its peak and the memory to ask for, the most wasteful first."""
    from fitguard.reports import terminal
    from fitguard.reports.files import to_json
    from fitguard.settings.tracking_uri import stored_uri
    from fitguard.supervisor.request import request_here
    from fitguard.tracking.overview import job_summaries

    destination = request_here(given).destination
    jobs = job_summaries(destination)
    if json:
        sys.stdout.buffer.write(to_json(jobs))
    elif jobs:
        rows = [_HEADINGS, *(list(map(terminal.printable, _row(job))) for job in jobs)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            print("  ".join(map(str.ljust, row, widths)).rstrip())
    else:
        terminal.say(f"MLflow at {stored_uri(destination.uri)} has no runs of fitguard.")


def _row(job: "JobSummary") -> list[str]:
    sizes = (job.peak_bytes, job.limit_bytes, job.recommended_memory_bytes, job.wasted_bytes)
    peak, *limits = ("-" if size is None else format_size(size) for size in sizes)
    trend = "-" if job.trend is None else "not rising"
    if job.trend and job.trend.rising:
        trend = f"{format_change(job.trend.bytes_per_run)} a run"
    return [job.experiment, job.name, str(job.runs), _outcome(job), peak, trend, *limits]


def _outcome(job: "JobSummary") -> str:
    words = [job.verdict] if job.verdict and (job.ending == Ending.FINISHED or job.verdict == Verdict.LEAK) else []
    if job.ending != Ending.FINISHED:
        words.append(job.ending.replace("_", " "))
    if job.exit_code == EXIT_REGRESSION:
        words.append("too large")
    return ", ".join(words)


@takes("verbose", tracking_uri="The MLflow server or store. Default: the one that the run had.")
def sync(
    given: Given,
    source: Annotated[
        str,
        typer.Argument(metavar="DIR_OR_JOURNAL", help="A run's folder, or the path or address of a step's journal."),
    ],
) -> None:
    """Send a run's metrics and reports to MLflow, after an outage or a kill."""
    from fitguard.reports import terminal
    from fitguard.tracking.sync import sync_run

    uri = (from_variables() | given).get("tracking_uri")
    terminal.say(f"MLflow: {sync_run(source, uri)}")
