"""Adds to a holder what the source says of it: the lines that fill it, how much of it is read, and its cap."""

import ast
import linecache
import sys
from collections.abc import Sequence
from typing import Any

from fitguard.inspection.holders import Grown
from fitguard.inspection.live_values import LiveValues
from fitguard.journal.observations import Holder, Location, Reading
from fitguard.source.caps import CapFinder, is_switched_off
from fitguard.source.parsed import Source, last_name
from fitguard.source.reductions import only_reduces
from fitguard.source.user_source import UserSource, location_of, parsed, repeats, statement_at
from fitguard.source.uses import REORDERING, Project, Role, Use, role_of

# What is read, the most first.
_READINGS = {
    Role.READS: Reading.ALL,
    Role.READS_BEST: Reading.BEST,
    Role.LOOKS_UP: Reading.BY_KEY,
    Role.READS_SAMPLE: Reading.SAMPLE,
    Role.READS_TAIL: Reading.TAIL,
}
_ADDING_AT_END = ("add", "append", "extend", "setdefault", "update")
_MOST_LINES = 3
_DEEPEST_CALL = 3


def add_usage(grown: Grown, source: UserSource, modules: dict[str, Any]) -> None:
    holder, found, *_ = grown
    values = LiveValues(modules, found.parent)
    uses = [use for use in source.project.uses(found.bindings) if not is_switched_off(use, values.truth_of)]
    creating = [use for use in uses if use.role is Role.CREATES]
    # One that is emptied or replaced elsewhere too is not mended where it is first made.
    if len(creating) == 1 or (creating and holder.cap_items):
        holder.created = statement_at(creating[0].source, creating[0].node)
    if holder.cap_items:
        holder.capped = holder.created
    if holder.library or found.inside not in ("", "queue"):
        home = found.inside or holder.path
        holder.library = home.partition(".")[0]
        holder.locations = _lines_that_feed(holder, home, uses, source)
    elif holder.type == "lru_cache":
        holder.name = holder.path.rpartition(".")[2]
        holder.locations = source.lines_that_call(holder.name)
    else:
        _add_filling(holder, uses, creating, source.project)
        _add_reading(holder, uses)
        _add_trimming(holder, uses, values)
        _add_cap(grown, uses, values)
        if holder.reading == Reading.NOTHING:
            _add_handing_on(holder, source.project.uses(found.owner_bindings))


def _add_filling(holder: Holder, uses: Sequence[Use], creating: Sequence[Use], project: Project) -> None:
    adding = [use for use in uses if use.role is Role.ADDS] or creating
    adding = sorted(adding, key=lambda use: not repeats(use.source, use.node))
    adding = [use for use in adding if project.may_run(use)] or adding
    # As in `trials[-1]["data"] = data`.
    setting = [use for use in uses if holder.heavy_field and _assigned_field(use) == holder.heavy_field]
    lines = (location_of(use.source, use.node) for use in (*setting, *adding))
    holder.locations = list(dict.fromkeys(lines))[:_MOST_LINES]
    for _, source, node in adding[:1]:
        holder.name = ast.unparse(node)
        if not isinstance(source.function_around(node), ast.Lambda):
            holder.added = statement_at(source, node)


def _assigned_field(use: Use) -> str | None:
    match use.source.parent(use.source.parent(use.node) or use.node):
        case ast.Subscript(ctx=ast.Store(), slice=ast.Constant(value=name)) | ast.Attribute(ctx=ast.Store(), attr=name):
            return str(name)
    return None


def _add_reading(holder: Holder, uses: Sequence[Use]) -> None:
    if not uses:
        return
    role = next((role for role in _READINGS if any(use.role is role for use in uses)), None)
    holder.reading = _READINGS[role] if role else Reading.NOTHING
    reads = [use for use in uses if use.role is role]
    if reads:
        holder.read_at = location_of(reads[-1].source, reads[-1].node)
    if role is Role.READS and only_reduces(reads):
        holder.reading = Reading.REDUCED
    # The best of some numbers is worked out from them all.
    if holder.reading == Reading.BEST and holder.contents[0] == "objects":
        holder.reading = Reading.ALL


