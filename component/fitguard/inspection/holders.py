"""Who holds it: the collections that grew between two inspections, with their bytes."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from fitguard.inspection import objects
from fitguard.inspection.adapter import Adapters
from fitguard.inspection.caps import cap_of_keys, cap_of_type
from fitguard.inspection.kinds import Kinds
from fitguard.inspection.reachable import Reached, Walk
from fitguard.inspection.retained_sizes import ItemSize, RetainedSizes
from fitguard.journal.observations import GRAPHS, NATIVE_KINDS, Holder, Reading
from fitguard.source.user_source import UserSource

_MOST_SECONDS = 0.1
_MOST_REPORTED = 12
_SAMPLED_ITEMS = 16
_HEAVY_SHARE = 0.8
_NUMBER = re.compile(r"\d+")
_ANY_NUMBER = "…"
# Fewer objects, or those in variables, may each have a line of their own, as the stages of a data step do.
_LEAST_MULTIPLYING = 8
# A memo that answers fewer of its calls than this saves nothing.
_LEAST_HIT_RATE = 0.02

# A path, and the paths of the collections around it.
_Place = tuple[str, tuple[str, ...]]


class Grown(NamedTuple):
    holder: Holder
    # Of the objects that share its path, the one that gained most.
    reached: Reached
    # The length of that one.
    length: int
    # What to watch for reads: the collection, or the objects that multiply outside any, the oldest first.
    items: Any = None


class _Sizes(NamedTuple):
    """Items for a collection, bytes for anything else."""

    total: float
    by_id: dict[int, int]
    # Whether the walk got to all that share the path.
    is_whole: bool


class Holders:
    """Remembers sizes and ids, never the objects: it must not keep anything alive."""

    def __init__(self, adapters: Adapters) -> None:
        self._adapters = adapters
        self._sizes: dict[_Place, _Sizes] = {}
        self._named: set[int] = set()

    def growth(self, walk: Walk, source: UserSource) -> list[Grown]:
        ours = Counter(id(part) for found in walk.reached for part in (found.value, found.parent))
        retained = RetainedSizes(self._adapters, ours, walk.named & self._named)
        self._named = walk.named
        groups: defaultdict[_Place, list[Reached]] = defaultdict(list)
        for found in _with_numbered_joined(walk.reached, source):
            groups[found.path, found.within].append(found)
        before = self._sizes
        kinds = Kinds(self._adapters)
        self._sizes = {
            place: self._measured(group, place not in walk.unfinished, retained, kinds)
            for place, group in groups.items()
        }
        compared = [place for place in groups if place in before]
        growing = {place[0] for place in compared if self._sizes[place].total > before[place].total}
        deadline = time.thread_time() + _MOST_SECONDS
        grown = []
        for place in compared:
            gains = _gains(groups[place], before[place], self._sizes[place], not growing.isdisjoint(place[1]))
            if gains and time.thread_time() < deadline:
                one = self._grown(gains, self._sizes[place], before[place], retained, kinds)
                grown.append(_with_items(one, groups[place], before[place]))
        grown.sort(key=lambda one: (one.holder.contents[0] not in NATIVE_KINDS, -one.holder.size))
        steady = [found.value for found in walk.reached if not found.within and found.path not in growing]
        return [_with_cap(one, steady) for one in grown[:_MOST_REPORTED]]

    def _measured(self, group: Sequence[Reached], is_whole: bool, retained: RetainedSizes, kinds: Kinds) -> _Sizes:
        sizes = {}
        for found in group:
            size = objects.length(found.value)
            if size is None and retained.is_view_of_lasting(found.value):
                size = 0
            elif size is None and kinds.of(found.value) == "tables" and not found.within:
                size = retained.whole(found.value)
            elif size is None and kinds.of(found.value) == GRAPHS and not found.path.endswith("]"):
                size = sum(adapter.graph_bytes(found.value) for adapter in self._adapters)
            sizes[id(found.value)] = objects.payload(found.value, self._adapters) or 0 if size is None else size
        return _Sizes(sum(found.scale * sizes[id(found.value)] for found in group), sizes, is_whole)

    def _grown(
        self, gains: Sequence[tuple[Reached, float]], now: _Sizes, before: _Sizes, retained: RetainedSizes, kinds: Kinds
    ) -> Grown:
        items = []
        for found, gain in gains:
            if objects.length(found.value) is None:
                items.append(ItemSize(1, {kinds.of(found.value) or "objects": 1}, {}))
            else:
                items.append(retained.item_of(found.value, round(gain), _SAMPLED_ITEMS // len(gains)))
        sizes = [found.scale * gain * item.size for (found, gain), item in zip(gains, items, strict=True)]
        largest = sizes.index(max(sizes))
        found = gains[largest][0]
        found_item = items[largest]
        length = objects.length(found.value)
        gained = sum(member.scale * gain for member, gain in gains)
        held = [one.scale * now.by_id[id(one.value)] * item.size for (one, _), item in zip(gains, items, strict=True)]
        are_new = all(id(member.value) not in before.by_id for member, _ in gains)
        field, in_field = max(found_item.fields.items(), key=lambda pair: pair[1], default=("", 0))
        newest = objects.newest(found.value, 1) if length else []
        holder = Holder(
            path=found.path,
            type=_type_name(found.value),
            items=0 if length is None else round(gained),
            size=round(sum(sizes)),
            contents=sorted(found_item.kinds, key=lambda kind: -found_item.kinds[kind])[:3] or ["objects"],
            locations=[],
            length=0 if length is None else round(now.total),
            held_bytes=round(now.total * sum(sizes) / gained if are_new else sum(held)),
            item_kind=(kinds.of(newest[0]) or "") if newest else "",
            heavy_field=field if in_field >= _HEAVY_SHARE * sum(found_item.fields.values()) else "",
            library=found.origin.library,
            is_of_metric=bool(found.inside) and _is_metric(found.parent),
            in_threads=found.origin.in_thread and are_new and len(now.by_id) > len(before.by_id),
        )
        return Grown(holder, found, length or 0)


def _with_numbered_joined(reached: Sequence[Reached], source: UserSource) -> Iterator[Reached]:
    """Gives one path to the arrays of `fold1`, `fold2` and so on, where `setattr` or `globals` made up the names."""
    for found in reached:
        name = found.bindings[0].name if found.bindings and not found.within and not found.origin.library else ""
        if _NUMBER.search(name) and found.path.endswith(name) and not source.mentions(name):
            yield found._replace(path=found.path.removesuffix(name) + _NUMBER.sub(_ANY_NUMBER, name))
        else:
            yield found


def _gains(group: Sequence[Reached], before: _Sizes, now: _Sizes, in_growing: bool) -> list[tuple[Reached, float]]:
    """What each member has gained. Inside a growing collection, a new member is a part of that one's size."""
    old = [
        (found, now.by_id[id(found.value)] - before.by_id[id(found.value)])
        for found in group
        if id(found.value) in before.by_id
    ]
    gains = [(found, float(gain)) for found, gain in old if gain > 0]
    if in_growing:
        return [(found, gain) for found, gain in gains if objects.length(found.value) is not None]
    if not (before.is_whole and now.is_whole):
        return gains  # A member that was not seen before may have been there.
    net = now.total - before.total
    if net <= 0:
        return []
    new = [found for found in group if id(found.value) not in before.by_id and now.by_id[id(found.value)]]
    rest = net - sum(found.scale * gain for found, gain in gains)
    if rest > 0 and new:
        share = rest / sum(found.scale * now.by_id[id(found.value)] for found in new)
        return gains + [(found, share * now.by_id[id(found.value)]) for found in new]
    return [(found, gain * net / (net - rest)) for found, gain in gains]


