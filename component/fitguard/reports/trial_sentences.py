"""The sentences of a trial: what it expects of the real job, and what it did not see."""

from collections.abc import Iterator

from fitguard.analysis.forecast import TrialForecast
from fitguard.journal.enums import Ending
from fitguard.reports.report import Report
from fitguard.sizes import format_size

_UNITS = (("day", 2 * 86400, 86400), ("hour", 2 * 3600, 3600), ("minute", 120, 60), ("second", 0, 1))


def trial_lines(report: Report) -> list[str]:
    trial = report.trial
    if trial is None:
        return []
    lines = []
    if report.ending in (Ending.TRIAL, Ending.FINISHED):
        lines.append(
            f"The real job should peak at {format_size(trial.peak_low_bytes)} to {format_size(trial.peak_high_bytes)}."
        )
        limit = report.settings.memory_limit
        if trial.seconds_to_limit is not None:
            lines.append(f"It reaches its limit of {format_size(limit)} in about {duration(trial.seconds_to_limit)}.")
        elif limit and trial.peak_low_bytes > limit:
            lines.append(f"That is over its limit of {format_size(limit)}.")
    if report.ending == Ending.CRASHED and trial.is_shortened:
        lines.append("The trial ended epochs early, which may be why the script crashed.")
    unseen = list(_unseen(report, trial)) if report.ending == Ending.TRIAL else []
    return [
        *lines,
        "This was a trial, and it saved no model." + (f" It did not see {'; '.join(unseen)}." if unseen else ""),
    ]


def duration(seconds: float) -> str:
    name, size = next((name, size) for name, least, size in _UNITS if seconds >= least)
    return f"{round(seconds / size):,} {name}s"


def _unseen(report: Report, trial: TrialForecast) -> Iterator[str]:
    if trial.is_shortened:
        yield "the later part of each epoch" + ", or how long that is" * (trial.steps_per_epoch is None)
    if not report.epochs:
        yield "the end of an epoch"
    elif trial.epochs is None:
        yield "how many epochs are planned, so the peak is that of the first"
    yield "the code after training"
