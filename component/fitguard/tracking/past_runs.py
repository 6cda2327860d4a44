"""Reads past runs from MLflow. A job is an experiment and a run name."""

import re
import sqlite3
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing
from heapq import merge
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from fitguard.analysis.creep import RUNS_IN_A_TREND
from fitguard.analysis.sizing import limit_for
from fitguard.errors import FitguardError
from fitguard.journal.enums import Ending, Verdict
from fitguard.journal.past import PastRun
from fitguard.journal.records import TRIAL_TAG
from fitguard.sizes import MIB
from fitguard.tracking.destination import Destination

# A server must answer within the client's timeout.
_RUNS_IN_A_PAGE = 400
_EXPERIMENTS = "SELECT CAST(experiment_id AS TEXT), name FROM experiments WHERE lifecycle_stage = 'active'"
_RUNS = (
    "SELECT run_uuid, CAST(experiment_id AS TEXT), status, COALESCE(start_time, 0) / 1000.0 FROM runs "
    "WHERE lifecycle_stage = 'active' ORDER BY start_time DESC, run_uuid"
)
# Stands for the run's name where that is not the job's: a worker's, or one that KFP has chosen for one night.
JOB_TAG = "fitguard.job_name"
SKIPPED_TAG = "fitguard.comparison_skipped"
STEP_TAG = "kfp.step"
# These two are all that a run which is killed leaves of its end.
LIMIT_TAG = "fitguard.limit_bytes"
ALIVE_TAG = "fitguard.alive_at"
SECONDS_BETWEEN_SIGNS_OF_LIFE = 60
TREE_CURVE = "memory_by_time/mib"
SUFFICIENT_METRIC = "summary/sufficient_limit_mib"
_NAME_TAG = "mlflow.runName"
_SILENT_SECONDS = 5 * SECONDS_BETWEEN_SIGNS_OF_LIFE
_RUNS_IN_A_HISTORY_PAGE = RUNS_IN_A_TREND + 2
_MOST_RUNS_READ = 1000


class FoundRun(NamedTuple):
    run_id: str
    experiment_id: str
    status: str
    started: float
    tags: dict[str, str]
    metrics: dict[str, float]


def found_run(run: Any) -> FoundRun:
    info = run.info
    return FoundRun(
        info.run_id, info.experiment_id, info.status, info.start_time / 1000, run.data.tags, run.data.metrics
    )


def search(
    client: Any, experiment_ids: Sequence[str], condition: str, page_size: int = _RUNS_IN_A_PAGE
) -> Iterator[FoundRun]:
    """Newest first. A page is fetched only once it is needed."""
    token = None
    while experiment_ids:
        page = client.search_runs(list(experiment_ids), condition, max_results=page_size, page_token=token)
        yield from map(found_run, page)
        token = page.token
        if not token:
            return


def experiment_names(client: Any, only: str | None = None) -> dict[str, str]:
    """The names by id, of all experiments or of one."""
    if only:
        experiment = client.get_experiment_by_name(only)
        return {experiment.experiment_id: only} if experiment else {}
    pages = [client.search_experiments()]
    while pages[-1].token:
        pages.append(client.search_experiments(page_token=pages[-1].token))
    return {experiment.experiment_id: experiment.name for page in pages for experiment in page}


def read_store(file: Path, experiment: str | None) -> tuple[dict[str, str], list[FoundRun]]:
    """The names by id of all experiments or of one, and their runs, newest first.

    MLflow's client takes seconds to open an SQLite store, and 4 ms for each run.
    """
    if not file.exists():
        return {}, []
    try:
        with closing(sqlite3.connect(file, timeout=30)) as store:
            names = {key: name for key, name in store.execute(_EXPERIMENTS) if experiment in (None, name)}
            runs = {row[0]: FoundRun._make([*row, {}, {}]) for row in store.execute(_RUNS) if row[1] in names}
            for table, field in (("tags", "tags"), ("latest_metrics", "metrics")):
                for run_id, key, value in store.execute(f"SELECT run_uuid, key, value FROM {table}"):
                    if run_id in runs:
                        getattr(runs[run_id], field)[key] = value
    except sqlite3.Error as error:
        raise FitguardError(f"cannot read {file} as a store of MLflow: {error}. Check --tracking-uri.") from None
    return names, list(runs.values())


def job_name(run: FoundRun) -> str:
    return run.tags.get(JOB_TAG) or run.tags.get(_NAME_TAG, "")


