"""The user's choices for a run, as the journal stores them."""

import re

import msgspec

from fitguard.settings.acceptance import Acceptance
from fitguard.sizes import KIB
from fitguard.word import Word

DEFAULT_TOLERANCE = 256 * KIB
LAST = "last"
RUN_ID = re.compile(r"[0-9a-f]{32}", re.IGNORECASE)


class Policy(Word):
    """What `--on-leak` does."""

    FAIL = "fail"
    STOP = "stop"
    WARN = "warn"
    RESTART = "restart"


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
    max_regression: float = 0.1
    peak_budget: int | None = None
    # The seconds that a trial may take. None for a real run.
    trial: float | None = None


def names_a_folder(baseline: str) -> bool:
    return baseline.lower() != LAST and not RUN_ID.fullmatch(baseline)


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
