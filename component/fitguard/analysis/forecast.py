"""Scales what a trial saw to the job's real length."""

import itertools
from collections.abc import Sequence
from itertools import pairwise
from math import ceil
from statistics import median
from typing import NamedTuple

import msgspec

from fitguard.analysis.evidence import MIN_EPOCHS
from fitguard.analysis.findings import Finding
from fitguard.analysis.live import Judgement
from fitguard.analysis.run import Run
from fitguard.journal.enums import Resource, Unit, Verdict
from fitguard.journal.records import Plan, Sample
from fitguard.settings.settings import Settings
from fitguard.sizes import KIB, MIB

# A rise within an epoch counts as growth per step if every epoch shows at least this much.
_LEAST_RISE_IN_AN_EPOCH = 256 * KIB
_LEAST_EPOCHS = 2
# The least growth that can fail a trial whose steps keep memory: the real job has many more of them.
_LEAST_GROWTH = MIB
# How far the peaks of whole runs have been seen to lie below and above the plain forecast.
_LOW = 0.9
_HIGH = 1.2
# So many epochs settle a healthy job, and so many show whether a leak is one of steps or of epochs.
_EPOCHS_FOR_CLEAN = 12
_EPOCHS_FOR_A_LEAK = 3


class TrialForecast(msgspec.Struct, kw_only=True):
    """The `trial` of report.json."""

    is_shortened: bool
    # Of the real job. None where the trial could not tell.
    epochs: int | None
    steps_per_epoch: int | None
    peak_low_bytes: int
    peak_high_bytes: int
    seconds_to_limit: int | None


class _Course(NamedTuple):
    """What the trial saw of one process's training."""

    steps_per_epoch: float
    seconds_per_step: float
    # What each step adds within an epoch, and what of that is still there after it.
    bytes_per_step: float
    kept_per_step: float
    # What the end of an epoch adds, where its steps add nothing. A few such epochs look like a rise with the steps.
    kept_per_epoch: float


def has_seen_enough(run: Run, judgement: Judgement, share_of_time: float) -> bool:
    if judgement.confirmed:
        course = _course(run)
        needed = _EPOCHS_FOR_A_LEAK if course and course.kept_per_step else MIN_EPOCHS
        return run.epochs >= needed or share_of_time > 0.5
    is_flat = judgement.assessment.verdict == Verdict.CLEAN and not judgement.assessment.findings
    return is_flat and run.plan is not None and run.plan.is_shortened and run.epochs >= _EPOCHS_FOR_CLEAN


def scaled_settings(run: Run, settings: Settings) -> Settings:
    """What the steps keep adds up over a real epoch, so the thresholds shrink as the epochs have."""
    course = _course(run)
    if course is None or not course.kept_per_step:
        return settings
    tolerance = round(settings.tolerance * course.steps_per_epoch / _real_steps(run, course))
    return msgspec.structs.replace(settings, tolerance=tolerance, allow_growth=settings.allow_growth or _LEAST_GROWTH)


def forecast(run: Run, findings: Sequence[Finding], limit: int | None) -> TrialForecast:
    """Also gives the findings the rates that they would have in the real job."""
    course = _course(run)
    plan = run.plan or Plan(process="", epochs=None, steps_per_epoch=None, is_shortened=False)
    peak = run.peak or 0
    growing = [one for one in findings if one.ongoing and one.resource == Resource.MEMORY and one.cap_bytes is None]
    to_come = float(_caps_to_come(run, findings))
    per_second = sum(one.rate for one in growing if one.per == Unit.SECOND)
    if course and course.seconds_per_step:
        steps = _real_steps(run, course)
        for finding in growing:
            _scale(finding, course, steps, None if limit is None else limit - peak)
        per_epoch = sum(one.bytes_per_epoch or 0 for one in growing)
        per_second += per_epoch / (steps * course.seconds_per_step)
        to_come += max(0, per_epoch * (plan.epochs or 1) - sum(one.total for one in growing))
        to_come += (course.bytes_per_step - course.kept_per_step) * max(0, steps - course.steps_per_epoch)
    reaches = limit is not None and per_second > 0 and (peak + to_come > limit or plan.epochs is None)
    return TrialForecast(
        is_shortened=plan.is_shortened,
        epochs=plan.epochs,
        steps_per_epoch=plan.steps_per_epoch,
        peak_low_bytes=round(max(peak, _LOW * (peak + to_come))),
        peak_high_bytes=round(_HIGH * (peak + to_come)),
        seconds_to_limit=round(max(0, (limit or 0) - peak) / per_second) if reaches else None,
    )


