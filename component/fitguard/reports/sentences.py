"""The sentences that the terminal, the reports and MLflow share."""

import shlex

from fitguard.analysis.findings import Assessment, Finding
from fitguard.analysis.job import MemberState
from fitguard.journal.enums import Ending, Resource, Severity, Verdict
from fitguard.reports.change_sentences import excess_title, sizing_sentence
from fitguard.reports.peak_sentences import shortage_title
from fitguard.reports.report import Report
from fitguard.sizes import format_size

_SUBJECTS = {
    "heap": "memory",
    "mappings": "memory outside the heap",
    "garbage": "garbage",
    "shared": "shared memory",
    "workers": "the memory of worker processes",
    "threads": "the number of threads",
    "files": "the number of open files",
}


def headline(result: Assessment | Report) -> str:
    return "Trial. " * (isinstance(result, Report) and result.trial is not None) + _headline(result)


def _headline(result: Assessment | Report) -> str:
    shortage = shortage_title(result) if isinstance(result, Report) else None
    if shortage:
        return f"{shortage}: {growth_phrase(result.findings[0])}." if result.verdict == Verdict.LEAK else f"{shortage}."
    if result.verdict == Verdict.LEAK:
        return f"Leak: {growth_phrase(result.findings[0])}."
    return "Clean: no leak found." if result.verdict == Verdict.CLEAN else f"Inconclusive: {result.reason}"


def finding_sentence(report: Report) -> str:
    """What was found, and where."""
    place = where(report.findings[0]) if report.verdict == Verdict.LEAK else None
    excess = excess_title(report)
    return " ".join(filter(None, [headline(report), place, excess and f"{excess}."]))


def origin(report: Report) -> str:
    """When the run began, and from which commit."""
    started = f"{report.started:%Y-%m-%d %H:%M} UTC"
    if report.git is None:
        return started
    return f"{started}, commit {report.git.commit[:10]}" + (f" on {report.git.branch}" if report.git.branch else "")


def mlflow_sentence(report: Report) -> str | None:
    if report.mlflow_url:
        return f"MLflow: {report.mlflow_url}"
    return report.mlflow_run_id and f"MLflow run: {report.mlflow_run_id}"


def member_line(name: str, state: MemberState | None) -> str:
    if state is None:
        return f"{name} has not reported here."
    if state.ending == Ending.DIED:
        return f"{name} died without a report. `fitguard sync` on its output folder sends what it had recorded."
    return f"{name}: {state.summary}" if state.ending else f"{name} is running."


def amount(finding: Finding, value: float) -> str:
    return format_size(value) if finding.in_bytes else f"{value:.3g}"


def title(report: Report) -> str:
    return "Trial. " * (report.trial is not None) + _title(report)


def _title(report: Report) -> str:
    if shortage := shortage_title(report):
        return shortage
    if report.verdict == Verdict.LEAK:
        worst = report.findings[0]
        return f"Leak: {subject(worst)} grows by {amount(worst, worst.rate)} per {worst.per}"
    return excess_title(report) or ("Clean: no leak found" if report.verdict == Verdict.CLEAN else "Inconclusive")


def subject(finding: Finding) -> str:
    return _SUBJECTS.get(finding.signal, f"the memory of {finding.resource}")


def rate_phrase(finding: Finding) -> str:
    since = f"{amount(finding, finding.total)} since {finding.per} {finding.since:,}"
    return f"{amount(finding, finding.rate)} per {finding.per} ({since})"


def growth_phrase(finding: Finding) -> str:
    if finding.ongoing:
        return f"{subject(finding)} grows by {rate_phrase(finding)}"
    return f"{subject(finding)} grew by {rate_phrase(finding)}, and then stopped"


def where(finding: Finding) -> str | None:
    places = " and ".join(f"{place.file}:{place.line}" for place in finding.locations[:2])
    parts = [f"{lead} {text}" for lead, text in (("at", places), ("held by", finding.holder)) if text]
    return f"Found {', '.join(parts)}." if parts else None


def forecast_sentence(finding: Finding) -> str:
    low, high = (amount(finding, rate) for rate in finding.rate_interval)
    interval = f"The rate lies between {low} and {high}." if low != high else "The rate is steady."
    if finding.limit_reached_at is None:
        return interval
    limit = "the memory limit" if finding.resource == Resource.MEMORY else f"the limit of {finding.resource}"
    return f"{interval} It would reach {limit} at {finding.per} {finding.limit_reached_at:,}."


def finding_lines(result: Assessment | Report) -> list[str]:
    """What the headline leaves out."""
    lines = []
    for index, finding in enumerate(result.findings):
        heading = f"{finding.severity.capitalize()}: {growth_phrase(finding)}."
        if finding.severity != Severity.LEAK:
            lines.append(" ".join(filter(None, [heading, finding.reason, where(finding)])))
            continue
        cause = " ".join(filter(None, [f"Cause ({finding.kind}): {finding.cause}", finding.reason, finding.upstream]))
        forecast = forecast_sentence(finding) if finding.ongoing else None
        told = [heading if index else None, where(finding), cause, f"Fix: {finding.fix}", forecast]
        lines += filter(None, [*told, accept_sentence(finding)])
    return lines + list(map(unused_sentence, result.unused_acceptances))


def accept_sentence(finding: Finding) -> str | None:
    return finding.accept and f"To let this one through: `--accept {shlex.quote(finding.accept)}`"


def unused_sentence(what: str) -> str:
    return f"The acceptance `{what}` matched nothing. Check its spelling, or remove it."


def assessment_lines(result: Assessment | Report) -> list[str]:
    return [headline(result), *finding_lines(result)]


def ending_lines(report: Report) -> list[str]:
    lines = [outcome_line(report)]
    is_refused = report.largest_part is not None and report.largest_part.refused
    if any(leak.resource == report.exhausted for leak in report.leaks):
        is_host = report.exhausted == Resource.MEMORY
        used = f"the limit of {format_size(report.settings.memory_limit)}" if is_host else report.exhausted
        lines.append(f"The leak used up {used}.")
    elif report.exhausted not in (None, Resource.MEMORY) and not is_refused:
        lines.append(f"To fit on {report.exhausted}, lower the batch size, or use mixed precision or a larger device.")
    if report.left_running:
        lines.append(f"The job left these running: {'; '.join(f'`{command}`' for command in report.left_running)}.")
    return [*lines, *filter(None, [sizing_sentence(report)])]


def outcome_line(report: Report) -> str:
    ending = {
        Ending.FINISHED: "The script finished",
        Ending.CRASHED: "The script crashed",
        Ending.STOPPED: "The script was stopped",
        Ending.OUT_OF_MEMORY: "The script ran out of memory",
        Ending.INTERRUPTED: "The script was interrupted",
        Ending.TRIAL: "The trial ended the script",
        Ending.RUNNING: "The script is still running",
    }[report.ending]
    epochs = f" after {report.epochs} epoch{'' if report.epochs == 1 else 's'}" if report.epochs else ""
    epochs += f" and {report.restarts} restart{'' if report.restarts == 1 else 's'}" if report.restarts else ""
    peak = f" Peak memory {format_size(report.peak_bytes)}." if report.peak_bytes else ""
    code = "" if report.ending == Ending.RUNNING else f" Exit code {report.exit_code}."
    return f"{ending}{epochs}.{peak}{code}"
