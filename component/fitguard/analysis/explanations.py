"""Says why growth may be let through. Each explanation states its evidence."""

from fitguard.analysis.attribute import Share
from fitguard.analysis.measure import LASTING_BYTES
from fitguard.journal.observations import Holder, Reading
from fitguard.sizes import format_size

_COUNTABLE = ("models", "arrays", "tensors", "device arrays")


def why_kept(share: Share) -> str | None:
    """The explanation of a share: data that is used, or a framework in ordinary use. Else None."""
    if is_ordinary(share):
        return f"{share.cause.explanation} That is ordinary use."
    holder = share.holder
    if holder is None or share.cause.is_defect or is_only_reduced(holder):
        return None
    size = format_size(max(holder.held_bytes, share.total))
    line = f"line {holder.read_at.line}" if holder.read_at else "its caller"
    if holder.reading == Reading.BY_KEY and holder.hits:
        return f"`{holder.path}` is a memo of {size} that gets hits, and {line} reads it."
    if holder.reads.sampled:
        return (
            f"`{holder.path}` keeps {_items(holder)} ({size}), which were read again." if holder.reads.is_used else None
        )
    if holder.reading not in (Reading.ALL, Reading.REDUCED):
        return None
    if not holder.items and not holder.length:
        return f"`{holder.path}` holds ever larger data ({size}), which {line} reads."
    return (
        f"`{holder.path}` keeps {_items(holder)} ({size}), which {line} reads. That is from the source, not measured."
    )


def why_unused(holder: Holder | None) -> str | None:
    if holder is None or not holder.reads.sampled or holder.reads.is_used:
        return None
    read = round(holder.reads.share * holder.reads.sampled)
    return f"Of {holder.reads.sampled} older items that were watched, the job read {read or 'none'} again."


def is_ordinary(share: Share) -> bool:
    return share.cause.ordinary or share.match.ordinary


def is_only_reduced(holder: Holder) -> bool:
    return holder.reading == Reading.REDUCED and holder.held_bytes >= LASTING_BYTES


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
