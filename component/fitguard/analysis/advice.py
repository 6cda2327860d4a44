"""Words a cause and its fix for the user's own code, with the changed lines where the source shows them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from fitguard.analysis.attribute import Share
from fitguard.analysis.causes import OVERSIZED_BUFFER, Cause
from fitguard.journal.observations import GRAPHS, Holder, Reading, Statement
from fitguard.sizes import format_size

# A lowered cap leaves this share of the room free.
_MARGIN = 0.2
_KEPT_CAUSES = ("kept-arrays", "kept-tensors", "kept-device-arrays", "kept-objects", "kept-closures", "worker-process")
_EMPTY_LIST = re.compile(r"(\s*[\w.]+)\s*(?::[^=]+)?=\s*(?:\[\]|list\(\)|(?:collections\.)?deque\(\))\s*(?:#.*)?")
_APPEND = re.compile(r"(\s*[^#]+\.append\()(.+)\)\s*(?:#.*)?")
_ONE_VALUE = re.compile(r"[\w.]+(\[[^\]]*\]|\([^()]*\))?")
# What to append instead, by the cause and by what the appended value is.
_REPLACEMENTS = {
    ("kept-views", "arrays"): "{}.copy()",
    ("kept-views", "tables"): "{}.copy()",
    ("kept-views", "tensors"): "{}.clone()",
    ("kept-graphs", GRAPHS): "{}.detach()",
    ("kept-histories", "histories"): "{}.history",
    ("kept-exceptions", "exceptions"): "str({})",
}
# The replacement is of another type, so a line that reads the items must change too.
_RETYPING_CAUSES = ("kept-histories", "kept-exceptions")
_ELSEWHERE = "keep a running figure, or write them to disk"


class Fix(NamedTuple):
    text: str
    # Lines of a diff. Each hunk begins with "@@ line N".
    change: Sequence[str] = ()


def cause_for(cause: Cause, share: Share) -> str:
    holder = share.holder
    if holder is None:
        event = share.match.event
        return f"{cause.explanation} {event.detail}." if event and event.detail else cause.explanation
    if cause.name == "library-holder":
        return f"`{holder.path}`, inside {holder.library}, keeps something of every call."
    if cause.name == "memo-never-hits":
        return f"`{_name(holder)}` never hits: its keys do not repeat, so it stores every result and saves no work."
    return cause.explanation


def fix_for(cause: Cause, share: Share, room: int | None) -> Fix:
    """`room` is the bytes that a buffer may take, if its cap does not fit."""
    holder = share.holder
    if holder is None:
        return Fix(_without_holder(cause, share))
    name = _name(holder)
    if cause is OVERSIZED_BUFFER and share.cap:
        return _lower_cap(holder, share.cap[1], room or 0)
    if cause.name in (*_KEPT_CAUSES, "library-holder") and _is_all_needed(holder):
        return Fix(f"The job uses the items of `{name}`. To take less memory, {_ELSEWHERE} as they come.")
    if cause.name == "piled-up-hooks":
        return Fix(cause.fix)
    if cause.name == "metric-never-reset":
        return Fix(f"Call `{holder.name}.reset()` at the end of each epoch." if holder.name else cause.fix)
    if cause.name == "library-holder" or (cause.name in _KEPT_CAUSES and _is_private(holder)):
        line = f" on line {holder.locations[0].line}" if holder.locations else ""
        emptied = (
            ""
            if _is_private(holder)
            else f", or empty it after each epoch: `{holder.path.partition('[…]')[0]}.clear()`"
        )
        return Fix(f"Pass a summary instead of the data{line}{emptied or ', or do that less often'}.")
    if cause.name == "memo-never-hits":
        return _remove_memo(holder)
    if cause.name == "kept-graphs" and holder.items and holder.reading == Reading.NOTHING:
        # The outputs themselves may be most of it, so `detach` alone would not do.
        fix = _keep_less(holder, is_closures=False)
        return fix._replace(text=f"{fix.text} Keep any that you need as `output.detach()`.")
    if cause.name in _RETYPING_CAUSES and holder.read_at:
        return Fix(f"In `{name}`: {_lower(cause.fix)} Change {_reader(holder)} to match.")
    if cause.name in {replaced for replaced, _ in _REPLACEMENTS}:
        return Fix(f"In `{name}`: {_lower(cause.fix)}", _append_instead(holder, cause))
    if cause.name == "search-keeps-models":
        return Fix(f"{_reader(holder).capitalize()} takes only the best of `{name}`. {cause.fix}")
    if cause.name in _KEPT_CAUSES and not holder.library:
        return _keep_less(holder, is_closures=cause.name == "kept-closures")
    return Fix(cause.fix if holder.library else f"For `{name}`: {_lower(cause.fix)}")


def _without_holder(cause: Cause, share: Share) -> str:
    """Names the function and the argument that make TensorFlow trace."""
    event = share.match.event
    if event is None or event.change not in ("shape", "Python value"):
        return cause.fix
    function = event.function
    argument = event.argument
    if event.change == "shape":
        return (
            f"Give `{function}` an `input_signature` with None for the sizes of `{argument}` that change, or decorate "
            "it with `@tf.function(reduce_retracing=True)`."
        )
    return f"Pass `{argument}` to `{function}` as a tensor: `tf.constant({argument})`."


def _keep_less(holder: Holder, *, is_closures: bool) -> Fix:
    name = _name(holder)
    things = holder.contents[0] if holder.contents[0] in ("arrays", "tensors", "device arrays") else "items"
    if is_closures:
        return _bounded(holder, 1, f"Add one function to `{name}` once, or keep only the latest")
    if not holder.items and holder.length and (holder.reads.sampled or holder.reading != Reading.ALL):
        return Fix(f"Ever more of `{holder.path}` stay alive. Keep only the latest, with no reference to the others.")
    if not holder.items and not holder.length:
        return Fix(f"`{name}` is rebuilt ever larger. Keep only its latest part, {_ELSEWHERE}.")
    if holder.reads.sampled and not holder.reads.is_used and holder.reading == Reading.ALL:
        return _keep_what_is_read(holder)
    match holder.reading:
        case Reading.NOTHING | Reading.HANDED_ON:
            # An owner that is handed on may be read there.
            is_unread = holder.reads.sampled or holder.reading == Reading.NOTHING
            lead = f"Nothing reads the {things} in `{name}`. Stop" if is_unread else f"If `{name}` is not needed, stop"
            fix = _bounded(holder, 1, f"{lead} adding them, or keep the latest")
            return fix._replace(text=f"{fix.text} If you need more, {_ELSEWHERE}.")
        case Reading.TAIL if holder.tail and holder.is_trimmable:
            return _bounded(holder, holder.tail, f"Only the last {holder.tail:,} of `{name}` are read. Keep those")
        case Reading.REDUCED:
            return Fix(
                f"{_reader(holder).capitalize()} takes only a few numbers from each item of `{name}`. Keep those, or a "
                f"running figure, instead of the {things}. If that line should see only one epoch, call "
                f"`{name}.clear()` after it."
            )
        case Reading.BEST:
            return Fix(f"{_reader(holder).capitalize()} takes only the best of `{name}`. Keep only the best so far.")
        case Reading.ALL:
            return Fix(f"Do not collect all the {things} in `{name}` for {_reader(holder)}: {_ELSEWHERE} as they come.")
    idle = f"Line {holder.capped.location.line} removes items, but does not bound it. " if holder.capped else ""
    count = max(holder.tail, _rounded_down(holder.length // 10))
    return _bounded(holder, count, f"{idle}Cap `{name}` at as many {things} as it needs")


def _keep_what_is_read(holder: Holder) -> Fix:
    """For a holder that the script goes through, without reading the data of its items."""
    if holder.heavy_field:
        field = f"item {holder.heavy_field}" if holder.heavy_field.isdigit() else f"`{holder.heavy_field}`"
        return Fix(f"Leave {field} out of the items of `{_name(holder)}`: it is large, and the job did not read it.")
    return Fix(
        f"{_reader(holder).capitalize()} goes through `{_name(holder)}`, but did not read the data of its older items. "
        f"Store only what that line needs. If you need more, {_ELSEWHERE}."
    )


def _bounded(holder: Holder, count: int, lead: str) -> Fix:
    """A deque where one can stand in for the list, and else a line that trims it."""
    if not holder.is_trimmable:
        return Fix(f"{lead}.")
    name = _name(holder)
    created = _EMPTY_LIST.fullmatch(holder.created.text) if holder.created else None
    # A line that removes items may do so in a way that only a list allows.
    needs_list = holder.is_sliced or holder.capped is not None
    if holder.created and created and not needs_list and "[…]" not in holder.path:
        line = f"{created[1]} = deque(maxlen={count})"
        change = ["@@ imports", "+from collections import deque", *_replaced(holder.created, line)]
        return Fix(f"{lead}: `{line.strip()}`.", change)
    trims = {
        "list": f"del {name}[:-{count}]",
        "dict": f"while len({name}) > {count}: del {name}[next(iter({name}))]",
        "deque": f"while len({name}) > {count}: {name}.popleft()",
        "set": f"while len({name}) > {count}: {name}.pop()",
    }
    if holder.added is None or holder.type not in trims or not re.match(rf"\s*{re.escape(name)}", holder.added.text):
        return Fix(f"{lead}.")
    text = holder.added.text
    indent = text[: len(text) - len(text.lstrip())]
    change = [f"@@ line {holder.added.location.line}", f"+{indent}{trims[holder.type]}", f" {text}"]
    return Fix(f"{lead}: put `{trims[holder.type]}` before line {holder.added.location.line}.", change)


def _remove_memo(holder: Holder) -> Fix:
    if holder.type == "lru_cache":
        return Fix(f"Remove the cache from `{_name(holder)}`, or bound it: `@lru_cache(maxsize=32)`.")
    return _bounded(holder, 1, f"Remove `{_name(holder)}`, key it by something that repeats, or bound it")


def _lower_cap(holder: Holder, cap_bytes: int, room: int) -> Fix:
    items = holder.cap_items or 1
    fitting = _rounded_down(int((1 - _MARGIN) * items * room / max(1, cap_bytes)))
    text = (
        f"Lower the cap of `{_name(holder)}` ({holder.cap_name}) from {items:,} items, which take "
        f"{format_size(cap_bytes)}, to {fitting:,}, which fit. Or store smaller items, or raise the limit."
    )
    line = holder.capped.text if holder.capped else ""
    spellings = [number for number in re.findall(r"\b\d[\d_]*\b", line) if int(number.replace("_", "")) == items]
    if holder.capped and len(spellings) == 1:
        return Fix(text, _replaced(holder.capped, re.sub(rf"\b{spellings[0]}\b", f"{fitting:_}", line)))
    return Fix(text)


def _append_instead(holder: Holder, cause: Cause) -> Sequence[str]:
    template = _REPLACEMENTS.get((cause.name, holder.item_kind))
    call = _APPEND.fullmatch(holder.added.text) if holder.added else None
    if template and holder.added and call and _ONE_VALUE.fullmatch(call[2]):
        return _replaced(holder.added, f"{call[1]}{template.format(call[2])})")
    return ()


def _replaced(statement: Statement, line: str) -> list[str]:
    return [f"@@ line {statement.location.line}", f"-{statement.text}", f"+{line}"]


def _is_all_needed(holder: Holder) -> bool:
    """Whether its items were read again, and for more than a few numbers or the best one."""
    return holder.reads.is_used and holder.reading not in (Reading.REDUCED, Reading.BEST)


def _is_private(holder: Holder) -> bool:
    """Whether it is a library's private state, which the script must leave alone. The user's own has lines."""
    return "._" in holder.path and bool(holder.library or not holder.name)


def _name(holder: Holder) -> str:
    return holder.name or holder.path


def _reader(holder: Holder) -> str:
    return f"line {holder.read_at.line}" if holder.read_at else "the script"


def _lower(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]


def _rounded_down(number: int) -> int:
    """To one significant digit."""
    digits = str(max(1, number))
    return int(digits[0].ljust(len(digits), "0"))
