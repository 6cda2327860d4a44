"""The tags that say what was found. Our run and the script's runs both get them."""

from fitguard.reports.markdown import description
from fitguard.reports.report import Report
from fitguard.schema.enums import Ending, Verdict
from fitguard.tracking.jobs import SKIPPED_TAG

NOTE = "mlflow.note.content"
# `fitguard.verdict` says `clean` only of a run that has ended, since pipelines choose models by it.
SO_FAR = "fitguard.verdict_so_far"


def verdict_tags(report: Report) -> dict[str, str]:
    """For a run that has ended, or one whose leak is confirmed."""
    tags = {"fitguard.verdict": str(report.verdict), SO_FAR: str(report.verdict), NOTE: description(report)}
    if report.findings:
        worst = report.findings[0]
        tags["fitguard.cause"] = worst.kind
        if worst.locations:
            tags["fitguard.location"] = f"{worst.locations[0].file}:{worst.locations[0].line}"
    if report.ending != Ending.RUNNING:
        tags["fitguard.ending"] = str(report.ending)
        tags["fitguard.restarts"] = str(report.restarts)
        tags["fitguard.exit_code"] = str(report.exit_code)
        if report.history[-1].comparison_skipped:
            tags[SKIPPED_TAG] = "true"
        if report.comparison:
            tags["fitguard.regressed"] = str(report.comparison.regressed).lower()
    return tags


def unconfirmed_tags(verdict: Verdict) -> dict[str, str]:
    """For a run that goes on. Growth that may still be warm-up is no leak yet."""
    so_far = Verdict.INCONCLUSIVE if verdict == Verdict.LEAK else verdict
    return {SO_FAR: str(so_far), NOTE: f"The verdict so far: {so_far}."}