def _with_items(grown: Grown, group: Sequence[Reached], before: _Sizes) -> Grown:
    """Objects that multiply outside any collection, such as the links of a chain, are watched like the items of one."""
    in_variables = {id(found.parent) for found in group if any(not name.classes for name in found.owner_bindings)}
    are_nameless = _ANY_NUMBER in grown.reached.path or len(group) - len(in_variables) >= _LEAST_MULTIPLYING
    if grown.reached.within or not are_nameless or len(group) <= len(before.by_id):
        return grown._replace(items=grown.reached.value if grown.holder.items else None)
    grown.holder.length = grown.holder.length or len(group)
    oldest_first = sorted(group, key=lambda found: id(found.value) not in before.by_id)
    return grown._replace(items=[found.value for found in oldest_first])


def _with_cap(grown: Grown, steady: Sequence[object]) -> Grown:
    """Adds what only the live object shows."""
    holder, found, length, _ = grown
    cap = None if holder.in_threads else cap_of_type(found) or cap_of_keys(found.value, holder.items, steady)
    if cap:
        holder.cap_items = round(cap[0] * holder.length / max(1, length))
        holder.cap_name = cap[1]
    if found.origin.batches is not None:
        holder.reading = Reading.ALL
    if type(found.value) is objects.LRU_CACHE:
        calls = objects.LRU_CACHE.cache_info(found.value)
        holder.reading = Reading.BY_KEY
        holder.hits = calls.hits > _LEAST_HIT_RATE * calls.misses
    return grown


def _is_metric(owner: object) -> bool:
    return {"reset", "compute"} <= {name for base in type(owner).__mro__ for name in vars(base)}


def _type_name(value: object) -> str:
    return "lru_cache" if type(value) is objects.LRU_CACHE else (objects.base_collection(value) or type(value)).__name__
