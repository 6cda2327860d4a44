"""The one table of options, and how they are read: from flags or inputs, then variables, then the project's file."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from fitguard.errors import UsageError
from fitguard.settings.acceptance import parse_acceptances
from fitguard.settings.settings import Policy, Settings, names_a_folder
from fitguard.sizes import MIB, parse_size

_TRUTHS = dict.fromkeys(("1", "true", "t", "yes", "y", "on"), True)
_TRUTHS |= dict.fromkeys(("0", "false", "f", "no", "n", "off"), False)
# A comma begins the next tag only where a name and its `=` follow.
_BETWEEN_TAGS = re.compile(r"[\r\n]+|,(?=\s*[\w./-]+\s*=)")
_DURATION = re.compile(
    "".join(
        rf"(?:(\d{{1,6}}(?:\.\d{{1,6}})?)(?:{unit}))?"
        for unit in ("h|hrs?|hours?", "m|mins?|minutes?", "s|secs?|seconds?")
    )
)
_LEAST_LIMIT = 16 * MIB
_SHARE = re.compile(r"(\d{1,9}(?:\.\d{0,18})?|\.\d{1,18})\s*(%?)")


def parse_policy(text: str, name: str, policies: Sequence[Policy] = tuple(Policy)) -> Policy:
    word = text.strip().lower()
    if word not in policies:
        nearest = "".join(f"Did you mean '{close}'? " for close in get_close_matches(word, policies, n=1))
        raise UsageError(f"{name}: {text!r} is not a policy. {nearest}Choose one of: {', '.join(policies)}.")
    return Policy(word)


def parse_limit(value: str | int, name: str) -> int:
    limit = parse_size(value, name)
    if limit < _LEAST_LIMIT:
        raise UsageError(f"{name}: {value!r} is too small to run anything. Give it a unit, as in 4GiB.")
    return limit


def _parse_epochs(value: str | int, name: str) -> int:
    if not re.fullmatch(r"0*[1-9]\d{0,8}", str(value).strip()):
        raise UsageError(f"{name}: {value!r} is not a number of epochs. Give 1 or more.")
    return int(value)


def _parse_share(text: str, name: str) -> float:
    share = _SHARE.fullmatch(text.strip())
    if not share:
        raise UsageError(f"{name}: {text!r} is not a share. Write it as 15% or 0.15.")
    number = float(share[1])
    if not share[2] and number >= 1:
        raise UsageError(f"{name}: {text!r} could mean {number:g}% or {number:.0%}. Write it with a % sign.")
    return number / 100 if share[2] else number


def parse_duration(text: str, name: str) -> float:
    parts = _DURATION.fullmatch("".join(str(text).lower().split()))
    seconds = (
        sum(float(number or 0) * unit for number, unit in zip(parts.groups(), (3600, 60, 1), strict=True))
        if parts
        else 0
    )
    if seconds < 1:
        raise UsageError(f"{name}: {text!r} is not a duration. Give a number and a unit, such as 90s or 5m.")
    return seconds


def _parse_baseline(text: str, name: str) -> str:
    return text if names_a_folder(text) else text.lower()


def _parse_flag(value: bool, name: str) -> bool:
    return value


class Option(NamedTuple):
    """A flag, a FITGUARD_* variable and a key of `[tool.fitguard]`."""

    # None for a flag that takes no value.
    metavar: str | None
    help: str
    # It gives the option's type too.
    default: Any = ""
    # Turns a value into the field of `Settings` with the option's name. It gets that name too, for its errors.
    parse: Callable[[Any, str], Any] | None = None
    # Whether a verdict depends on it, so that `fitguard report` takes it too.
    decides: bool = False


OPTIONS = {
    "output": Option("DIR", "The folder for the reports. Default: a new one under ./fitguard-runs."),
    "tracking_uri": Option("URI", "The MLflow server or store. Default: MLFLOW_TRACKING_URI, else ./mlflow.db."),
    "experiment": Option("NAME", "The MLflow experiment. It is created if need be."),
    "run_name": Option("NAME", "The name of the MLflow run. Default: the script's name."),
    "tag": Option("KEY=VALUE", "A tag for the MLflow run. Repeatable.", {}),
    "on_leak": Option(
        "POLICY",
        "fail (default): let training finish, then exit 23. stop: end training once the leak is confirmed. "
        "warn: report it and exit 0. restart: finish by restarting from a checkpoint whenever memory runs out.",
        "fail",
        parse_policy,
    ),
    "tolerance": Option("SIZE", "The growth per epoch that still passes. Default: 256KiB.", "", parse_size, True),
    "allow_growth": Option(
        "SIZE",
        "The total growth that still passes. Default: 1% of the heap after warm-up, and at least 4MiB.",
        "",
        parse_size,
        True,
    ),
    "strict": Option(None, "Fail explained growth too, such as results that are read later.", False, _parse_flag, True),
    "accept": Option(
        "WHAT[=SIZE]",
        "Let a known leak through. Name its holder, its cause or its FILE:LINE. With SIZE, it passes only up to that "
        "total. Repeatable.",
        [],
        parse_acceptances,
        True,
    ),
    "require_verdict": Option(None, "Fail an inconclusive run too, with exit code 24.", False, _parse_flag, True),
    "memory_limit": Option(
        "SIZE", "A lower limit than the container's, or than the machine's memory.", "", parse_limit, True
    ),
    "checkpoint_dir": Option("DIR", "Save checkpoints and the journal here, and resume from them."),
    "checkpoint_every": Option("EPOCHS", "The epochs between checkpoints. Default: 1.", "1", _parse_epochs),
    "baseline": Option(
        "WHICH",
        "Exit 25 if the peak lies too far above that of another run. Give its folder, its MLflow run id, or `last` for "
        "this job's latest run that passed.",
        "",
        _parse_baseline,
    ),
    "max_regression": Option(
        "SHARE",
        "Fail if the peak exceeds the baseline's by more than this. Default: 10%. An increase of up to 64 MiB always "
        "passes.",
        "",
        _parse_share,
        True,
    ),
    "peak_budget": Option("SIZE", "The highest peak that passes. Above it, exit 25.", "", parse_limit, True),
    "trial": Option(
        "DURATION",
        "Forecast the whole job from a short run, such as 90s or 5m. It shortens the epochs and saves no model.",
        "",
        parse_duration,
    ),
    "verbose": Option(None, "Log what fitguard does and decides.", False),
}
DEFAULTS = {name: option.default for name, option in OPTIONS.items()}
DECIDING = tuple(name for name, option in OPTIONS.items() if option.decides)


def parse_settings(**given: Any) -> Settings:
    """Reads options as they were typed. Those that are no settings, such as `output`, are passed over."""
    values = {
        name: parse(value, name.replace("_", "-"))
        for name, value in given.items()
        if (parse := OPTIONS[name].parse) and value not in (None, "")
    }
    return Settings(**values, tolerance_given="tolerance" in values)


def combined(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Later layers win. Their acceptances and tags add to the earlier ones."""
    values: dict[str, Any] = {}
    for layer in layers:
        accept = [*values.get("accept", ()), *layer.get("accept", ())]
        values |= {**layer, "accept": accept, "tag": values.get("tag", {}) | layer.get("tag", {})}
    return DEFAULTS | values


