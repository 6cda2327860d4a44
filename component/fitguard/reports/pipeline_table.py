"""The table of a pipeline run's steps, in Markdown."""

import math
from collections.abc import Sequence
from itertools import accumulate
from urllib.parse import quote

import msgspec

from fitguard.journal.enums import Ending, Verdict
from fitguard.reports.markdown import plain
from fitguard.settings.cluster import PipelineStep
from fitguard.sizes import format_size

# MLflow leaves no room between the columns.
_BETWEEN = "&emsp; | "
_COLUMNS = ("Step", "Verdict", "Peak", "Limit", "Ask for", "Line of the peak", "Run")
_HEAD = f"| {_BETWEEN.join(_COLUMNS)} |\n{'|:--' * len(_COLUMNS)}|"
_LONGEST_CELL = 80


class StepRow(msgspec.Struct, kw_only=True, omit_defaults=True):
    """What one try of a step has last said of itself. It has no `ending` while it runs."""

    step: PipelineStep
    started: float
    run_id: str
    url: str | None = None
    limit_bytes: int | None = None
    is_trial: bool = False
    ending: Ending | None = None
    verdict: Verdict | None = None
    exit_code: int = 0
    peak_bytes: int | None = None
    recommended_bytes: int | None = None
    peak_line: str | None = None


def latest_tries(rows: Sequence[StepRow]) -> list[StepRow]:
    return list({row.step.key: row for row in sorted(rows, key=_order)}.values())


def pipeline_table(rows: Sequence[StepRow], longest: float = math.inf) -> str:
    """In the order in which the steps began. If not all fit, those that failed and the largest are shown."""
    latest = latest_tries(rows)
    ranked = sorted(rows, key=lambda row: (not row.exit_code, -(row.peak_bytes or 0)))
    lines = [_line(row, is_replaced=row not in latest) for row in ranked]
    room = longest - len(_HEAD)
    count = sum(end <= room for end in accumulate(len(line) + 1 for line in lines))
    shown = sorted(zip(ranked[:count], lines, strict=False), key=lambda pair: _order(pair[0]))
    return "\n".join([_HEAD, *(line for _, line in shown)])


def _line(row: StepRow, *, is_replaced: bool) -> str:
    name = row.step.name + ", second try" * row.step.is_second_try + ", trial" * row.is_trial
    sizes = [format_size(size) if size else "-" for size in (row.peak_bytes, row.limit_bytes, row.recommended_bytes)]
    cells = [name, _outcome(row, is_replaced), *sizes, row.peak_line or "-"]
    link = f"[open]({quote(row.url, safe=':/#%?=&')})" if row.url else row.run_id
    texts = [plain(cell[-_LONGEST_CELL:]) for cell in cells]
    return f"| {_BETWEEN.join([*texts, link])} |"


def _outcome(row: StepRow, is_replaced: bool) -> str:
    if row.ending is None:
        return "killed" if is_replaced else "running"
    if row.ending in (Ending.FINISHED, Ending.TRIAL):
        return str(row.verdict)
    return "leak, " * (row.verdict == Verdict.LEAK) + row.ending.replace("_", " ")


def _order(row: StepRow) -> tuple[float, bool]:
    return row.started, row.step.is_second_try
