"""The advice names the user's own code, and shows the changed lines."""

import pytest

from fitguard.journal.observations import Reads
from fitguard.sizes import GIB
from traces import at, event, growing, holder, inspection, judge, statement, stored

HISTORY = {
    "path": "Log.history",
    "name": "self.history",
    "created": statement(3, "        self.history: list = []  # all"),
    "added": statement(10, "        self.history.append(row)"),
    "read_at": at(48),
}
ELSEWHERE = "keep a running figure, or write them to disk"


def finding(settings=None, **fields):
    return judge([*growing(), inspection(holder(**HISTORY | fields))], **settings or {}).findings[0]


def as_deque(count):
    changed = ["-        self.history: list = []  # all", f"+        self.history = deque(maxlen={count})"]
    return ["@@ imports", "+from collections import deque", "@@ line 3", *changed]


def trimmed_by(line):
    return ["@@ line 10", f"+        {line}", "         self.history.append(row)"]


def appending(value):
    return ["@@ line 10", "-        self.history.append(row)", f"+        self.history.append({value})"]


KEEP_A_COPY = "In `self.history`: keep a `.copy()` of the slice, or in PyTorch a `.clone()`."
KEEP_THE_TEXT = "In `self.history`: keep `str(error)` instead of the exception."
ERRORS = {"contents": ["exceptions"], "item_kind": "exceptions"}
TAIL = {"reading": "tail", "tail": 5}
LAST_FIVE = "Only the last 5 of `self.history` are read. Keep those"


@pytest.mark.parametrize(
    ("fields", "fix", "change"),
    [
        (
            {},
            "Nothing reads the arrays in `self.history`. Stop adding them, or keep the latest: "
            f"`self.history = deque(maxlen=1)`. If you need more, {ELSEWHERE}.",
            as_deque(1),
        ),
        (TAIL, f"{LAST_FIVE}: `self.history = deque(maxlen=5)`.", as_deque(5)),
        (
            TAIL | {"is_sliced": True},
            f"{LAST_FIVE}: put `del self.history[:-5]` before line 10.",
            trimmed_by("del self.history[:-5]"),
        ),
        (TAIL | {"created": None, "added": None}, f"{LAST_FIVE}.", []),
        (TAIL | {"created": None, "type": "tuple"}, f"{LAST_FIVE}.", []),
        (
            TAIL | {"created": None, "added": statement(10, "rows = [self.history.append(row) for row in new]")},
            f"{LAST_FIVE}.",
            [],
        ),
        (
            {"reading": "sample", "length": 6789, "contents": ["objects"], "capped": statement(11, "")},
            "Line 11 removes items, but does not bound it. Cap `self.history` at as many items as it needs: "
            "put `del self.history[:-600]` before line 10.",
            trimmed_by("del self.history[:-600]"),
        ),
        (
            {"reading": "tail", "length": 16, "contents": ["tensors"]},
            "Cap `self.history` at as many tensors as it needs: `self.history = deque(maxlen=1)`.",
            as_deque(1),
        ),
        (
            {"contents": ["closures"]},
            "Add one function to `self.history` once, or keep only the latest: `self.history = deque(maxlen=1)`.",
            as_deque(1),
        ),
        (
            {"reading": "all", "reads": Reads(0, 8), "heavy_field": "image"},
            "Leave `image` out of the items of `self.history`: it is large, and the job did not read it.",
            [],
        ),
        (
            {"reading": "all", "reads": Reads(0, 8), "heavy_field": "1", "read_at": None, "name": ""},
            "Leave item 1 out of the items of `Log.history`: it is large, and the job did not read it.",
            [],
        ),
        ({"reading": "best"}, "Line 48 takes only the best of `self.history`. Keep only the best so far.", []),
        (
            {"reading": "best", "contents": ["models"]},
            "Line 48 takes only the best of `self.history`. Keep only the best model so far, and call "
            "`keras.backend.clear_session()` after each trial.",
            [],
        ),
        (
            {"reading": "all"},
            f"Do not collect all the arrays in `self.history` for line 48: {ELSEWHERE} as they come.",
            [],
        ),
        (
            {"items": 0, "length": 0},
            f"`self.history` is rebuilt ever larger. Keep only its latest part, {ELSEWHERE}.",
            [],
        ),
        ({"contents": ["views"], "item_kind": "arrays"}, KEEP_A_COPY, appending("row.copy()")),
        ({"contents": ["views"], "item_kind": "tensors"}, KEEP_A_COPY, appending("row.clone()")),
        ({"contents": ["views"], "item_kind": ""}, KEEP_A_COPY, []),
        ({"contents": ["views"], "item_kind": "arrays", "added": statement(10, "kept.append(a + b)")}, KEEP_A_COPY, []),
        (ERRORS | {"read_at": None}, KEEP_THE_TEXT, appending("str(row)")),
        (ERRORS, f"{KEEP_THE_TEXT} Change line 48 to match.", []),
        (
            {"reading": "all", "reads": Reads(0, 8)},
            "Line 48 goes through `self.history`, but did not read the data of its older items. Store only what that "
            f"line needs. If you need more, {ELSEWHERE}.",
            [],
        ),
        (
            {"contents": ["models"]},
            "For `self.history`: save each model to a file and keep the path, then call "
            "`keras.backend.clear_session()`.",
            [],
        ),
        (
            {"reading": "by key", "hits": False, "type": "lru_cache", "name": "load"},
            "Remove the cache from `load`, or bound it: `@lru_cache(maxsize=32)`.",
            [],
        ),
        (
            {"reading": "by key", "hits": False},
            "Remove `self.history`, key it by something that repeats, or bound it: `self.history = deque(maxlen=1)`.",
            as_deque(1),
        ),
        (
            {"library": "monitor", "path": "monitor._seen[…]"},
            "Pass a summary instead of the data on line 10, or do that less often.",
            [],
        ),
    ],
)
def test_the_fix_for_a_holder(fields, fix, change):
    found = finding(**fields)
    assert (found.fix, found.change) == (fix, change)


