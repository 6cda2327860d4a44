"""Sizes as people type and read them."""

import re

from fitguard.errors import UsageError
from fitguard.imports import own_imports

KIB = 1024
MIB = 1024 * KIB
GIB = 1024 * MIB

_SPELLING = re.compile(r"\d{1,18}(\.\d{1,18})?(b|bytes?|[kmgt]i?b?)?")
# Kubernetes takes that for a quantity.
_WITH_EXPONENT = re.compile(r"\d{1,9}(\.\d{1,9})?e\+?1?\d")
_DECIMAL_UNITS = ("kb", "mb", "gb", "tb")


def parse_size(value: str | int, name: str) -> int:
    """Bytes in `value`. KB, MB and GB are decimal; Mi, MiB and a bare letter are binary, as in Docker."""
    with own_imports():
        import humanfriendly  # Not at the top: the training process only ever formats sizes.

    text = "".join(str(value).lower().split())
    if _WITH_EXPONENT.fullmatch(text):
        return int(float(text))
    # The parser alone would take "1 banana" for one byte.
    if not _SPELLING.fullmatch(text):
        raise UsageError(f"{name}: {value!r} is not a size. Give a number and a unit, such as 256KiB, 1.5GB or 512m.")
    return int(humanfriendly.parse_size(text, binary=not text.endswith(_DECIMAL_UNITS)))


def format_size(size: float | None) -> str:
    """Three significant digits and a binary unit, in a form that `parse_size` reads back."""
    if size is None:
        return "not measured"
    for unit in ("B", "KiB", "MiB", "GiB", "TiB"):
        if abs(size) < 1024 or unit == "TiB":
            break
        size /= 1024
    return f"{size:.0f} {unit}" if abs(size) >= 100 else f"{size:.3g} {unit}"


def format_change(size: float) -> str:
    return f"{'+' * (size >= 0)}{format_size(size)}"


def as_quantity(size: int) -> str:
    """The size as Kubernetes and KFP spell it."""
    return f"{size // KIB}Ki"
