"""Decides whether a run takes more memory than its baseline, and finds what differs."""

from collections.abc import Iterator

import msgspec

from fitguard.journal.past import Baseline, Footprint, LineSize
from fitguard.sizes import MIB

LEAST_REGRESSION = 64 * MIB


class Change(msgspec.Struct, kw_only=True):
    # A line such as "train.py:12", "imports", or a device such as "gpu:0".
    name: str
    baseline_bytes: int
    bytes: int

    @property
    def growth(self) -> int:
        return self.bytes - self.baseline_bytes


class Difference(msgspec.Struct, kw_only=True):
    name: str
    # None for a package that one of the runs did not have.
    baseline: str | None
    value: str | None


class Comparison(msgspec.Struct, kw_only=True):
    """The `comparison` of report.json."""

    baseline: str
    baseline_peak_bytes: int
    peak_bytes: int
    # The highest peak that is no regression.
    allowed_bytes: int
    regressed: bool
    regressed_devices: list[str]
    # The one that grew most comes first.
    parts: list[Change]
    differences: list[Difference]


def compare(baseline: Baseline, now: Footprint, max_regression: float) -> Comparison | None:
    """None if one of the peaks was not measured."""
    before = baseline.footprint
    if before.peak_bytes is None or now.peak_bytes is None:
        return None
    devices = _changes(before.devices, now.devices)
    regressed = [one.name for one in devices if one.bytes > _allowed(one.baseline_bytes, max_regression)]
    allowed = _allowed(before.peak_bytes, max_regression)
    parts = _line_changes(before.lines, now.lines) if before.lines and now.lines else []
    return Comparison(
        baseline=baseline.name,
        baseline_peak_bytes=before.peak_bytes,
        peak_bytes=now.peak_bytes,
        allowed_bytes=allowed,
        regressed=now.peak_bytes > allowed or bool(regressed),
        regressed_devices=regressed,
        parts=sorted([*parts, *devices], key=lambda change: -change.growth),
        differences=list(_differences(before, now)),
    )


def _allowed(peak: int, max_regression: float) -> int:
    return peak + max(LEAST_REGRESSION, round(max_regression * peak))


def _changes(before: dict[str, int], now: dict[str, int]) -> list[Change]:
    """Only of what both runs have: a job that moves to a GPU has not regressed there."""
    return [Change(name=name, baseline_bytes=before[name], bytes=size) for name, size in now.items() if name in before]


def _line_changes(before: list[LineSize], now: list[LineSize]) -> list[Change]:
    """A line is the same if its text is, wherever it has moved. An edited one is known by its number."""
    left = list(before)
    changes = []
    for field in ("key", "name"):
        unmatched = []
        for line in now:
            twin = next((old for old in left if getattr(old, field) == getattr(line, field)), None)
            if twin:
                left.remove(twin)
                changes.append(Change(name=line.name, baseline_bytes=twin.bytes, bytes=line.bytes))
            else:
                unmatched.append(line)
        now = unmatched
    changes += [Change(name=line.name, baseline_bytes=0, bytes=line.bytes) for line in now]
    return changes + [Change(name=f"{line.name} of the baseline", baseline_bytes=line.bytes, bytes=0) for line in left]


def _differences(before: Footprint, now: Footprint) -> Iterator[Difference]:
    for name, value in now.facts.items():
        if before.facts.get(name, value) != value:
            yield Difference(name=name, baseline=before.facts[name], value=value)
    in_both = sorted(before.packages.keys() & now.packages.keys())
    lists_all = before.lists_all_packages and now.lists_all_packages
    in_one = sorted(before.packages.keys() ^ now.packages.keys()) if lists_all else []
    for name in (*in_both, *in_one):
        if before.packages.get(name) != now.packages.get(name):
            yield Difference(name=name, baseline=before.packages.get(name), value=now.packages.get(name))
