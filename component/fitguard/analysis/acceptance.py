"""Matches what the user accepted with the shares of growth."""

import re
from collections.abc import Iterable, Sequence
from math import ceil

from fitguard.analysis.attribute import Share
from fitguard.journal.observations import Location
from fitguard.journal.records import Inspection
from fitguard.settings.acceptance import Acceptance
from fitguard.sizes import MIB, format_size

# The flag that a report suggests leaves this much room above the growth that was seen.
_HEADROOM = 1.5


class Acceptances:
    """Those of the settings and of the comments in the source, and which of them have matched."""

    def __init__(self, given: Iterable[Acceptance], inspections: Sequence[Inspection]) -> None:
        self._cells = {file: name for inspection in inspections for file, name in inspection.cells.items()}
        self._commented = {
            Location(file=file, line=line): f"{file}:{last}"
            for inspection in inspections
            for file, statements in inspection.accepted.items()
            for first, last in statements
            for line in range(first, last + 1)
        }
        comments = (Acceptance(what=what) for what in self._commented.values())
        self._taken = dict.fromkeys([*given, *comments], 0.0)

    def take(self, share: Share) -> tuple[bool, str] | None:
        """Whether a share is accepted, and why or why not. None if nothing names it."""
        naming = [acceptance for acceptance in self._taken if self._names(acceptance.what, share)]
        for acceptance in naming:
            self._taken[acceptance] += share.total
        for acceptance in naming:
            if acceptance.most_bytes is None or self._taken[acceptance] <= acceptance.most_bytes:
                return True, f"It is accepted as {_spelled(acceptance)}."
        if not naming:
            return None
        return False, f"At {format_size(self._taken[naming[0]])} it is past what {_spelled(naming[0])} accepts."

    def unused(self) -> list[str]:
        return [acceptance.what for acceptance, taken in self._taken.items() if not taken]

    def _names(self, what: str, share: Share) -> bool:
        holder = share.holder
        lines = [*share.locations, *([holder.created.location] if holder and holder.created else [])]
        if any(self._commented.get(line) == what or self._is_line(what, line) for line in lines):
            return True
        if re.sub("[ _]", "-", what.lower()) == share.cause.name:
            return True
        names = (holder.path, holder.name) if holder else (share.measured.buffer or ("",))[:1]
        return any(f".{_plain(name)}".endswith(f".{_plain(what)}") for name in names)

    def _is_line(self, what: str, line: Location) -> bool:
        place = what.replace("\\", "/").removeprefix("./").removeprefix("/")
        return f"/{self._cells.get(line.file, line.file)}:{line.line}".endswith(f"/{place}")


def suggested_acceptance(share: Share) -> str:
    """The value of `--accept` that lets this share through, and not much more."""
    what = _plain(share.holder.path) if share.holder else share.cause.name
    return f"{what}={ceil(_HEADROOM * share.total / MIB)}MiB"


def _plain(path: str) -> str:
    """A holder's path without the brackets, which a shell would mind."""
    return path.replace("()", "").replace("[…]", "")


def _spelled(acceptance: Acceptance) -> str:
    size = "" if acceptance.most_bytes is None else f"={format_size(acceptance.most_bytes)}"
    return f"`{acceptance.what}{size}`"
