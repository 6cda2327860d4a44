"""The MLflow run that stands for one run of a pipeline. Its children are the steps, and its description their table."""

import hashlib
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from fitguard.reports.pipeline_table import StepRow, latest_tries, pipeline_table
from fitguard.reports.report import Report
from fitguard.tracking.destination import Destination
from fitguard.tracking.tags import NOTE
from fitguard.tracking.writer import ARTIFACTS, RunWriter

_PIPELINE_TAG = "fitguard.pipeline_run"
_CHOSEN_TAG = "fitguard.pipeline_chosen"
_ROW_TAG = "fitguard.steps."
PARENT_TAG = "mlflow.parentRunId"
_HEADING = "#### Memory of the steps\n\n"
_WHOLE_TABLE = "steps.md"
_LONGEST_NOTE = 4900
# Steps that begin together each propose a parent, and see the others' after this long.
_SECONDS_TO_SETTLE = 1.0
_MOST_ROUNDS = 5


def find_parent(client: Any, experiment_id: str, destination: Destination, started: float) -> str | None:
    """The id of the pipeline's run, which is made if need be. None for a run that is no step."""
    step = destination.step
    if step is None:
        return None
    of_plugin = client.get_run(destination.run_id).data.tags.get(PARENT_TAG) if destination.run_id else None
    if of_plugin:
        return str(of_plugin)
    key = hashlib.sha256(step.pipeline_id.encode()).hexdigest()[:32]
    search = partial(client.search_runs, [experiment_id], f"tags.`{_PIPELINE_TAG}` = '{key}'")
    chosen = [run.info.run_id for run in search() if _CHOSEN_TAG in run.data.tags]
    if chosen:
        return str(min(chosen))
    tags = {_PIPELINE_TAG: key, "kfp.run_id": step.pipeline_id}
    proposed = client.create_run(experiment_id, int(started * 1000), tags, step.pipeline_name).info.run_id
    time.sleep(0 if destination.sqlite_file else _SECONDS_TO_SETTLE)  # An SQLite store is locked meanwhile.
    best = min(search(), key=lambda run: (_CHOSEN_TAG not in run.data.tags, run.info.run_id)).info.run_id
    RunWriter(client, best).tags({_CHOSEN_TAG: "true"})
    if best != proposed:
        client.delete_run(proposed)  # It is ours, and nothing refers to it.
    return str(best)


class PipelineRun:
    """Each try keeps its row in a tag of the parent, so that none can overwrite another's."""

    def __init__(self, client: Any, parent_id: str, row: StepRow) -> None:
        self._writer = RunWriter(client, parent_id)
        self._row = row
        self._sent: StepRow | None = None

    def note_outcome(self, report: Report) -> None:
        part = report.largest_part
        self._row = msgspec.structs.replace(
            self._row,
            ending=report.ending,
            verdict=report.verdict,
            exit_code=report.exit_code,
            peak_bytes=report.peak_bytes,
            limit_bytes=report.history[-1].limit_bytes,
            recommended_bytes=report.recommended_memory_bytes,
            peak_line=part.name if part and part.locations else None,
        )

    def send(self) -> None:
        row = self._row
        if row != self._sent:
            self._writer.tags(
                {f"{_ROW_TAG}{row.run_id}.{1 + row.step.is_second_try}": msgspec.json.encode(row).decode()}
            )
            self._sum_up()
            self._sent = row

    def _sum_up(self) -> None:
        """Writes the table and reads again, so that the last writer has seen all the rows."""
        for _ in range(_MOST_ROUNDS):
            run = self._writer.client.get_run(self._writer.run_id)
            tags = run.data.tags
            rows = [msgspec.json.decode(tags[name], type=StepRow) for name in tags if name.startswith(_ROW_TAG)]
            note = self._note(tags.get(NOTE, ""), rows)
            status = _status(latest_tries(rows)) if _PIPELINE_TAG in tags else run.info.status
            if note == tags.get(NOTE) and status == run.info.status:
                return
            self._writer.tags({NOTE: note})
            if status != run.info.status:
                self._writer.status(status)

    def _note(self, before: str, rows: Sequence[StepRow]) -> str:
        """What others have written ahead of the table, or after it, stays."""
        ahead, _, rest = before.partition(_HEADING)
        after = rest.partition("\n\n")[2]
        theirs = "\n\n".join(filter(None, [ahead.strip(), after.strip()]))
        lead = f"{theirs}\n\n{_HEADING}" if theirs else _HEADING
        table = pipeline_table(rows)
        if len(lead) + len(table) <= _LONGEST_NOTE:
            return lead + table
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, _WHOLE_TABLE).write_text(table, encoding="utf-8")
            self._writer.files([Path(folder, _WHOLE_TABLE)])
        more = f"\n| All {len(rows)} rows are in the artifact {ARTIFACTS}/{_WHOLE_TABLE}. |"
        note = lead + pipeline_table(rows, _LONGEST_NOTE - len(lead) - len(more)) + more
        return note if len(note) <= _LONGEST_NOTE else before


def _status(rows: Sequence[StepRow]) -> str:
    if any(row.exit_code for row in rows):
        return "FAILED"
    return "RUNNING" if any(row.ending is None for row in rows) else "FINISHED"
