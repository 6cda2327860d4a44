"""What the hooks remember for a later inspection: events that are known to keep memory, and objects."""

import weakref
from collections import Counter
from typing import Any

from fitguard.journal.observations import Event
from fitguard.source.user_code import calling_line

_MOST_EVENTS = 500


class Events:
    def __init__(self) -> None:
        self.tally: Counter[Event] = Counter()
        self._seen: set[Any] = set()

    def note_shape(self, shape: tuple[int, ...] | None) -> None:
        if shape is not None and self.is_new(shape):
            self.note("new shape")

    def is_new(self, key: Any) -> bool:
        if key in self._seen:
            return False
        if len(self._seen) >= 10_000:
            self._seen.clear()
        self._seen.add(key)
        return True

    def note(self, kind: str, times: int = 1, **fields: str) -> None:
        self.add(Event(kind=kind, location=calling_line(), **fields), times)

    def add(self, event: Event, times: int = 1) -> None:
        if event in self.tally or len(self.tally) < _MOST_EVENTS:
            self.tally[event] += times


class Followed:
    """Weak references to objects that hooks have seen, by identity: a class may define its own hash."""

    def __init__(self) -> None:
        self._objects: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

    def add(self, value: Any) -> None:
        self._objects[id(value)] = value

    def __contains__(self, value: Any) -> bool:
        return id(value) in self._objects

    def alive(self) -> list[Any]:
        values = [reference() for reference in self._objects.valuerefs()]
        return [value for value in values if value is not None]
