"""The lines of the journal. Sizes are bytes, and what could not be measured is None."""

import math
import re
from typing import Any

import msgspec

from fitguard.journal.enums import Ending, Obstacle, Resource, StopReason, Unit
from fitguard.journal.observations import Cycle, Event, Holder, Location, Reads, Remark, Site, SourceLines, Stack
from fitguard.journal.past import Baseline, PastRun
from fitguard.settings.cluster import Member
from fitguard.settings.settings import Settings

FORMAT = 1
# Python does not tell the bytes in its small-object heap. Dicts, floats and tuples average this much per block.
BYTES_PER_BLOCK = 64
COPIES = "copies"
# It marks the MLflow runs of a trial, ours and the script's.
TRIAL_TAG = "fitguard.trial"


def process_name(pid: int, began: float) -> str:
    """Containers and long runs reuse pids, so a process is named by the time at which it was first watched too."""
    return f"{pid}-{round(began * 1000):x}"


def pid_of(process: str) -> str:
    return process.partition("-")[0]


def began_at(process: str) -> float:
    """Infinite for a name without a time."""
    stamp = process.partition("-")[2]
    return int(stamp, 16) / 1000 if re.fullmatch("[0-9a-f]+", stamp) else math.inf


class _Record(msgspec.Struct, kw_only=True, omit_defaults=True, tag=str.lower):
    """A line of the journal. Its `type` is its class's name in lower case."""


class Checkout(msgspec.Struct, kw_only=True):
    """Where the script's git repository stood."""

    commit: str
    branch: str | None


class Start(_Record, kw_only=True):
    """The first record: what was run, where, and with which settings."""

    format: int
    time: float
    command: list[str]
    settings: Settings
    host: dict[str, Any]
    directory: str = ""
    identity: int = 0
    tracking: dict[str, Any] = {}
    member: Member | None = None
    git: Checkout | None = None
    # The word of the command that says what it does.
    name: str = ""
    user: str = ""
    # What `[tool.fitguard]` said about the verdict, so that `fitguard report` can tell what has changed since.
    project_options: dict[str, Any] = {}


class Attempt(_Record, kw_only=True):
    """The script is started: for the first time, by a retry, or by us because memory ran short."""

    time: float
    settings: Settings
    restart: bool
    # A checksum of the script's text.
    script: int


