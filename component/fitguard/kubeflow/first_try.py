"""The first of a step's two tries. It never fails: it tells the pipeline whether to try again, and with how much."""

import sys
from pathlib import Path
from typing import NamedTuple

from fitguard.journal.enums import Ending, Resource
from fitguard.kubeflow.run_folders import is_kfp_retry
from fitguard.reports import terminal
from fitguard.reports.report import Report
from fitguard.sizes import as_quantity, format_size

_MARK = ".fitguard-first-try"


class Handover(NamedTuple):
    """The outputs by which the steps after the first try know what to do."""

    # The second try's memory as a Kubernetes quantity. Empty for no second try.
    retry_with: str = ""
    # The exit code of a try that did not finish, and is not repeated.
    failure: int = 0


def after_a_kill(most: int, outputs_folder: Path) -> Handover | None:
    """A try that was killed whole leaves nothing, so KFP starts it once more, only for it to say so here."""
    mark = outputs_folder / _MARK
    # kfp.local has no such variable, but keeps the folder.
    if is_kfp_retry() or mark.exists():
        terminal.warn(f"the first try was killed without a report, so the second gets {format_size(most)}.")
        return Handover(retry_with=as_quantity(most))
    outputs_folder.mkdir(parents=True, exist_ok=True)
    mark.touch()
    return None


def handover(report: Report, most: int) -> Handover:
    if report.ending == Ending.FINISHED:
        return Handover()
    if report.ending == Ending.INTERRUPTED:
        sys.exit(report.exit_code)  # The pod is going, and its outputs with it.
    size = min(most, report.recommended_memory_bytes or most)
    if report.exhausted != Resource.MEMORY or size <= (report.settings.memory_limit or 0):
        return Handover(failure=report.exit_code)
    terminal.warn(f"the step ran out of memory, and is tried again with {format_size(size)}.")
    return Handover(retry_with=as_quantity(size))
