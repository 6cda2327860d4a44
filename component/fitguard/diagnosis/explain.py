"""Gives the verdict's findings their holder, lines, cause and fix. Pure, like the verdict."""

import dataclasses
from collections.abc import Iterator, Sequence

import msgspec

from fitguard.diagnosis.causes import CAUSES
from fitguard.diagnosis.clues import Clues, Match, gather
from fitguard.findings import Assessment, Finding, Location, worst_first
from fitguard.observations import Holder, Site
from fitguard.records import Inspection
from fitguard.sizes import format_size

# Below this share of the growth, a holder or a line is a bystander.
_CULPRIT_SHARE = 0.15
# Below this share, what the holders leave unexplained is the error of weighing them.
_UNEXPLAINED_SHARE = 0.3
# A holder that grew this much faster than the memory did was filled once, or shares its bytes with others.
_IMPLAUSIBLE = 4.0
_HIDDEN_WEIGHT = {"histories", "models", "figures", "datasets"}
_NEARBY_LINES = 12
_WARM_UP = {cause.name for cause in CAUSES if cause.is_warm_up}


def explain(
    assessment: Assessment, inspections: Sequence[Inspection], tolerance: int, *, exhausted: bool = False
) -> Assessment:
    excused = {(each.holder or "").partition(" (")[0] for each in assessment.findings if each.severity == "bounded"}
    findings = [
        part
        for finding in assessment.findings
        for part in (
            [finding] if finding.severity == "bounded" else _split(gather(finding, inspections), excused, tolerance)
        )
    ]
    # A leak comes back in each process after a restart, and is still one leak.
    explained_first = sorted(worst_first(findings), key=lambda each: each.kind == "unknown")
    distinct: dict[object, Finding] = {}
    for each in explained_first:
        twin = any((one.signal, one.severity) == (each.signal, each.severity) for one in distinct.values())
        if each.kind != "unknown" or not twin:
            distinct.setdefault(
                (each.severity, each.signal, each.kind, *each.locations[:1], (each.holder or "").partition(" (")[0]),
                each,
            )
    cells = {file: name for look in inspections for file, name in look.cells.items()}
    for each in distinct.values():
        _name_cells(each, cells)
        if each.kind in _WARM_UP and not exhausted:
            each.severity = "minor"
    passes = assessment.verdict == "leak" and all(each.severity != "leak" for each in distinct.values())
    verdict = "clean" if passes else assessment.verdict
    return msgspec.structs.replace(assessment, verdict=verdict, findings=worst_first(list(distinct.values())))


def _name_cells(finding: Finding, cells: dict[str, str]) -> None:
    finding.locations = [Location(file=cells.get(each.file, each.file), line=each.line) for each in finding.locations]
    frames = [frame.rpartition(":") for frame in finding.stack]
    finding.stack = [cells.get(file, file) + colon + rest for file, colon, rest in frames]


def _split(clues: Clues, excused: set[str], tolerance: int) -> Iterator[Finding]:
    """One finding for each culprit, with the growth shared out among them."""
    finding = clues.finding
    grown = max(1.0, finding.rate * clues.span)
    buffers = [holder for holder in clues.holders if holder.path in excused]
    heaviest = max((site.size for site in clues.sites), default=0)
    clues.sites = [
        site
        for site in clues.sites
        if site.size >= _CULPRIT_SHARE * min(heaviest, grown) and not any(_feeds(site, each) for each in buffers)
    ]
    holders = [each for each in clues.holders if each not in buffers and _is_culprit(each, finding, grown)]
    if finding.signal == "workers" or not finding.in_bytes:
        holders = holders[:1]
    parts: list[tuple[Clues, float]] = [
        (
            dataclasses.replace(clues, holder=each, sites=_sites_of(each, clues, alone=len(holders) == 1)),
            max(1, each.size) / grown,
        )
        for each in holders
    ]
    rest = 1 - sum(share for _, share in parts)
    others = dataclasses.replace(clues, sites=[s for s in clues.sites if not any(_feeds(s, each) for each in holders)])
    weighed_in_full = finding.signal == "heap" and not any(_HIDDEN_WEIGHT & {*each.contents} for each in holders)
    if not parts or (weighed_in_full and rest >= _UNEXPLAINED_SHARE and _explained(others, 1).kind != "unknown"):
        parts.append((others, rest))
    whole = sum(share for _, share in parts)
    for index, (part, share) in enumerate(sorted(parts, key=lambda each: -each[1])):
        result = _explained(part, share / whole)
        if index and result.bytes_per_epoch is not None and result.bytes_per_epoch <= tolerance:
            result.severity = "minor"
        yield result


