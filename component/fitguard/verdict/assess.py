"""Weighs the growth in one process against the user's thresholds."""

from fitguard.findings import Assessment, Finding, worst_first
from fitguard.records import Sample
from fitguard.settings import Settings
from fitguard.sizes import KIB, MIB
from fitguard.verdict.growth import MIN_POINTS, Growth, Point, ended_growth, ongoing_growth
from fitguard.verdict.series import Series
from fitguard.verdict.signals import Reading, Signal, signals_of

MIN_EPOCHS = MIN_POINTS + 1
_LEAST_ALLOWANCE = 4 * MIB
_ALLOWED_SHARE = 0.01
# Keras' History and our own bookkeeping stay below these, and are not worth a line in a report.
_NOTICEABLE_RATE = 16 * KIB
_NOTICEABLE_TOTAL = 256 * KIB
_NOTICEABLE_COUNT = 8
# A stop acts on a prefix of the run, in which warm-up can still pass for a leak.
_STOP_AFTER_EPOCHS = 16
_LARGE_GROWTH = 64 * MIB
_STOP_LARGE_AFTER_EPOCHS = 7


def assess(series: Series, settings: Settings) -> Assessment:
    samples = series.by_epoch.samples()[1:]
    if len(samples) < MIN_POINTS:
        reason = f"Too little training to judge: {series.epochs} of the {MIN_EPOCHS} epochs needed. Train for longer."
        return Assessment(verdict="inconclusive", reason=reason)
    if samples[0].live is None and samples[0].anonymous is None:
        reason = "Neither the heap nor anonymous memory can be measured here. Run it on Linux, or in the container."
        return Assessment(verdict="inconclusive", reason=reason)
    found = (_finding(signal, samples, settings) for signal in signals_of(samples))
    findings = worst_first([finding for finding in found if finding])
    leaks = any(finding.severity == "leak" for finding in findings)
    return Assessment(verdict="leak" if leaks else "clean", findings=findings)


def is_confirmed(assessment: Assessment, latest: Sample) -> bool:
    """Whether the evidence is strong enough to act before training has ended."""
    return any(
        latest.epochs - leak.since >= (_STOP_LARGE_AFTER_EPOCHS if leak.total >= _LARGE_GROWTH else _STOP_AFTER_EPOCHS)
        for leak in assessment.findings
        if leak.severity == "leak"
    )


def _finding(signal: Signal, samples: list[Sample], settings: Settings) -> Finding | None:
    for find in (ongoing_growth, ended_growth):
        growth = find(_points(signal.read, samples))
        if growth and signal.mapped:
            backing = find(_points(signal.mapped, samples))
            growth = min(growth, backing, key=lambda each: each.rate) if backing else None
        if growth and (severity := _severity(growth, signal, samples[0], settings)):
            return Finding(
                severity=severity,
                resource=signal.resource,
                signal=signal.name,
                process=samples[0].process,
                rate=growth.rate,
                rate_interval=(growth.low, growth.high),
                per="epoch",
                total=round(growth.total),
                since=growth.since,
                ongoing=growth.ongoing,
                bytes_per_epoch=None if signal.resource in ("threads", "files") else round(growth.rate),
            )
    return None


def _points(read: Reading, samples: list[Sample]) -> list[Point]:
    return [(sample.epochs, value) for sample in samples if (value := read(sample)) is not None]


def _severity(growth: Growth, signal: Signal, baseline: Sample, settings: Settings) -> str | None:
    if signal.resource in ("threads", "files"):
        return "minor" if growth.total >= _NOTICEABLE_COUNT else None
    allowance = settings.allow_growth
    if allowance is None:
        allowance = max(_LEAST_ALLOWANCE, round(_ALLOWED_SHARE * (baseline.live or baseline.anonymous or 0)))
    if growth.ongoing and growth.rate > settings.tolerance and growth.total > allowance:
        return "leak"
    return "minor" if growth.rate >= _NOTICEABLE_RATE and growth.total >= _NOTICEABLE_TOTAL else None