def is_ours(run: FoundRun) -> bool:
    """False for the script's runs and for a distributed job's parent, which carry the verdict too, and for a trial."""
    has_our_tags = "fitguard.command" in run.tags or "fitguard.ending" in run.tags
    return has_our_tags and "fitguard.run_id" not in run.tags and TRIAL_TAG not in run.tags


def job_history(client: Any, experiment_id: str, name: str, without: Collection[str] = ()) -> list[PastRun]:
    """The job's latest runs, oldest first. They reach back to the last that passed."""
    by_name, by_tag = (_runs_tagged(client, [experiment_id], tag, name) for tag in (_NAME_TAG, JOB_TAG))
    found = merge(by_name, by_tag, key=lambda run: -run.started)
    latest: dict[str, PastRun] = {}
    for run in found:
        if job_name(run) == name and run.run_id not in without:
            latest[run.run_id] = past_run(run)
            has_enough = len(latest) >= RUNS_IN_A_TREND and any(past.passed for past in latest.values())
            if has_enough or len(latest) >= _MOST_RUNS_READ:
                break
    return list(reversed(latest.values()))


def history_of_step(client: Any, destination: Destination, step: str) -> list[PastRun]:
    """The history of a step that has not started. What its options leave open is taken from its latest run."""
    known = [destination.experiment_id] if destination.experiment_id else None
    experiments = known or list(experiment_names(client, destination.experiment))
    name = destination.run_name
    searches = [(_NAME_TAG, name), (JOB_TAG, name)] if name else [(STEP_TAG, step)]
    found = [run for tag, value in searches for run in islice(_runs_tagged(client, experiments, tag, value), 1)]
    latest = max(found, key=lambda run: run.started, default=None)
    return job_history(client, latest.experiment_id, name or job_name(latest)) if latest else []


def _runs_tagged(client: Any, experiment_ids: Sequence[str], tag: str, value: str) -> Iterator[FoundRun]:
    """Our runs with that tag, newest first."""
    # A filter cannot quote every text, so any character matches in place of an unusual one.
    pattern = re.sub(r"[^\w ./:-]", "_", value)
    found = search(client, experiment_ids, f"tags.`{tag}` LIKE '{pattern}'", _RUNS_IN_A_HISTORY_PAGE)
    return (run for run in found if run.tags.get(tag) == value and is_ours(run))


def past_run(run: FoundRun) -> PastRun:
    ending = _ending(run)
    peak = _bytes(run.metrics, "summary/peak_mib")
    sufficient = _bytes(run.metrics, SUFFICIENT_METRIC)
    if ending == Ending.FINISHED and peak and not _number(run.tags, "fitguard.restarts"):
        # A stored figure may count epochs that were planned and never needed.
        sufficient = min(sufficient or limit_for(peak), limit_for(peak))
    elif sufficient is None and peak:
        sufficient = _bytes(run.metrics, "summary/recommended_limit_mib")
    return PastRun(
        run_id=run.run_id,
        started=run.started,
        ending=ending,
        verdict=next((verdict for verdict in Verdict if verdict == run.tags.get("fitguard.verdict")), None),
        exit_code=_number(run.tags, "fitguard.exit_code"),
        trained=any(key.startswith("memory") and key != TREE_CURVE for key in run.metrics),
        comparison_skipped=run.tags.get(SKIPPED_TAG) == "true",
        peak_bytes=peak,
        limit_bytes=_number(run.tags, LIMIT_TAG) or _bytes(run.metrics, "memory/cgroup_limit_mib"),
        sufficient_bytes=sufficient,
    )


def _ending(run: FoundRun) -> Ending:
    told = next((ending for ending in Ending if ending == run.tags.get("fitguard.ending")), None)
    if told:
        return told
    if run.status == "KILLED":  # We had time to say so, but none for a report.
        return Ending.INTERRUPTED
    is_heard = time.time() - (_number(run.tags, ALIVE_TAG) or run.started) < _SILENT_SECONDS
    return Ending.RUNNING if run.status == "RUNNING" and is_heard else Ending.DIED


def _number(tags: Mapping[str, str], name: str) -> int | None:
    text = tags.get(name, "")
    return int(text) if re.fullmatch(r"[0-9]{1,19}", text) else None


def _bytes(metrics: Mapping[str, float], name: str) -> int | None:
    size = metrics.get(name, 0) * MIB
    return round(size) if 0 < size < 2**63 else None
