"""The run's memory in a few figures."""

from collections.abc import Sequence
from statistics import fmean

import msgspec

from fitguard.analysis.run import Run
from fitguard.analysis.sizing import round_up
from fitguard.analysis.trend import growth_at_end
from fitguard.journal.records import Profile, Sample
from fitguard.sizes import MIB

_LIMIT_STEP = 256 * MIB


class Fragmentation(msgspec.Struct, kw_only=True):
    """The share of reserved memory that is not in use. The trend is the last third's mean less the first's."""

    mean: float
    least: float
    most: float
    trend: float


class MemoryProfile(msgspec.Struct, kw_only=True):
    """The `profile` of report.json."""

    mean_bytes: int | None
    least_bytes: int | None
    growth_bytes_per_epoch: int | None
    recommended_limit_bytes: int | None
    fragmentation: dict[str, Fragmentation]
    functions: list[Profile]


def memory_profile(run: Run, sufficient: int | None) -> MemoryProfile:
    series = run.main_series
    samples = series.axis()[1].samples() if series else []
    pools = {"heap": [(sample.heap, sample.heap_reserved) for sample in samples]}
    for device in sorted({device for sample in samples for device in sample.gpus}):
        pools[device] = [(sample.gpus.get(device, (None,))[0], sample.gpu_reserved.get(device)) for sample in samples]
    shares = {name: _fragmentation(figures) for name, figures in pools.items()}
    return MemoryProfile(
        mean_bytes=series.tree_sum // series.tree_count if series and series.tree_count else None,
        least_bytes=series.tree_least if series else None,
        growth_bytes_per_epoch=_growth(series.by_epoch.samples()[1:]) if series else None,
        recommended_limit_bytes=sufficient and round_up(sufficient, _LIMIT_STEP),
        fragmentation={name: found for name, found in shares.items() if found},
        functions=sorted(run.profiles.values(), key=lambda profile: -profile.seconds),
    )


def _growth(samples: Sequence[Sample]) -> int | None:
    points = [(sample.epochs, float(sample.live)) for sample in samples if sample.live is not None]
    if len(points) < 2:
        return None
    growth = growth_at_end(points)
    return round(growth.rate if growth else (points[-1][1] - points[0][1]) / (points[-1][0] - points[0][0]))


def _fragmentation(figures: Sequence[tuple[int | None, int | None]]) -> Fragmentation | None:
    shares = [max(0.0, 1 - used / reserved) for used, reserved in figures if used is not None and reserved]
    if not shares:
        return None
    third = max(1, len(shares) // 3)
    trend = fmean(shares[-third:]) - fmean(shares[:third])
    return Fragmentation(mean=fmean(shares), least=min(shares), most=max(shares), trend=trend)
