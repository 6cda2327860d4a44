"""Chooses the samples that a process is judged on: those at the ends of epochs, or those between steps."""

from typing import NamedTuple

from fitguard.analysis.series import Series
from fitguard.analysis.trend import MIN_RISES
from fitguard.journal.records import Inspection, Sample

# One is warm-up, and one is the level that the rises start from.
MIN_EPOCHS = MIN_RISES + 2
MIN_STEP_SAMPLES = 8
# They lie at least a tenth of a second apart.
_LEAST_CLOCK_SAMPLES = 4
_WARM_UP_SHARE = 0.2


class Evidence(NamedTuple):
    """Samples after warm-up, along one axis."""

    per: str
    samples: list[Sample]
    # None when the script shows no epochs.
    units_per_epoch: float | None
    # Too few to confirm a leak or to rule one out. They can only raise doubt.
    is_short: bool = False

    def position(self, sample: Sample) -> float:
        return sample.epochs if self.per == "epoch" else sample.steps

    def interval(self, inspection: Inspection) -> tuple[float, float]:
        return inspection.epochs if self.per == "epoch" else inspection.steps


def evidence_of(series: Series) -> list[Evidence]:
    """What there is along each axis, the best first."""
    found = filter(None, (_by_epoch(series), _by_step(series)))
    return sorted(found, key=lambda evidence: evidence.is_short)


def _by_epoch(series: Series) -> Evidence | None:
    samples = series.by_epoch.samples()
    if len(samples) >= MIN_EPOCHS:
        return Evidence("epoch", samples[1:], 1)
    return Evidence("epoch", samples, 1, is_short=True) if samples else None


def _by_step(series: Series) -> Evidence | None:
    samples = series.by_step.samples()
    if not samples:
        return None
    epoch = samples[-1].epochs
    length = series.last_epoch_steps or None
    if epoch >= MIN_EPOCHS:
        # Only an epoch that outlasts all before it is sampled this late, and it is judged by itself.
        samples = [sample for sample in samples if sample.epochs == epoch]
        length = length if series.epochs > epoch else None
    if series.epochs > max(epoch + 1, MIN_EPOCHS):
        return None
    start = samples[0].steps + _WARM_UP_SHARE * (samples[-1].steps - samples[0].steps)
    samples = [sample for sample in samples if sample.steps >= start]
    least = _LEAST_CLOCK_SAMPLES if series.is_by_clock else MIN_STEP_SAMPLES
    return Evidence(series.step_unit, samples, length) if len(samples) >= least else None