def _is_culprit(holder: Holder, finding: Finding, grown: float) -> bool:
    if not finding.in_bytes:
        return "log handlers" in holder.contents[:1]
    if finding.signal == "workers":
        return True
    if (finding.signal in ("shared", "mappings")) != (
        holder.contents[:1] == ["mappings"]
    ) and "mappings" in holder.contents:
        return False
    if finding.resource != "memory" and not {"tensors", "variables", *_HIDDEN_WEIGHT} & {*holder.contents}:
        return False
    hidden = _HIDDEN_WEIGHT & {*holder.contents[:1]} and holder.locations and holder.items > 1
    return bool(hidden) or _CULPRIT_SHARE <= holder.size / grown <= _IMPLAUSIBLE


def _feeds(site: Site, holder: Holder) -> bool:
    here = site.location
    return any(here.file == each.file and 0 <= each.line - here.line <= _NEARBY_LINES for each in holder.locations)


def _sites_of(holder: Holder, clues: Clues, *, alone: bool) -> list[Site]:
    near = [site for site in clues.sites if _feeds(site, holder)]
    return near or (clues.sites if alone and not holder.locations else [])


def _explained(clues: Clues, share: float) -> Finding:
    finding = clues.finding
    cause, match = next(((each, found) for each in CAUSES if (found := each.match(clues))), (None, None))
    match = match if isinstance(match, Match) else Match()
    first = [*(clues.holder.locations[:1] if clues.holder else ()), *match.locations[:1]]
    sites = [site.location for site in clues.sites]
    locations = [*first, *sites, *(clues.holder.locations if clues.holder else ()), *match.locations]
    low, high = finding.rate_interval
    return msgspec.structs.replace(
        finding,
        rate=finding.rate * share,
        rate_interval=(low * share, high * share),
        total=round(finding.total * share),
        bytes_per_epoch=finding.bytes_per_epoch and round(finding.bytes_per_epoch * share),
        kind=cause.name if cause else "unknown",
        cause=f"{cause.explanation} {match.detail}{'.' * bool(match.detail)}".strip() if cause else _unknown(clues),
        fix=cause.fix if cause else "Run a few epochs under `memray run --native` to see the native stacks.",
        holder=clues.holder and _described(clues.holder, clues),
        locations=list(dict.fromkeys(locations))[:4],
        stack=clues.sites[0].stack if clues.sites else [],
        grown_objects={kind: count for kind, count in clues.counts.items() if count > 1},
    )


def _described(holder: Holder, clues: Clues) -> str:
    if clues.finding.signal == "workers":
        return f"{holder.path} ({holder.type}, in a worker process)"
    if not holder.items:
        return f"{holder.path} ({holder.type}, +{format_size(holder.size / clues.span)} per {clues.finding.per})"
    rate = holder.items / clues.span
    number = f"{rate:,.0f}" if rate >= 10 else f"{rate:.2g}"
    return f"{holder.path} ({holder.type}, +{number} item{'s' * (number != '1')} per {clues.finding.per})"


def _unknown(clues: Clues) -> str:
    if not clues.looks:
        return "The cause is unknown: the growth ended, or the run did, before it could be looked into."
    return (
        "The cause is unknown. Ruled out: a collection that the script's variables or callbacks can reach, retracing, "
        "rebuilt models, and a growing number of figures, data sets or graph operations."
    )
