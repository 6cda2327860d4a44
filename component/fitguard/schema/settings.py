"""What a user can choose about the verdict, read from text in one place."""

import re
from collections.abc import Sequence

import msgspec

from fitguard.schema.acceptance import Acceptance, parse_acceptances
from fitguard.schema.enums import Policy
from fitguard.schema.errors import UsageError
from fitguard.schema.history import LAST, RUN_ID
from fitguard.schema.sizes import KIB, MIB, parse_size

DEFAULT_TOLERANCE = 256 * KIB
_DEFAULT_REGRESSION = 0.1
_LEAST_LIMIT = 16 * MIB
_SHARE = re.compile(r"(\d{1,9}(?:\.\d{0,18})?|\.\d{1,18})\s*(%?)")
WATCH_VARIABLE = "_FITGUARD_WATCH"


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """The user's choices for a run. Sizes are bytes."""

    on_leak: Policy = Policy.FAIL
    tolerance: int = DEFAULT_TOLERANCE
    allow_growth: int | None = None
    require_verdict: bool = False
    memory_limit: int | None = None
    checkpoint_every: int = 1
    strict: bool = False
    accept: tuple[Acceptance, ...] = ()
    # A tolerance that the user gave wins over that of a script's own monitor, even if it is the default.
    tolerance_given: bool = False
    # `last`, a run id or a folder.
    baseline: str | None = None
    max_regression: float = _DEFAULT_REGRESSION
    peak_budget: int | None = None


class Assignment(msgspec.Struct, frozen=True, kw_only=True):
    """What the supervisor tells the script's processes, as JSON in `WATCH_VARIABLE`."""

    journal: str
    settings: Settings
    supervisor: int
    # A checksum of the command, which checkpoints carry.
    identity: int
    checkpoint_dir: str | None
    # Whether an earlier process of the script has run.
    resumes: bool
    # In a distributed job: "chief", "worker", "ps" or "evaluator".
    role: str | None
    # The folder of the script's code.
    project: str = ""
    # When this attempt began.
    started: float = 0.0
    # A file that exists once the supervisor has been interrupted.
    interrupt_flag: str = ""
    verbose: bool = False
    # The user's own memory limit. The one in `settings` may be the container's, which can change.
    chosen_limit: int | None = None
    # The names that the user knows generated files by.
    shown_as: dict[str, str] = {}


def parse_settings(
    *,
    on_leak: str = Policy.FAIL,
    tolerance: str | int | None = None,
    allow_growth: str | int | None = None,
    require_verdict: bool = False,
    memory_limit: str | int | None = None,
    checkpoint_every: str | int = 1,
    strict: bool = False,
    accept: str | Sequence[str] | None = None,
    baseline: str = "",
    max_regression: str = "",
    peak_budget: str | int | None = None,
    policies: Sequence[Policy] = tuple(Policy),
) -> Settings:
    policy = on_leak.strip().lower()
    if policy not in policies:
        from difflib import get_close_matches  # Only here: every process of the script imports this module.

        nearest = "".join(f"Did you mean '{close}'? " for close in get_close_matches(policy, policies, n=1))
        raise UsageError(f"on-leak: {on_leak!r} is not a policy. {nearest}Choose one of: {', '.join(policies)}.")
    per_epoch = _optional_size(tolerance, "tolerance")
    interval = str(checkpoint_every).strip()
    if not re.fullmatch(r"0*[1-9]\d{0,8}", interval):
        raise UsageError(f"checkpoint-every: {checkpoint_every!r} is not a number of epochs. Give 1 or more.")
    return Settings(
        on_leak=Policy(policy),
        tolerance=DEFAULT_TOLERANCE if per_epoch is None else per_epoch,
        allow_growth=_optional_size(allow_growth, "allow-growth"),
        require_verdict=require_verdict,
        memory_limit=parse_limit(memory_limit, "memory-limit"),
        checkpoint_every=int(interval),
        strict=strict,
        accept=parse_acceptances(accept or ()),
        tolerance_given=per_epoch is not None,
        baseline=(baseline if names_a_folder(baseline) else baseline.lower()) or None,
        max_regression=_regression_share(max_regression) if max_regression else _DEFAULT_REGRESSION,
        peak_budget=parse_limit(peak_budget, "peak-budget"),
    )


def names_a_folder(baseline: str) -> bool:
    return baseline.lower() != LAST and not RUN_ID.fullmatch(baseline)


def parse_limit(value: str | int | None, name: str) -> int | None:
    limit = _optional_size(value, name)
    if limit is not None and limit < _LEAST_LIMIT:
        raise UsageError(f"{name}: {value!r} is too small to run anything. Give it a unit, as in 4GiB.")
    return limit


def _regression_share(text: str) -> float:
    share = _SHARE.fullmatch(text.strip())
    if not share:
        raise UsageError(f"max-regression: {text!r} is not a share. Write it as 15% or 0.15.")
    number = float(share[1])
    if not share[2] and number >= 1:
        raise UsageError(f"max-regression: {text!r} could mean {number:g}% or {number:.0%}. Write it with a % sign.")
    return number / 100 if share[2] else number


def _optional_size(value: str | int | None, name: str) -> int | None:
    return None if value is None or value == "" else parse_size(value, name)


def with_monitors(given: Settings, own: Settings) -> Settings:
    """`given`, with the thresholds of a script's own monitor for what it leaves open."""
    return msgspec.structs.replace(
        given,
        tolerance=given.tolerance if given.tolerance_given or not own.tolerance_given else own.tolerance,
        tolerance_given=given.tolerance_given or own.tolerance_given,
        allow_growth=own.allow_growth if given.allow_growth is None else given.allow_growth,
        strict=given.strict or own.strict,
        accept=tuple(dict.fromkeys([*given.accept, *own.accept])),
    )
