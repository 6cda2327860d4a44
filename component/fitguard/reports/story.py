"""The sentences that every report shares, so that all of them tell the same story."""

from fitguard.findings import Assessment, Finding
from fitguard.reports.report import Report
from fitguard.sizes import format_size

_SUBJECTS = {
    "heap": "memory",
    "mappings": "memory outside the heap",
    "shared": "shared memory",
    "workers": "the memory of worker processes",
    "threads": "the number of threads",
    "files": "the number of open files",
}


def headline(result: Assessment | Report) -> str:
    if result.verdict == "leak":
        return f"Leak: {growth_phrase(result.findings[0])}."
    return "Clean: no leak found." if result.verdict == "clean" else f"Inconclusive: {result.reason}"


def amount(finding: Finding, value: float) -> str:
    return format_size(value) if finding.in_bytes else f"{value:.3g}"


def growth_phrase(finding: Finding) -> str:
    subject = _SUBJECTS.get(finding.signal, f"the memory of {finding.resource}")
    rate = f"{amount(finding, finding.rate)} per {finding.per}"
    since = f"{amount(finding, finding.total)} since {finding.per} {finding.since}"
    return f"{subject} grows by {rate} ({since})" if finding.ongoing else f"{subject} grew by {rate}, then levelled off"


def forecast_sentence(finding: Finding) -> str:
    low, high = (amount(finding, rate) for rate in finding.rate_interval)
    interval = f"The rate lies between {low} and {high}." if low != high else "The rate is steady."
    if finding.limit_reached_at is None:
        return interval
    return f"{interval} It would reach the memory limit at {finding.per} {finding.limit_reached_at:,}."


def finding_lines(result: Assessment | Report) -> list[str]:
    """What the headline leaves out."""
    lines = []
    for index, finding in enumerate(result.findings):
        if finding.severity == "bounded":
            lines.append(f"Bounded: {finding.holder} is still filling, up to {format_size(finding.cap_bytes)}.")
        elif index or finding.severity != "leak":
            lines.append(f"{finding.severity.capitalize()}: {growth_phrase(finding)}.")
        if finding.severity == "leak":
            lines.append(forecast_sentence(finding))
    return lines


def assessment_lines(result: Assessment | Report) -> list[str]:
    return [headline(result), *finding_lines(result)]


def outcome_line(report: Report) -> str:
    ending = {
        "finished": "The script finished",
        "crashed": "The script crashed",
        "stopped": "The script was stopped",
        "out_of_memory": "The script ran out of memory",
        "interrupted": "The script was interrupted",
    }[report.ending]
    epochs = f" after {report.epochs} epoch{'s' * (report.epochs != 1)}" if report.epochs else ""
    peak = f" Peak memory {format_size(report.peak_bytes)}." if report.peak_bytes else ""
    return f"{ending}{epochs}.{peak} Exit code {report.exit_code}."
