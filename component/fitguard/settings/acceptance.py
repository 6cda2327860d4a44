"""Growth that the user has chosen to let through."""

import re
from collections.abc import Iterable

import msgspec

from fitguard.errors import UsageError
from fitguard.sizes import parse_size

ACCEPT_COMMENT = re.compile(r"#\s*fitguard\s*:\s*accept\b", re.IGNORECASE)


class Acceptance(msgspec.Struct, frozen=True, kw_only=True):
    # A holder, a cause's name or FILE:LINE.
    what: str
    most_bytes: int | None = None


def parse_acceptances(given: str | Iterable[str], name: str = "accept") -> tuple[Acceptance, ...]:
    """Reads each WHAT[=SIZE]. A text may hold several, between commas or on lines. The last for a WHAT wins."""
    texts = [given] if isinstance(given, str) else list(given)
    if not all(isinstance(text, str) for text in texts):
        raise UsageError(f'{name}: expected texts, such as ["history=200MiB", "train.py:40"].')
    parts = (part for text in texts for part in re.split(r"(?<!\d),|,(?!\d)|\n", text))
    latest = {acceptance.what: acceptance for acceptance in map(_parse, filter(str.strip, parts))}
    return tuple(latest.values())


def _parse(text: str) -> Acceptance:
    what, equals, size = text.partition("=")
    what = re.sub(r"\s*:\s*", ":", what.strip().strip("`"))
    if not what:
        raise UsageError(f"accept: {text!r} names nothing. Give a holder, a cause or FILE:LINE, as in history=200MiB.")
    return Acceptance(what=what, most_bytes=parse_size(size, "accept") if equals else None)
