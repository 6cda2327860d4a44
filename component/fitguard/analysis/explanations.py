"""Says why growth may be let through. Each explanation states its evidence."""

from fitguard.analysis.attribute import Share
from fitguard.journal.observations import Holder, Reading
from fitguard.sizes import format_size

_COUNTABLE = ("models", "arrays", "tensors", "device arrays")


def why_kept(share: Share) -> str | None:
    """The explanation of a share: collected results, working data, or a framework in ordinary use. Else None."""
    if share.cause.ordinary or share.match.ordinary:
        return f"{share.cause.explanation} That is ordinary use."
    holder = share.holder
    if holder is None or share.cause.is_defect:
        return None
    size = format_size(max(holder.held_bytes, share.total))
    line = f"line {holder.read_at.line}" if holder.read_at else "its caller"
    if holder.reading == Reading.BY_KEY and holder.hits:
        return f"`{holder.path}` is a memo of {size} that gets hits, and {line} reads it."
    if holder.reading != Reading.ALL:
        return None
    if not holder.items:
        return f"`{holder.path}` is replaced by ever larger data ({size}), which {line} reads."
    return f"`{holder.path}` keeps {_items(holder)} ({size}), which {line} reads."


def cap_sentence(share: Share, cap_bytes: int) -> str:
    holder = share.holder
    if holder is None:
        return f"The {(share.measured.buffer or ('buffer',))[0]} will take {format_size(cap_bytes)} when full."
    line = f" on line {holder.capped.location.line}" if holder.capped else ""
    cap = f"{holder.cap_items:,} items by {holder.cap_name}{line}"
    return f"`{holder.path}` is capped at {cap}, and will take {format_size(cap_bytes)} when full."


def subject(signal: str) -> str:
    return "Memory" if signal == "heap" else f"Memory ({signal})"


def _items(holder: Holder) -> str:
    kind = next((kind for kind in holder.contents[:1] if kind in _COUNTABLE), "items")
    return f"{holder.length:,} {kind}" if kind in ("models", "items") else f"{holder.length:,} items of {kind}"
