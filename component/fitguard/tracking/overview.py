"""Sums up every job in MLflow."""

from datetime import datetime, timezone

import msgspec

from fitguard.analysis.creep import Trend, finished_peaks, trend_of
from fitguard.analysis.sizing import recommended_memory
from fitguard.errors import UsageError
from fitguard.journal.enums import Ending
from fitguard.journal.past import PastRun
from fitguard.redaction import redact
from fitguard.tracking.client import reading
from fitguard.tracking.destination import Destination
from fitguard.tracking.past_runs import FoundRun, experiment_names, is_ours, job_name, past_run, read_store, search


class JobSummary(msgspec.Struct, kw_only=True):
    """An entry of `fitguard history --json`. The latest run is the last that is no longer running."""

    experiment: str
    name: str
    runs: int
    latest_run_id: str
    latest_started: datetime
    ending: Ending
    verdict: str | None
    exit_code: int | None
    peak_bytes: int | None
    peaks: list[int]
    trend: Trend | None
    limit_bytes: int | None
    recommended_memory_bytes: int | None
    # Below zero for a job that asks for too little.
    wasted_bytes: int | None


def job_summaries(destination: Destination) -> list[JobSummary]:
    """Those of the destination's experiment, or of all. The most wasteful come first."""
    names, runs = _read(destination)
    if destination.experiment and not names:
        where = redact(destination.uri)
        raise UsageError(f"MLflow at {where} has no experiment {destination.experiment!r}. Check the name.")
    jobs: dict[tuple[str, str], list[PastRun]] = {}
    for run in filter(is_ours, reversed(runs)):
        jobs.setdefault((names[run.experiment_id], job_name(run)), []).append(past_run(run))
    summaries = [_summary(*job, history) for job, history in jobs.items()]
    return sorted(
        summaries, key=lambda job: (job.wasted_bytes is None, -(job.wasted_bytes or 0), job.experiment, job.name)
    )


def _read(destination: Destination) -> tuple[dict[str, str], list[FoundRun]]:
    if destination.sqlite_file:
        return read_store(destination.sqlite_file, destination.experiment)
    with reading(destination) as client:
        names = experiment_names(client, destination.experiment)
        return names, list(search(client, list(names), ""))


def _summary(experiment: str, name: str, runs: list[PastRun]) -> JobSummary:
    latest = next((run for run in reversed(runs) if run.ending != Ending.RUNNING), runs[-1])
    recommended = recommended_memory(runs)
    return JobSummary(
        experiment=experiment,
        name=name,
        runs=len(runs),
        latest_run_id=latest.run_id,
        latest_started=datetime.fromtimestamp(int(latest.started), timezone.utc),
        ending=latest.ending,
        verdict=latest.verdict,
        exit_code=latest.exit_code,
        peak_bytes=latest.peak_bytes,
        peaks=finished_peaks(runs),
        trend=trend_of(runs),
        limit_bytes=latest.limit_bytes,
        recommended_memory_bytes=recommended,
        wasted_bytes=latest.limit_bytes - recommended if latest.limit_bytes and recommended else None,
    )
