"""Inspects the process, and reports what has grown since the last inspection."""

import copy
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from fitguard.inspection import objects
from fitguard.inspection.adapter import Adapters
from fitguard.inspection.holders import Grown, Holders
from fitguard.inspection.kinds import count_kinds
from fitguard.inspection.other_threads import other_threads_paused
from fitguard.inspection.reachable import Reached, Walk
from fitguard.inspection.roots import library_roots, user_modules, user_roots
from fitguard.inspection.usage import add_usage
from fitguard.inspection.use import UseMeter
from fitguard.journal.observations import NATIVE_KINDS, Event, Site
from fitguard.journal.records import Inspection
from fitguard.probes.page_marks import LEAST_BYTES
from fitguard.source.user_code import cell_name, is_user_class, user_files
from fitguard.source.user_source import UserSource, lines_around

_USER_SECONDS = 0.1
_LIBRARY_SECONDS = 0.04
# A holder below this share of the largest is not worth parsing the source for.
_LEAST_SHARE = 0.01
_MOST_EVENTS = 20
_ALLOCATING_NAME = re.compile(r"alloc|memalign|dup$")


class Inspector:
    def __init__(self, process: str, adapters: Adapters, phase: int = 0, meter: UseMeter | None = None) -> None:
        self._adapters = adapters
        self._process = process
        self._phase = phase
        self._meter = meter
        self._holders = Holders(adapters)
        self._counts: dict[str, int] = {}
        self._tally: Counter[Event] = Counter()
        self._position: tuple[int, float] | None = None

    def inspect(
        self, epochs: int, steps: float, sites: Sequence[Site] = (), discover: Callable[[list[Any]], None] | None = None
    ) -> Inspection | None:
        """Returns what grew, or None the first time. `discover` sees the framework's objects that were reached."""
        modules = user_modules()
        holders_before = copy.copy(self._holders)
        with other_threads_paused():
            source = UserSource(user_files())
            grown, others = self._walk(modules, source)
        if sum(adapter.read_sizes() for adapter in self._adapters):
            self._holders = holders_before
            del grown, others  # Their references would lower the retained sizes.
            with other_threads_paused():
                grown, others = self._walk(modules, source)
        if self._meter:
            _mark(self._meter, grown)
        grown = [one._replace(items=None) for one in grown]
        if discover:
            discover([found.value for found in others])
        before = self._position
        counts_before = self._counts
        tally_before = self._tally
        self._position = epochs, steps
        self._counts = count_kinds([found.value for found in others], self._adapters)
        self._tally = self._adapters.events.tally.copy()
        if before is None:
            return None
        with other_threads_paused():
            for one in grown:
                add_usage(one, source, modules)
        events = (self._tally - tally_before).most_common(_MOST_EVENTS)
        events += [(event, 1) for event in _foreign_calls(others, source)]
        if self._counts["threads"] > counts_before["threads"]:
            lines = source.lines_that_call("Thread", "Timer", "ThreadPoolExecutor") or source.lines_that_call("start")
            events += [(Event(kind="new thread", location=line), 1) for line in lines]
        return _with_source(
            Inspection(
                process=self._process,
                phase=self._phase,
                epochs=(before[0], epochs),
                steps=(before[1], steps),
                holders=[one.holder for one in grown],
                sites=list(sites),
                events=events,
                counts={kind: (counts_before.get(kind, 0), count) for kind, count in self._counts.items()},
                accepted=source.accepted(),
            )
        )

    def _walk(self, modules: dict[str, Any], source: UserSource) -> tuple[list[Grown], list[Reached]]:
        """Returns what grew, and what is not opened. Only this part refers to the script's arrays."""
        walk = Walk(self._adapters)
        walk.follow(user_roots(modules, self._adapters), _USER_SECONDS)
        walk.follow(library_roots(modules), _LIBRARY_SECONDS)
        grown = self._holders.growth(walk, source)
        least = _LEAST_SHARE * max((one.holder.size for one in grown), default=0)
        closed = (objects.FOREIGN_FUNCTION, *self._adapters.opaque_types())
        grown = [one for one in grown if one.holder.size >= least or one.holder.contents[0] in NATIVE_KINDS]
        return (
            [one._replace(reached=one.reached._replace(value=None)) for one in grown],
            [found._replace(parent=None) for found in walk.reached if objects.is_a(found.value, closed)],
        )


def _mark(meter: UseMeter, grown: Sequence[Grown]) -> None:
    """Apart from the walk, since mapping a page lets other threads run."""
    with other_threads_paused():
        for holder, found, _, items in grown:
            is_large = holder.size >= LEAST_BYTES * (holder.items or 1)
            if items is not None and is_large and not holder.cap_items and not _may_use_at_exit(found.parent):
                meter.mark(holder.path, items)
    meter.check_new_marks()


def _may_use_at_exit(owner: object) -> bool:
    """A `__del__` may run only after the marks have been read for the last time."""
    return any("__del__" in vars(base) and is_user_class(base) for base in type(owner).__mro__)


def _foreign_calls(reached: Sequence[Reached], source: UserSource) -> Iterator[Event]:
    """The user's calls into C through ctypes. They reach `malloc` by its address, where memray cannot see them."""
    for found in reached:
        if objects.is_a(found.value, objects.FOREIGN_FUNCTION) and not found.origin.library:
            name = str(vars(found.value).get("__name__", ""))
            kind = "foreign allocation" if _ALLOCATING_NAME.search(name) else "foreign call"
            for line in source.lines_that_call(found.path.rpartition(".")[2]):
                yield Event(kind=kind, location=line, detail=f"The script calls `{name}` through ctypes")


def _with_source(inspection: Inspection) -> Inspection:
    """Adds the lines around each location, and the names of a notebook's cells."""
    locations = {
        *(location for holder in inspection.holders for location in holder.locations),
        *(holder.capped.location for holder in inspection.holders if holder.capped),
        *(site.location for site in inspection.sites),
        *(event.location for event, _ in inspection.events if event.location),
    }
    files = {place.file for place in locations} | set(inspection.accepted)
    files |= {frame.rpartition(":")[0] for site in inspection.sites for frame in site.stack}
    names = {file: cell_name(file) for file in files}
    inspection.cells = {file: name for file, name in names.items() if name}
    for place in locations:
        inspection.source.setdefault(names[place.file] or place.file, {}).update(lines_around(place))
    return inspection
