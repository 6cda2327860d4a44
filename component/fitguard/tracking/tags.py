"""The tags that say what was found, on our run and on the script's own, which its team looks at."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fitguard.journal.enums import Ending, Verdict
from fitguard.journal.records import TRIAL_TAG, ScriptRun
from fitguard.log import log
from fitguard.reports.files import REPORT_NAMES
from fitguard.reports.markdown import description
from fitguard.reports.report import Report
from fitguard.settings.tracking_uri import openable
from fitguard.tracking.destination import Destination
from fitguard.tracking.failures import cause_of
from fitguard.tracking.past_runs import SKIPPED_TAG
from fitguard.tracking.writer import ARTIFACTS, Point, RunWriter

NOTE = "mlflow.note.content"
# `fitguard.verdict` says `clean` only of a run that has ended, since pipelines choose models by it.
SO_FAR = "fitguard.verdict_so_far"
_OUR_NOTE = "fitguard: "
_RUN_IS_GONE = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE", "INVALID_STATE")


def verdict_tags(report: Report) -> dict[str, str]:
    """For a run that has ended, or one whose leak is confirmed."""
    tags = {"fitguard.verdict": str(report.verdict), SO_FAR: str(report.verdict), NOTE: description(report)}
    if report.trial:
        tags[TRIAL_TAG] = "true"
    if report.findings:
        worst = report.findings[0]
        tags["fitguard.cause"] = worst.kind
        if worst.locations:
            tags["fitguard.location"] = f"{worst.locations[0].file}:{worst.locations[0].line}"
    if report.largest_part and report.largest_part.locations:
        tags["fitguard.peak_location"] = report.largest_part.name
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


class ScriptRunTags:
    """Leaves their name, parent, status, metrics and a description of their own alone."""

    def __init__(self, client: Any, uri: str, run_id: str, report_address: str) -> None:
        self._clients = {uri: client, "": client}
        self._our_client = client
        self._run_id = run_id
        self._report_address = report_address
        self._sent: dict[str, tuple[Mapping[str, str], Path | None]] = {}

    def send(
        self, runs: Sequence[ScriptRun], tags: Mapping[str, str], curve: Sequence[Point], reports: Path | None
    ) -> Iterator[None]:
        """Yields after each run that it has changed. One that cannot be changed is tried again at the next call.

        `reports` is their folder, once the job has ended. A run in another store then gets them and the curve too.
        """
        unreachable = set()
        for run in runs:
            if self._sent.get(run.run_id) == (tags, reports) or run.uri in unreachable:
                continue
            try:
                self._send_to(run, tags, curve, reports)
            except Exception as error:
                log.debug("cannot tag the script's MLflow run %s: %s", run.run_id, cause_of(error))
                if getattr(error, "error_code", None) not in _RUN_IS_GONE:
                    unreachable.add(run.uri)
                    continue
            self._sent[run.run_id] = dict(tags), reports
            yield

    def _send_to(self, run: ScriptRun, tags: Mapping[str, str], curve: Sequence[Point], reports: Path | None) -> None:
        from mlflow import MlflowClient

        if run.uri not in self._clients:
            self._clients[run.uri] = MlflowClient(openable(run.uri))
        client = self._clients[run.uri]
        theirs = client.get_run(run.run_id)
        address = self._report_address
        if reports and client is not self._our_client and _copy_results(RunWriter(client, run.run_id), curve, reports):
            address = report_address(Destination(uri=run.uri), theirs.info)
        new = {name: value for name, value in tags.items() if name != NOTE} | {"fitguard.run_id": self._run_id}
        if tags.get("fitguard.verdict"):
            new["fitguard.report"] = address
        note = theirs.data.tags.get(NOTE)
        is_leak = tags.get("fitguard.verdict") == Verdict.LEAK
        if NOTE in tags and (is_leak if note is None else note.startswith(_OUR_NOTE)):
            new[NOTE] = f"{_OUR_NOTE}{tags[NOTE]}  \nReport: {address}"
        RunWriter(client, run.run_id).tags(new)
        # The trial has killed the script, which would else have ended the run that it made.
        if tags.get("fitguard.ending") == Ending.TRIAL and run.process and theirs.info.status == "RUNNING":
            RunWriter(client, run.run_id).status("KILLED")


def report_address(destination: Destination, info: Any) -> str:
    report = f"{ARTIFACTS}/report.html"
    return (
        destination.url_of(info.experiment_id, info.run_id, f"/artifacts/{report}") or f"runs:/{info.run_id}/{report}"
    )


def _copy_results(writer: RunWriter, curve: Sequence[Point], reports: Path) -> bool:
    """Returns whether the reports arrived. Their store may need credentials that only the script has."""
    writer.points(curve)
    try:
        writer.files(reports / name for name in REPORT_NAMES)
    except Exception as error:
        log.debug("cannot copy the reports to the script's MLflow run %s: %s", writer.run_id, cause_of(error))
        return False
    return True
