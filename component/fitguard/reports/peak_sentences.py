"""The sentences about what a peak was made of."""

from fitguard.analysis.peak import PeakPart
from fitguard.journal.enums import Obstacle, Resource
from fitguard.journal.records import COPIES
from fitguard.reports.report import Report
from fitguard.sizes import format_size

_PARTS_OF_A_HEALTHY_RUN = 3
_MOST_PARTS = 5
_CURES = {
    Obstacle.NO_READER: "py-spy was not found. Run `pip install py-spy` beside fitguard",
    Obstacle.NOT_PERMITTED: "this system lets no process read another's stack. Set `kernel.yama.ptrace_scope` to 0 or "
    "1, or give the container the capability SYS_PTRACE",
    Obstacle.UNSUPPORTED: "py-spy cannot read this Python here. Upgrade py-spy, or run the job on a standard CPython "
    "outside gVisor",
}


def shortage_title(report: Report) -> str | None:
    """Says that the job ran out of memory, and at which line, if it did."""
    if not report.exhausted:
        return None
    lead = "Out of memory" if report.exhausted == Resource.MEMORY else f"Out of memory on {report.exhausted}"
    leak = next((leak for leak in report.leaks if leak.resource == report.exhausted), None)
    if leak:
        return f"{lead}, through a leak" + "".join(f" at {place.file}:{place.line}" for place in leak.locations[:1])
    part = report.largest_part
    if part and part.refused:
        in_use = f", with {format_size(report.device_bytes_in_use)} in use" if report.device_bytes_in_use else ""
        return (
            f"{lead}: {part.name} asked for {format_size(part.bytes) if part.bytes else 'more than there was'}{in_use}"
        )
    if part and part.locations and report.exhausted == Resource.MEMORY:
        return f"{lead}: {part.name} had taken {format_size(part.bytes)}"
    return lead


def peak_lines(report: Report) -> list[str]:
    """The cause and the fix are given only where the peak was too high, and no leak explains that."""
    is_too_high = report.exhausted or report.over_budget
    held = [part for part in report.at_peak if not part.refused]
    shown = held[: _MOST_PARTS if is_too_high else _PARTS_OF_A_HEALTHY_RUN]
    lines = [f"At the peak: {'; '.join(map(part_phrase, shown))}."] if shown else []
    part = report.largest_part
    is_known = part and part.fix and (part.refused or report.exhausted in (None, Resource.MEMORY))
    if part and is_too_high and is_known and not report.leaks:
        lines = [f"Cause ({part.kind}): {part.cause}", f"Fix: {part.fix}", *lines]
    if report.stacks_unread:
        lines.append(f"The peak's lines are not known, because {_CURES[report.stacks_unread]}.")
    return lines


def part_phrase(part: PeakPart) -> str:
    size = format_size(part.bytes)
    if not part.locations:
        return f"{size} of copies in forked workers" if part.process == COPIES else f"{size} in {part.name}"
    details = [f"in `{part.inside}`" if part.inside else "", f"held by `{part.holder}`" if part.holder else ""]
    details += ["copied by forked workers"] * (part.process == COPIES)
    return ", ".join(filter(None, [f"{size} at {part.name}", *details]))