@pytest.mark.parametrize(
    ("fields", "line"),
    [
        ({"path": "Log.history[…]"}, "del self.history[:-1]"),
        ({"type": "dict", "created": None}, "while len(self.history) > 1: del self.history[next(iter(self.history))]"),
        ({"type": "deque", "created": None}, "while len(self.history) > 1: self.history.popleft()"),
        ({"type": "set", "created": None}, "while len(self.history) > 1: self.history.pop()"),
    ],
)
def test_what_cannot_become_a_deque_is_trimmed(fields, line):
    assert finding(**fields).change == trimmed_by(line)


def test_a_cap_is_lowered_to_one_that_fits():
    line = statement(3, "replay = deque(maxlen=400_000)")
    found = finding({"memory_limit": 2 * GIB}, cap_items=400_000, cap_name="`maxlen`", capped=line)
    assert found.fix == (
        "Lower the cap of `self.history` (`maxlen`) from 400,000 items, which take 781 GiB, to 700, which fit. "
        "Or store smaller items, or raise the limit."
    )
    assert found.change == ["@@ line 3", "-replay = deque(maxlen=400_000)", "+replay = deque(maxlen=700)"]
    assert finding(cap_items=400_000, capped=statement(3, "replay = deque(maxlen=SIZE)")).change == []


def test_the_cause_names_a_memo_and_a_librarys_holder():
    assert finding(reading="by key", hits=False).cause.startswith("`self.history` never hits: its keys do not repeat")
    assert finding(library="monitor").cause == "`Log.history`, inside monitor, keeps something of every call."
    assert finding(library="matplotlib", contents=["figures"]).fix.startswith("Call `plt.close(figure)`")


@pytest.mark.parametrize(
    ("change", "fix"),
    [
        ("Python value of `rate`", "Pass `rate` to `step` as a tensor: `tf.constant(rate)`."),
        (
            "shape of `rows`",
            "Give `step` an `input_signature` with None for the sizes of `rows` that change, or decorate it with "
            "`@tf.function(reduce_retracing=True)`.",
        ),
        (
            "input",
            "Pass changing numbers as tensors (`tf.constant(value)`), and give changing shapes an `input_signature`.",
        ),
    ],
)
def test_retracing_names_the_function_and_its_argument(change, fix):
    detail = f"`step` is traced again for each new {change}"
    [found] = judge([*growing(), stored(inspection(events=[event("trace", detail=detail)]))]).findings
    assert (found.fix, found.cause[-len(detail) - 1 :], found.upstream) == (fix, f"{detail}.", None)


def test_a_leak_of_the_frameworks_own_links_to_its_report():
    [found] = judge([*growing(), inspection(counts={"py_function tapes": (0, 9)})]).findings
    assert "https://github.com/tensorflow/tensorflow/issues/" in found.upstream


@pytest.mark.parametrize("fields", [{}, TAIL, {"reading": "sample"}, {"items": 0}, {"library": "monitor"}])
def test_data_that_was_read_again_is_never_to_be_dropped_whatever_the_source_says(fields):
    found = finding({"strict": True}, reads=Reads(1, 8), **fields)
    assert found.fix == f"The job uses the items of `self.history`. To take less memory, {ELSEWHERE} as they come."
    assert found.change == []
