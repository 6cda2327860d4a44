"""What the verdict has to say, in the shape that report.json gives it."""

import msgspec

from fitguard.journal.enums import Resource, Severity, Verdict
from fitguard.journal.observations import Location
from fitguard.journal.records import SeriesKey

# The resources that are measured by their number. All others are bytes.
COUNTED = (Resource.THREADS, Resource.FILES)


class Finding(msgspec.Struct, kw_only=True):
    severity: Severity
    kind: str = "unknown"
    resource: str
    signal: str
    process: str
    phase: int = 0
    # Growth in the resource's own unit (bytes, threads or files) for each `per`: "epoch", "step", "call" or "second".
    rate: float
    rate_interval: tuple[float, float]
    per: str
    total: int
    since: int | float
    ongoing: bool
    bytes_per_epoch: int | None = None
    # The epoch or step at which this rate would reach the memory limit.
    limit_reached_at: int | None = None
    cap_bytes: int | None = None
    locations: list[Location] = []
    holder: str | None = None
    # The name with which `holder` begins.
    holder_path: str | None = None
    cause: str | None = None
    fix: str | None = None
    stack: list[str] = []
    # How many more tensors, models, figures and so on were alive after the inspections than before.
    grown_objects: dict[str, int] = {}
    # Why it was let through, or why it was not although it is explained or capped.
    reason: str | None = None
    # The fix as lines of a diff, where the source shows how to make it.
    change: list[str] = []
    # For a leak: the value of `--accept` that would let it through.
    accept: str | None = None
    # Where the leak is a framework's own: the report of it, and the versions.
    upstream: str | None = None

    @property
    def key(self) -> SeriesKey:
        return self.process, self.phase

    @property
    def in_bytes(self) -> bool:
        return self.resource not in COUNTED


class Assessment(msgspec.Struct, kw_only=True):
    verdict: Verdict
    findings: list[Finding] = []
    # For an inconclusive verdict: why, and what would settle it.
    reason: str | None = None
    unused_acceptances: list[str] = []


def worst_first(findings: list[Finding]) -> list[Finding]:
    order = list(Severity)
    return sorted(findings, key=lambda finding: (order.index(finding.severity), not finding.ongoing, -finding.total))
