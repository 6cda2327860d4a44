"""What is known of other runs. Sizes are bytes."""

import msgspec

from fitguard.journal.enums import Ending, Verdict


class LineSize(msgspec.Struct, kw_only=True):
    """A part of a peak."""

    # Such as "train.py:12", or "imports".
    name: str
    # What stays the same when an edit moves the line.
    key: str
    bytes: int


class Footprint(msgspec.Struct, kw_only=True):
    """All that a comparison needs of a run."""

    peak_bytes: int | None
    is_trial: bool = False
    # They add up to the peak.
    lines: list[LineSize] = []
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