def from_variables() -> dict[str, Any]:
    return checked({name: os.environ.get(f"FITGUARD_{name.upper()}") for name in DEFAULTS})


def checked(given: Mapping[str, Any]) -> dict[str, Any]:
    """The options under their own names and types, without the empty ones. Refuses a wrong name or value."""
    values: dict[str, Any] = {}
    for key, value in given.items():
        name = re.sub(r"[- ]", "_", key.strip().lstrip("-").lower())
        if name not in DEFAULTS:
            spellings = [known.replace("_", "-") if "_" not in key else known for known in DEFAULTS]
            raise UsageError(f"{key!r} is not an option. {_nearest(key, spellings)}")
        if name in values:
            raise UsageError(f"{key!r} is given twice, in different spellings. Remove one.")
        if value not in (None, "", [], (), {}):
            values[name] = _typed(name.replace("_", "-"), value, DEFAULTS[name])
    parse_settings(**values)
    return values


def _typed(name: str, value: Any, default: Any) -> Any:
    if isinstance(default, bool):
        word = str(value).strip().lower()
        if word not in _TRUTHS:
            raise UsageError(f"{name}: {value!r} is neither true nor false. {_nearest(word, ['true', 'false'])}")
        return _TRUTHS[word]
    if isinstance(default, dict):
        return _tags(value)
    if isinstance(default, list):
        return list(value) if isinstance(value, (list, tuple)) else [value]
    return _text(name, value).strip()


def _text(name: str, value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, (str, int, float, Path)):
        raise UsageError(f"{name}: expected one text or number, not {value!r}.")
    return as_text(value)


def as_text(value: str | float | Path) -> str:
    """KFP carries every number as a float, and a script's `int("5.0")` would fail."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _tags(given: Any) -> dict[str, str]:
    if isinstance(given, Mapping):
        return dict(_flattened(given))
    texts = given if isinstance(given, (list, tuple)) else filter(str.strip, _BETWEEN_TAGS.split(str(given)))
    return dict(map(_tag_in, texts))


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterable[tuple[str, str]]:
    """TOML reads `data.version = 3` as a table in a table."""
    for name, value in table.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", str(value) if isinstance(value, bool) else _text("tag", value)


def _tag_in(text: Any) -> tuple[str, str]:
    name, equals, value = _text("tag", text).partition("=")
    if not (name.strip() and equals):
        raise UsageError(f"tag: {text!r} lacks a name or a value. Write it as KEY=VALUE.")
    return name.strip(), value.strip()


def _nearest(word: str, choices: list[str]) -> str:
    close = get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(choices)}."
