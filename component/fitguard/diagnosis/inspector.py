"""Takes one close look at the process, and reports what has grown since the last."""

import linecache
from collections.abc import Sequence
from typing import Any, NamedTuple

from fitguard.diagnosis.census import Census
from fitguard.diagnosis.events import events
from fitguard.diagnosis.foreign import allocating_calls
from fitguard.diagnosis.holders import Holders
from fitguard.diagnosis.reachable import Reached, walk
from fitguard.diagnosis.user_code import cell_name
from fitguard.findings import Location
from fitguard.observations import Site
from fitguard.records import Inspection
from fitguard.redaction import redact

_CONTEXT_LINES = 3
_LONGEST_LINE = 200


class Look(NamedTuple):
    # None for the first look, which has nothing to compare with.
    inspection: Inspection | None
    reached: list[Reached]
    iterators: list[Any]


class Inspector:
    def __init__(self, process: str) -> None:
        self._process = process
        self._holders = Holders()
        self._counts: dict[str, int] = {}
        self._position: tuple[int, int] | None = None

    def look(self, epochs: int, steps: int, sites: Sequence[Site] = ()) -> Look:
        census = Census()
        reached, iterators = list(walk(census)), census.members.get("iterators", [])
        holders, happened = self._holders.growth(reached), events.take()
        happened += [(event, 1) for event in (*allocating_calls(reached), *census.newest_operations())]
        counts, self._counts = self._counts, census.counts()
        before, self._position = self._position, (epochs, steps)
        if before is None:
            return Look(None, reached, iterators)
        locations = [
            *(location for holder in holders for location in holder.locations),
            *(site.location for site in sites),
            *(event.location for event, _ in happened if event.location),
        ]
        files = {place.file for place in locations} | {
            frame.rpartition(":")[0] for each in sites for frame in each.stack
        }
        inspection = Inspection(
            process=self._process,
            epochs=(before[0], epochs),
            steps=(before[1], steps),
            holders=holders,
            sites=list(sites),
            events=happened,
            counts={kind: (counts.get(kind, 0), count) for kind, count in self._counts.items()},
            source=_source_around(locations),
            cells={file: name for file in files if (name := cell_name(file))},
        )
        return Look(inspection, reached, iterators)


def _source_around(locations: list[Location]) -> dict[str, dict[int, str]]:
    """Kept in the journal, since the files may be gone when the report is written."""
    source: dict[str, dict[int, str]] = {}
    for place in locations:
        for number in range(max(1, place.line - _CONTEXT_LINES), place.line + _CONTEXT_LINES + 1):
            if text := linecache.getline(place.file, number):
                lines = source.setdefault(cell_name(place.file) or place.file, {})
                lines[number] = redact(text.rstrip()[:_LONGEST_LINE])
    return source
