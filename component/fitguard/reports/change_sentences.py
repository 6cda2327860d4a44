"""The sentences about a run and its past: what grew, what differs, and how much memory to ask for."""

from fitguard.analysis.comparison import Change, Comparison, Difference
from fitguard.analysis.sizing import HEADROOM
from fitguard.journal.enums import Ending, Resource
from fitguard.reports.report import Report
from fitguard.sizes import MIB, format_size

# A line's share is read in steps of half this size.
_LEAST_CHANGE = 32 * MIB
_MOST_DIFFERENCES = 10
_LONGEST_VALUE = 200


def excess_title(report: Report) -> str | None:
    """Says that the run takes too much memory, if it does."""
    if report.comparison and report.comparison.regressed:
        return comparison_title(report.comparison)
    return _budget_title(report) if report.over_budget else None


def comparison_title(comparison: Comparison) -> str:
    lead = "Regression" if comparison.regressed else "No regression"
    subject = "the peak"
    change = Change(name="", baseline_bytes=comparison.baseline_peak_bytes, bytes=comparison.peak_bytes)
    if comparison.regressed and comparison.peak_bytes <= comparison.allowed_bytes:
        change = next(part for part in comparison.parts if part.name in comparison.regressed_devices)
        subject = f"the peak of {change.name}"
    share = change.growth / max(1, change.baseline_bytes)
    sizes = f"{format_size(change.bytes)}, against {format_size(change.baseline_bytes)} ({share:+.0%})"
    return f"{lead}: {subject} is {sizes}"


def comparison_lines(comparison: Comparison) -> list[str]:
    allowed = f"Up to {format_size(comparison.allowed_bytes)} passes."
    lines = [f"{comparison_title(comparison)}. The baseline is {comparison.baseline}. {allowed}"]
    for lead, sign in (("What grew", 1), ("What shrank", -1)):
        changed = [_change_phrase(part) for part in comparison.parts[::sign] if sign * part.growth >= _LEAST_CHANGE]
        lines += [f"{lead}: {'; '.join(changed)}."] if changed else []
    differences = list(map(_difference_phrase, comparison.differences[:_MOST_DIFFERENCES]))
    if len(comparison.differences) > _MOST_DIFFERENCES:
        differences.append(f"{len(comparison.differences) - _MOST_DIFFERENCES} more")
    if differences or comparison.regressed:
        lines.append(f"What differs: {'; '.join(differences) or 'nothing that is recorded. Look at the data'}.")
    return lines


def past_lines(report: Report) -> list[str]:
    lines = comparison_lines(report.comparison) if report.comparison else []
    if report.comparison and report.comparison.regressed:
        lines.append("If that is intended, let one run pass with a larger `--max-regression`, and compare with it.")
    if report.not_compared:
        lines.append(f"Nothing was compared: {report.not_compared}.")
    if report.over_budget:
        lines.append(f"{_budget_title(report)}.")
    if report.trend and report.trend.rising:
        rise = format_size(report.trend.bytes_per_run)
        lines.append(f"The peak is creeping up: by {rise} a run over this job's last {report.trend.runs} runs.")
    return lines


def sizing_sentence(report: Report) -> str | None:
    if report.recommended_memory_bytes is None or report.ending in (Ending.CRASHED, Ending.INTERRUPTED, Ending.RUNNING):
        return None
    size = format_size(report.recommended_memory_bytes)
    advice = f"Try a limit of {size}" if report.exhausted == Resource.MEMORY else f"Ask for {size} of memory"
    if report.trial and not report.exhausted:
        return f"{advice}, by this forecast." + " That is a stopgap until the leak is fixed." * bool(report.leaks)
    if report.ending != Ending.FINISHED and any(leak.resource == Resource.MEMORY for leak in report.leaks):
        return f"{advice} to get through the planned epochs. That is a stopgap until the leak is fixed."
    if report.exhausted == Resource.MEMORY:
        limit = format_size(report.settings.memory_limit)
        guess = "That is a guess, since it did not reach its peak"
        return f"If the job has to stay as it is, try a limit of {size} instead of {limit}. {guess}."
    peak = "the job's highest recent peak" if len(report.history) > 1 else "this peak"
    return f"{advice}: {peak} and fitguard's own share, with {HEADROOM:.0%} headroom."


def _budget_title(report: Report) -> str:
    sizes = f"{format_size(report.peak_bytes)}, and the budget {format_size(report.settings.peak_budget)}"
    return f"Over budget: the peak is {sizes}"


def _change_phrase(change: Change) -> str:
    sizes = f"{format_size(change.baseline_bytes)} to {format_size(change.bytes)}"
    return f"{change.name}, by {format_size(abs(change.growth))} ({sizes})"


def _difference_phrase(difference: Difference) -> str:
    before, after = (_shortened(value or "not installed") for value in (difference.baseline, difference.value))
    return f"{difference.name}, from `{before}` to `{after}`"


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"