def _add_trimming(holder: Holder, uses: Sequence[Use], values: LiveValues) -> None:
    reaches = [_items_from_end(use, values) for use in uses if use.role is Role.READS_TAIL]
    holder.tail = max(reaches, default=0)
    holder.is_sliced = any(isinstance(_index_of(use), ast.Slice) for use in uses)
    holder.is_trimmable = all(reaches) and all(map(_keeps_oldest_first, uses))


def _items_from_end(use: Use, values: LiveValues) -> int:
    """The N of `rows[-N]` and `rows[-N:]`. Zero for a read at the front, and where N is not known."""
    index = _index_of(use)
    index = index.lower if isinstance(index, ast.Slice) else index
    return (values.number(use.source, index.operand) or 0) if isinstance(index, ast.UnaryOp) else 0


def _index_of(use: Use) -> ast.expr | None:
    return getattr(use.source.parent(use.node), "slice", None)


def _keeps_oldest_first(use: Use) -> bool:
    parent = use.source.parent(use.node)
    if use.role is Role.ADDS:
        return isinstance(parent, (ast.Subscript, ast.AugAssign)) or last_name(parent) in _ADDING_AT_END
    return last_name(parent) not in REORDERING


def _add_handing_on(holder: Holder, uses_of_owner: Sequence[Use]) -> None:
    for role, source, node in uses_of_owner:
        if role is Role.READS and isinstance(source.parent(node), (ast.Call, ast.keyword)):
            holder.reading = Reading.HANDED_ON
            holder.read_at = location_of(source, node)


def _add_cap(grown: Grown, uses: Sequence[Use], values: LiveValues) -> None:
    holder, _, length, _ = grown
    if not length or holder.in_threads:
        return
    cap = CapFinder(uses, length, values.number).find()
    items = round(cap.items * holder.length / length) if cap else None
    if cap and items and items < (holder.cap_items or sys.maxsize):
        holder.cap_items = items
        holder.cap_name = f"`{cap.spelling}`"
        holder.capped = statement_at(cap.use.source, cap.use.node)
    elif not holder.cap_items:
        holder.capped = next((statement_at(use.source, use.node) for use in uses if use.role is Role.SHRINKS), None)


def _lines_that_feed(holder: Holder, home: str, uses: Sequence[Use], source: UserSource) -> list[Location]:
    """The user's calls of the library's functions that add to its collection."""
    while home and home not in sys.modules:
        home = home.rpartition(".")[0]
    file = vars(sys.modules[home]).get("__file__") or "" if home else ""
    library = parsed(file, "".join(linecache.getlines(file)))
    name = holder.path.replace("[…]", "").rpartition(".")[2]
    depth = holder.path.count("[…]")
    feeding = _functions_around(
        library, [node for node in library.named(name) if role_of(library, node, depth) is Role.ADDS]
    )
    for _ in range(_DEEPEST_CALL):
        feeding |= _functions_around(library, [call for call in library.calls if last_name(call.func) in feeding])
    on_object = [use for use in uses if last_name(use.source.parent(use.node)) in feeding | {"append", "add"}]
    if holder.is_of_metric:  # Such as a metric, which is fed by calling it.
        on_object += [use for use in uses if getattr(use.source.parent(use.node), "func", None) is use.node]
    if on_object:
        holder.name = ast.unparse(on_object[0].node)
        return [location_of(use.source, use.node) for use in on_object][:_MOST_LINES]
    return (
        source.lines_that_call(*sorted(feeding))
        or [location_of(use.source, use.node) for use in uses if use.role is not Role.CREATES and repeats(*use[1:])][
            :_MOST_LINES
        ]
    )


def _functions_around(source: Source, nodes: Sequence[ast.expr]) -> set[str]:
    functions = filter(None, map(source.function_around, nodes))
    named = [function for function in functions if isinstance(function, ast.FunctionDef)]
    owners = [source.class_around(function) for function in named if function.name == "__init__"]
    return {function.name for function in named} - {"__init__"} | {owner.name for owner in owners if owner}
