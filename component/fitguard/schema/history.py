"""What is known of other runs, and how a run compares with one. Sizes are bytes."""

import re

import msgspec

from fitguard.schema.enums import Ending, Verdict, Word

LAST = "last"
RUN_ID = re.compile(r"[0-9a-f]{32}", re.IGNORECASE)


class Part(Word):
    """What a peak is made of."""

    FLOOR = "floor"
    MODEL = "model"
    GROWTH = "growth"
    EPOCH = "epoch"
    WORKERS = "workers"
    OUTSIDE = "outside training"


class Footprint(msgspec.Struct, kw_only=True):
    """All that a comparison needs of a run."""

    peak_bytes: int | None
    # They add up to the peak. The model is part of the floor where its size is not known.
    parts: dict[Part, int] = {}
    # The peak of each device.
    devices: dict[str, int] = {}
    # What could explain a change: the command, the batch size and so on.
    facts: dict[str, str] = {}
    packages: dict[str, str] = {}
    # False if `packages` names only a few of those that were installed.
    lists_all_packages: bool = False
    # The peak of each epoch, or of each stretch of steps.
    unit: str = "epoch"
    curve: list[tuple[int, int]] = []


class Baseline(msgspec.Struct, kw_only=True):
    # Its folder or run id.
    name: str
    footprint: Footprint


class PastRun(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One run of a job, as a search of MLflow shows it."""

    run_id: str = ""
    started: float
    # `running` for one that gives signs of life, and `died` for one that fell silent without a report.
    ending: Ending
    verdict: Verdict | None = None
    exit_code: int | None = None
    trained: bool = True
    # It asked for a comparison that could not be made, so it may hide a regression.
    comparison_skipped: bool = False
    peak_bytes: int | None = None
    # None where it had the whole machine.
    limit_bytes: int | None = None
    # The limit to ask for, by this run alone.
    sufficient_bytes: int | None = None

    @property
    def passed(self) -> bool:
        return self.exit_code == 0 and self.trained and not self.comparison_skipped and self.peak_bytes is not None


class Change(msgspec.Struct, kw_only=True):
    # A `Part`, or a device such as "gpu:0".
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


class Trend(msgspec.Struct, kw_only=True):
    """How the peaks of a job's finished runs move."""

    runs: int
    bytes_per_run: int
    rising: bool