def _real_steps(run: Run, course: _Course) -> float:
    return max(course.steps_per_epoch, (run.plan and run.plan.steps_per_epoch) or 0)


def _course(run: Run) -> _Course | None:
    series = run.main_series
    if series is None or series.last is None or series.is_scoring or not series.last.steps:
        return None
    within = [list(group) for _, group in itertools.groupby(series.by_step.samples(), lambda sample: sample.epochs)]
    spans = [(group[0], group[-1]) for group in within if len(group) > 1]
    rises = [_unbuffered(last) - _unbuffered(first) for first, last in spans]
    later = rises[1:] if len(rises) > _LEAST_EPOCHS else rises
    is_steady = bool(later) and sorted(later)[len(later) // 4] > _LEAST_RISE_IN_AN_EPOCH and len(rises) >= _LEAST_EPOCHS
    slopes = [rise / (last.steps - first.steps) for rise, (first, last) in zip(rises, spans, strict=True)]
    per_step = median(slopes) if is_steady else 0.0
    ends = series.by_epoch.samples()
    kept = [(_unbuffered(b) - _unbuffered(a)) / (b.steps - a.steps) for a, b in pairwise(ends) if b.steps > a.steps]
    is_kept = not kept or median(kept) > per_step / 2
    times = [(last.time - first.time) / (last.steps - first.steps) for first, last in spans]
    whole = (series.last.time - (series.began or 0)) / series.last.steps
    steps = series.last_epoch_steps or series.last.steps
    per_epoch = max(0, median(kept) * steps) if kept and not per_step else 0
    return _Course(steps, median(times or [whole]), per_step, per_step * is_kept, per_epoch)


def _unbuffered(sample: Sample) -> int:
    return sample.held_on_host - sample.overhead - sum(held for held, _ in sample.buffers.values())


def _caps_to_come(run: Run, findings: Sequence[Finding]) -> int:
    """What the caches and buffers that are still filling will add."""
    series = run.main_series
    samples = series.by_step.samples() + series.by_epoch.samples() if series else []
    caches = {name: cap for sample in samples for name, (_, cap) in sample.buffers.items() if cap}
    fullest = {name: max(sample.buffers.get(name, (0,))[0] for sample in samples) for name in caches}
    of_holders = sum(max(0, one.cap_bytes - one.total) for one in findings if one.cap_bytes and one.holder_path)
    # A shuffle buffer fills before the first step, so one that has given none is still filling.
    filling = [stage.size or 0 for stage in run.stages.values() if not samples]
    return sum(caches.values()) - sum(fullest.values()) + of_holders + sum(filling)


def _scale(finding: Finding, course: _Course, real_steps: float, room: int | None) -> None:
    if finding.per == Unit.STEP and course.kept_per_epoch and not finding.phase:
        finding.per = "epoch"
        finding.since = round(finding.since / course.steps_per_epoch)
        finding.rate = finding.bytes_per_epoch = round(course.kept_per_epoch)
        finding.rate_interval = finding.rate, finding.rate
        finding.limit_reached_at = None if room is None else ceil(max(0, room) / finding.rate)
    elif finding.per == "epoch" and course.kept_per_step * course.steps_per_epoch > finding.rate / 2:
        finding.per = Unit.STEP
        finding.since *= round(course.steps_per_epoch)
        finding.rate /= course.steps_per_epoch
        low, high = finding.rate_interval
        finding.rate_interval = low / course.steps_per_epoch, high / course.steps_per_epoch
    if finding.per == Unit.STEP and not finding.phase:
        finding.bytes_per_epoch = round(finding.rate * real_steps)
        finding.limit_reached_at = None if room is None else ceil(max(0, room) / finding.rate)