class Phase(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A stretch of one process's work: ticks of one unit, from one place in the script."""

    # All phases that train have the number 0, and count their ticks on, since a leak carries over from fit to fit.
    # Any other, such as a stretch of predictions, has a number and a count of its own.
    number: int = 0
    unit: Unit = Unit.STEP
    # A checksum of the script's lines that run it.
    site: int = 0


# What a sample has that was stored without a phase.
NO_PHASE = Phase()
# A process, and the number of a phase.
SeriesKey = tuple[str, int]


class Sample(_Record, kw_only=True, gc=False):
    """The memory of one process, at the end of an epoch or between two steps."""

    process: str
    time: float
    epochs: int
    phase: Phase = NO_PHASE
    # The phase's ticks so far.
    steps: int | float = 0
    fit: int = 0
    # In a resumed process, the epoch's number in the whole run.
    number: int | None = None
    epochs_left: int | None = None
    ends_epoch: bool = True
    # False when garbage that no collection had time for may be in the figures.
    settled: bool = True
    cleanup: str = ""
    # Taken while memray ran. Its own memory is in the figures, so the verdict leaves them out.
    traced: bool = False

    heap: int | None = None
    heap_reserved: int | None = None
    heap_mapped: int | None = None
    # What our own inspections of the process have left on its heap so far.
    overhead: int = 0
    blocks: int | None = None
    tensors: int | None = None
    tensor_pool: int | None = None
    # In use in the allocators that libraries bring along, such as Arrow's.
    other_heaps: int = 0
    gpus: dict[str, tuple[int, int]] = {}  # in use, peak
    gpu_reserved: dict[str, int] = {}
    gpu_limits: dict[str, int] = {}
    # In use, but with no figures to read.
    unread_devices: list[str] = []
    buffers: dict[str, tuple[int, int | None]] = {}  # by holder: bytes held, and bytes when full
    # In the buffers that tf.data sizes by itself. Read only once growth has been suspected.
    prefetched: int | None = None
    # A tf.data cache is filling whose elements have no known size.
    fills_unsized_cache: bool = False

    rss: int | None = None
    anonymous: int | None = None
    shared: int | None = None
    private_mapped: int | None = None
    other_mapped: int | None = None
    workers: int | None = None
    workers_mapped: int | None = None
    peak: int | None = None
    cgroup_used: int | None = None
    cgroup_limit: int | None = None
    threads: int | None = None
    files: int | None = None

    seconds: float | None = None
    pause: float | None = None
    freed: int | None = None
    returned: int | None = None
    cycle: Cycle | None = None
    metrics: dict[str, float | str | None] = {}  # JSON has only finite numbers: None is NaN, beside "inf" and "-inf"

    @property
    def live(self) -> int | None:
        """The heap in use, with TensorFlow's pool counted by what is used of it."""
        if self.heap is None:
            return None
        native = self.heap - (self.tensor_pool or 0) + (self.tensors or 0) + self.other_heaps
        return native + BYTES_PER_BLOCK * (self.blocks or 0)

    @property
    def tree(self) -> int | None:
        """Anonymous and shared memory of the process and its workers."""
        if self.anonymous is None:
            return None
        return self.anonymous + (self.shared or 0) + (self.workers or 0)

    @property
    def held_on_host(self) -> int:
        """The best single figure of what the process and its workers hold on to."""
        return (self.live or self.anonymous or 0) + (self.shared or 0) + (self.workers or 0)

    @property
    def held(self) -> int:
        return self.held_on_host + sum(used for used, _ in self.gpus.values())

    @property
    def mapped_outside_heap(self) -> int | None:
        """The private address space that belongs neither to the C heap nor to Python's."""
        if self.private_mapped is None or self.heap_reserved is None:
            return self.private_mapped
        return self.private_mapped - (self.heap_mapped or self.heap_reserved) - BYTES_PER_BLOCK * (self.blocks or 0)

    @property
    def key(self) -> SeriesKey:
        return self.process, self.phase.number

    @property
    def need(self) -> int | None:
        """`tree` at the epoch's peak."""
        return self.tree and self.tree + max(0, (self.peak or 0) - (self.rss or 0))


class Metrics(_Record, kw_only=True):
    """The script's metrics for the epoch that was sampled last."""

    process: str
    time: float
    metrics: dict[str, float | str | None]


class Pace(msgspec.Struct, kw_only=True):
    """How fast a leak grows, and where that leads. The fields are those of a finding."""

    rate: float
    rate_interval: tuple[float, float]
    per: str
    limit_reached_at: int | None = None


class Forecast(_Record, kw_only=True):
    """The worst leak as it looked at the time. The verdict at the end does not depend on it."""

    process: str
    time: float
    steps: int | float
    leak: Pace
    confirmed: bool


class Inspection(_Record, kw_only=True):
    """What grew between two inspections of a process."""

    process: str
    epochs: tuple[int, int]
    steps: tuple[int | float, int | float]
    phase: int = 0
    of_worker: bool = False
    holders: list[Holder] = []
    sites: list[Site] = []
    events: list[tuple[Event, int]] = []
    counts: dict[str, tuple[int, int]] = {}
    source: dict[str, dict[int, str]] = {}
    # For the made-up files that a notebook's cells run as, the names that its user knows them by.
    cells: dict[str, str] = {}
    # By file, the first and last line of each statement that ends in `# fitguard: accept`.
    accepted: dict[str, list[tuple[int, int]]] = {}


class Use(_Record, kw_only=True):
    """Written as a process ends: whether what its holders kept was read again, by their paths."""

    process: str
    holders: dict[str, Reads]


class Plan(_Record, kw_only=True):
    """In a trial: how long the real training would be. What is not known is None."""

    process: str
    epochs: int | None
    steps_per_epoch: int | None
    # Whether the trial has ended an epoch early.
    is_shortened: bool


class Thresholds(_Record, kw_only=True):
    """The settings of a `MemoryMonitor` that the script added itself."""

    process: str
    settings: Settings


class Profile(_Record, kw_only=True, omit_defaults=False):
    """The totals so far of a function or block under `fitguard.profile`."""

    process: str
    name: str
    calls: int = 0
    seconds: float = 0.0
    peak_bytes: int = 0
    retained_bytes: int = 0


class Workload(_Record, kw_only=True):
    """Facts about how the script trains, for the report's suggestions and for comparisons."""

    facts: dict[str, Any]


class Framework(_Record, kw_only=True):
    """What the frameworks say of themselves inside the script's process."""

    process: str
    facts: dict[str, Any]


class Fault(_Record, kw_only=True):
    """An error inside fitguard that was kept from the script."""

    process: str
    message: str
    lost_sample: bool = False
    # The journal lacks something, so not even the number of epochs is known.
    lost_record: bool = False


class Stop(_Record, kw_only=True):
    """The script is being ended by us."""

    # Empty when the supervisor decided.
    process: str
    reason: StopReason
    message: str = ""
    # Whether the script is ending by itself, through its `finally` blocks, and should be given time.
    unwinds: bool
    # What ran short, if that is the reason.
    resource: str = Resource.MEMORY


class Exhausted(_Record, kw_only=True):
    """The script did not catch an error for a lack of memory."""

    resource: str
    process: str = ""
    # False for a framework's own error.
    is_memory_error: bool = False
    # The bytes that were asked for, and for a device those that were in use.
    asked: int | None = None
    in_use: int | None = None
    stack: Stack = Stack()
    source: SourceLines = {}


class Saved(_Record, kw_only=True):
    """A checkpoint was written. A mark that no earlier attempt reached is progress."""

    mark: str


class Input(_Record, kw_only=True):
    """A module or file that the script has read while checkpoints were on."""

    # Percent-encoded, and relative to the project if it lies there.
    file: str
    # None once the script has written to the file itself.
    checksum: int | None
    stamp: str = ""
    # Whether there is more of it than the checksum covers.
    is_long: bool = False
    # The job wrote it before it read it, as with a download, and will write it again before it resumes.
    is_own: bool = False


class InputRest(_Record, kw_only=True):
    """The checksum of the rest of a long input. The supervisor works it out, so that the script does not wait."""

    file: str
    stamp: str
    checksum: int


class Notice(_Record, kw_only=True):
    """Something for the supervisor to tell the user."""

    message: str


class Review(_Record, kw_only=True):
    """What `fitguard check` finds in the source of a run that leaked or ran out of memory."""

    remarks: list[Remark]


class Usage(_Record, kw_only=True):
    """The most that the process tree held since the last such record, in memory that cannot be reclaimed."""

    size: int
    time: float = 0.0
    # By pid, what each process has added itself. `COPIES` stands for the shared pages that forks have copied.
    levels: dict[str, int] = {}


class Peak(Usage, kw_only=True):
    """A new high of the process tree's memory."""


class Rise(_Record, kw_only=True):
    """A process's level went from `low` to `high`. Whatever it held above `low` before has been freed."""

    time: float
    # A key of `Usage.levels`.
    process: str
    low: int
    high: int
    # Empty where it could not be read.
    stack: Stack = Stack()
    # Given only the first time that a line is seen.
    source: SourceLines = {}
    # For a process that is not Python.
    program: str = ""


class StacksUnread(_Record, kw_only=True):
    obstacle: Obstacle


class Stage(_Record, kw_only=True):
    """A stage of a tf.data pipeline that holds elements. It fills in native threads, which no stack shows."""

    process: str
    time: float
    # "shuffle", "cache" or "prefetch".
    kind: str
    location: Location
    # When it is full. None if its elements differ in size.
    size: int | None
    source: SourceLines = {}


class History(_Record, kw_only=True):
    """The job's earlier runs, oldest first."""

    runs: list[PastRun]


class Compared(_Record, kw_only=True):
    """The run that `--baseline` stands for. None if the job has no earlier run that passed."""

    baseline: Baseline | None


class Resized(_Record, kw_only=True):
    """The memory limit has changed while the script ran."""

    limit: int


class Tracked(_Record, kw_only=True):
    """The outcome of an attempt to open our MLflow run."""

    run_id: str | None
    # Its page, if the store is a server.
    url: str | None = None


class ScriptRun(_Record, kw_only=True):
    """An MLflow run that the script created."""

    process: str
    run_id: str
    experiment_id: str = ""
    # Its store, without credentials.
    uri: str = ""


class Pythons(_Record, kw_only=True):
    """The Pythons that a command has started, once it has ended."""

    started: bool
    # The executables that could not import fitguard, and those of them that imported a framework.
    unwatched: list[str]
    unwatched_training: list[str]


class End(_Record, kw_only=True):
    """How the script ended, once no restart is to follow."""

    time: float
    ending: Ending
    status: int
    # The signal that interrupted the run, if the supervisor got one.
    signal: int | None = None
    # Set after a MemoryError, where the run ends with `status` though it ran out of memory.
    keeps_status: bool = False
    # The supervisor's own memory.
    supervisor: int | None = None
    # The commands of the processes that the job has left running.
    left_running: list[str] = []


_Lifecycle = Start | Attempt | Stop | Exhausted | End | Saved | Input | InputRest | Tracked | ScriptRun | Pythons
_Past = History | Compared
_Measurement = Sample | Metrics | Resized | Inspection | Use | Plan | Thresholds | Profile | Workload | Framework
_Peaks = Usage | Peak | Rise | StacksUnread | Stage
_Message = Forecast | Notice | Review | Fault
Record = _Lifecycle | _Past | _Measurement | _Peaks | _Message
