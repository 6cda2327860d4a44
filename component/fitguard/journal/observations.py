"""What was seen of a process: what grew in it between two inspections, and where its stack stood."""

from typing import NamedTuple

import msgspec

from fitguard.word import Word

# Tensors that keep the record of how they were computed, for a gradient.
GRAPHS = "tensors with graphs"
# Most of what these keep is native memory, which their Python objects do not show.
NATIVE_KINDS = ("models", "histories", "figures", "datasets", "log handlers", GRAPHS)

_LAYER_METHODS = ("forward", "call")
_MOST_LOCATIONS = 4


class Location(msgspec.Struct, frozen=True, kw_only=True):
    file: str
    line: int


class Reading(Word):
    """How much of a holder's contents the script's source reads."""

    # The source could not be read, or the holder is a library's.
    UNKNOWN = "unknown"
    NOTHING = "nothing"
    TAIL = "tail"
    SAMPLE = "sample"
    BEST = "best"
    # Each item only to work out a few numbers, such as its mean.
    REDUCED = "reduced"
    # Its owner is given to code that may read it.
    HANDED_ON = "handed on"
    # Only in stored journals: other fields of each item than the one that holds the bytes.
    OTHER_FIELDS = "other fields"
    # One key at a time, as in a memo.
    BY_KEY = "by key"
    ALL = "all"


class Statement(msgspec.Struct, frozen=True, kw_only=True):
    """A line of the user's source, with its secrets masked."""

    location: Location
    text: str


class Reads(NamedTuple):
    """How many of a holder's older items were read again, as the kernel tells it."""

    share: float = 0.0
    # Zero where that could not be measured.
    sampled: int = 0

    @property
    def is_used(self) -> bool:
        return self.share > 0.5


class Holder(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A collection or array that grew."""

    path: str
    type: str
    items: int
    size: int
    # What the new items are made of, heaviest first: "arrays", "tensors", "models" and so on.
    contents: list[str]
    # The lines that add to it.
    locations: list[Location]
    # All that it holds now. For arrays that multiply outside any collection, `length` is their number.
    length: int = 0
    held_bytes: int = 0
    # As the line that adds to it spells it, such as "self.history".
    name: str = ""
    created: Statement | None = None
    added: Statement | None = None
    reading: Reading = Reading.UNKNOWN
    read_at: Location | None = None
    # Filled in from the `Use` of a job that finished. It counts for more than `reading`.
    reads: Reads = Reads()
    # The last items that are read, and whether by a slice, which a deque refuses.
    tail: int = 0
    is_sliced: bool = False
    # False where a line that drops the oldest items could break the script, or change what it reads.
    is_trimmable: bool = True
    # What the newest item itself is, in the words of `contents`. Empty for any other object.
    item_kind: str = ""
    # The key, attribute or position in each item that holds most of the bytes.
    heavy_field: str = ""
    cap_items: int | None = None
    # Such as "`maxlen`", and the line that sets or tests it. Without a cap, a line that removes items in vain.
    cap_name: str = ""
    capped: Statement | None = None
    # For a memo: whether any call was answered from it. None if there is no telling.
    hits: bool | None = None
    # The package whose global or object it is.
    library: str = ""
    # Whether that object has the methods `reset` and `compute`.
    is_of_metric: bool = False
    # Whether it grows by new copies, each in a thread that has not ended.
    in_threads: bool = False


class Site(msgspec.Struct, kw_only=True):
    """A line of the user's code whose allocations were never freed."""

    location: Location
    size: int
    # The stack of its largest allocation, outermost first.
    stack: list[str]


class Event(msgspec.Struct, frozen=True, kw_only=True):
    """Something that the script made a framework do, and that is known to keep memory."""

    kind: str
    location: Location | None
    detail: str = ""
    # For a new trace or compilation: the function, its argument that changed, and "shape" or "Python value".
    function: str = ""
    argument: str = ""
    change: str = ""


class Cycle(msgspec.Struct, kw_only=True):
    """Objects of the user's that referred to each other, and that only a collection freed."""

    # The bytes of the arrays and tensors that they held.
    size: int
    # The attribute, function or frame that closes the cycle.
    link: str
    location: Location
    lines: dict[int, str]


class Remark(msgspec.Struct, kw_only=True):
    """What `fitguard check` has to say about a place in the source."""

    file: str
    cell: int | None
    line: int
    column: int
    code: str
    name: str
    message: str
    advice: bool = False
    fixable: bool = False

    def __str__(self) -> str:
        place = f"{self.file}{f':cell {self.cell}' if self.cell else ''}:{self.line}:{self.column}"
        return f"{place} {self.code} {'[*] ' * self.fixable}{'advice: ' * self.advice}{self.message} ({self.name})"


class Frame(msgspec.Struct, frozen=True, array_like=True):
    # A library's file is given from its package on.
    file: str
    line: int
    name: str
    is_users: bool


class Stack(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Where a process was at one moment. It holds names and source, and never a variable's value."""

    # The innermost comes first.
    frames: tuple[Frame, ...] = ()
    # The text of the user's statement, with its secrets masked.
    statement: str = ""
    # What the source around it shows: whether gradients are off, and whether a backward pass goes with it.
    without_gradients: bool = False
    has_backward: bool = False

    @property
    def own_index(self) -> int | None:
        """That of the user's innermost frame. A model's layers are passed over for the line that calls the model."""
        own = [index for index, frame in enumerate(self.frames) if frame.is_users]
        return next((index for index in own if self.frames[index].name not in _LAYER_METHODS), own[0] if own else None)

    @property
    def locations(self) -> list[Location]:
        """The user's lines, the best first."""
        index = self.own_index
        own = [] if index is None else [self.frames[index], *(frame for frame in self.frames if frame.is_users)]
        return list(dict.fromkeys(Location(file=frame.file, line=frame.line) for frame in own))[:_MOST_LOCATIONS]

    @property
    def calls(self) -> list[Frame]:
        """The libraries' frames inside the user's line, the outermost first."""
        return [frame for frame in reversed(self.frames[: self.own_index]) if not frame.is_users]


# The lines around some locations, by file and number.
SourceLines = dict[str, dict[int, str]]
