"""What an inspection says of the collections in a module, between some calls of its `step`."""

import gc
import importlib
import itertools
import sys
import textwrap

import msgspec
import pytest

from fitguard.inspection.inspector import Inspector
from fitguard.sizes import KIB, MIB
from fitguard.source.user_code import is_user_file
from harness import with_changes
from recorders import new_recorder
from traces import growing, inspection, judge

HEAD = """
import collections, dataclasses, functools, heapq, queue, random, threading, types
import numpy as np
random.seed(0)
def block(): return np.ones(2**13)
"""
BLOCK = 64 * KIB
STEPS = 40
names = (f"script_{number}" for number in itertools.count())


@pytest.fixture
def inspect(tmp_path, monkeypatch):
    """Returns the heaviest holder after STEPS more calls. Then `line` gives the text at a location."""
    monkeypatch.syspath_prepend(tmp_path)
    name = next(names)

    def run(text, every=False):
        (tmp_path / f"{name}.py").write_text(HEAD + textwrap.dedent(text))
        importlib.invalidate_caches()
        script = importlib.import_module(name)
        # To fitguard, the tests are the user's code too.
        monkeypatch.setattr("fitguard.inspection.inspector.user_modules", lambda: {name: script})
        monkeypatch.setattr("fitguard.inspection.inspector.user_files", lambda: [script.__file__])
        monkeypatch.setattr("fitguard.inspection.roots.is_user_file", script.__file__.__eq__)
        # What is found must not depend on the machine's speed.
        for budget in ("inspector._USER_SECONDS", "inspector._LIBRARY_SECONDS", "holders._MOST_SECONDS"):
            monkeypatch.setattr(f"fitguard.inspection.{budget}", 60)
        inspector = Inspector("1", new_recorder().adapters)
        try:
            for index in range(2 * STEPS):
                script.step(index)
                if index % STEPS == STEPS - 1:
                    inspection = inspector.inspect(0, index)
        finally:
            getattr(script, "close", int)()  # Its threads would keep the tests from ending.
        run.line = lambda place: inspection.source[place.file][place.line]
        run.inspection = inspection
        holders = sorted(inspection.holders, key=lambda holder: -holder.size)
        return holders if every else holders[0]

    yield run
    sys.modules.pop(name, None)


HOLDERS = {
    "list": "kept = []\ndef step(i):\n    kept.append(block())  # here",
    "nested dicts": """
        kept = {"a": {"b": {"rows": []}}}
        def step(i):
            kept["a"]["b"]["rows"].append(block())  # here
    """,
    "one large list among many": """
        meters = {name: [] for name in range(100)}
        def step(i):
            for name in meters:
                meters[name].append(block() if name == 3 else i / 3)  # here
    """,
    "a list for each of many samples": """
        seen = {name: [] for name in range(1024)}
        def step(i):
            for name in seen:
                seen[name].append(i + name / 7)  # here
    """,
    "closure": """
        def make():
            kept = []
            def step(i):
                kept.append(block())  # here
            return step
        step = make()
    """,
    "default argument": "def step(i, kept=[]):\n    kept.append(block())  # here",
    "class attribute": "class Log:\n    rows = []\ndef step(i):\n    Log.rows.append(block())  # here",
    "argument": """
        def note(target):
            target.append(block())  # here
        kept = []
        def step(i): note(kept)
    """,
    "queue": "kept = queue.Queue()\ndef step(i):\n    kept.put(block())  # here",
    "namespace": "state = types.SimpleNamespace(rows=[])\ndef step(i):\n    state.rows.append(block())  # here",
    "concatenation": """
        kept = np.ones(0)
        def step(i):
            global kept
            kept = np.concatenate([kept, block()])  # here
    """,
    "table": """
        import pandas as pd
        kept = pd.DataFrame({"a": block()})
        def step(i):
            global kept
            kept = pd.concat([kept, pd.DataFrame({"a": block()})], ignore_index=True)  # here
    """,
    "chain": """
        class Node:
            def __init__(self, before):
                self.before = before
                self.data = block()  # here
        last = None
        def step(i):
            global last
            last = Node(last)
    """,
    "images": """
        from PIL import Image
        kept = []
        def step(i):
            kept.append(Image.new("RGB", (128, 128)))  # here
    """,
    "beside shared data": """
        data, kept = np.ones(2**22), []
        def step(i):
            kept.append((data, data[i:], block()))  # here
    """,
}


@pytest.mark.parametrize("text", HOLDERS.values(), ids=HOLDERS)
def test_a_holder_is_found_with_its_line_and_its_bytes(inspect, text):
    holder = inspect(text)
    assert holder.size == pytest.approx(STEPS * BLOCK, rel=0.2)
    assert inspect.line(holder.locations[0]).endswith("# here")
    assert holder.cap_items is None


MEMOS = [
    "load = functools.lru_cache(500)(lambda i: block())",
    "kept = {}\nload = lambda i: kept.setdefault(i, block())",
]


@pytest.mark.parametrize("memo", MEMOS, ids=["lru_cache", "dict"])
def test_items_that_a_batch_is_using_just_then_do_not_make_the_rest_seem_small(inspect, memo):
    text = f"{memo}\nbatch = collections.deque(maxlen=10)\ndef step(i): batch.append([load(i)] * 4)"
    assert inspect(text).size == pytest.approx(STEPS * BLOCK, rel=0.05)


def test_a_view_that_grows_within_an_array_of_the_scripts_is_no_holder(inspect):
    text = "pool = np.ones(2**20)\ndef step(i):\n    global given\n    given = pool[: 1000 * i]"
    assert inspect(text, every=True) == []


def test_what_two_lists_share_counts_once(inspect):
    text = "first, second = [], []\ndef step(i):\n    first.append(block())\n    second.append(first[-1])"
    sizes = [holder.size for holder in inspect(text, every=True)[:2]]
    assert sizes == pytest.approx([STEPS * BLOCK / 2] * 2, rel=0.05)


@pytest.mark.parametrize(
    ("item", "kind"),
    [
        ("block()", "arrays"),
        ("block()[:4]", "views"),
        ("(lambda data: lambda: data)(block())", "closures"),
        ("functools.partial(print, block())", "closures"),
        ("failure()", "exceptions"),
        ("bytes(2**16)", "objects"),
    ],
)
def test_what_pins_the_bytes_is_named(inspect, item, kind):
    failure = "def failure():\n    data = block()\n    try: 1 / 0\n    except Exception as error: return error\n"
    holder = inspect(f"{failure}kept = []\ndef step(i): kept.append({item})")
    assert (holder.contents[0], holder.size) == (kind, pytest.approx(STEPS * BLOCK, rel=0.1))


@pytest.mark.parametrize(
    ("later", "reading"),
    [
        ("pass", "nothing"),
        ("print(len(kept), bool(kept))", "nothing"),
        ("if SHOW: print(kept)", "nothing"),
        ("print(kept[-1], kept[-3:])", "tail"),
        ("random.sample(kept, 2)", "sample"),
        ("[kept[k] for k in np.random.choice(len(kept), 2)]", "sample"),
        ("max(kept, key=len)", "best"),
        ("sorted(kept, key=len)[0]", "best"),
        ("kept[np.argmax([1, 2])]", "best"),
        ("[row['data'] for row in kept]", "all"),
        ("np.save('kept', kept)", "all"),
        ("report(kept)", "all"),
        ("count(kept)", "nothing"),
        ("return kept", "all"),
    ],
)
def test_how_much_of_it_is_read(inspect, later, reading):
    text = f"""
        SHOW = False
        kept = []
        def step(i): kept.append({{"loss": i / 3, "data": block()}})
        def report(rows): return sum(row["data"] for row in rows)
        def count(rows): return len(rows)
        def finish():
            {later}
        if __name__ == "__main__": finish()
    """
    assert inspect(text).reading == reading


def test_a_read_in_a_function_that_nothing_calls_or_of_a_namesake_is_none(inspect):
    text = """
        kept = []
        def step(i): kept.append(block())
        def unused(): print(kept)
        def other():
            kept = [1]
            print(kept)
        other()
    """
    assert inspect(text).reading == "nothing"


CAPS = {
    "pop": "self.rows.append(item)\nif len(self.rows) > self.size: self.rows.pop(0)",
    "del": "if len(self.rows) >= SIZE: del self.rows[:1]\nself.rows.append(item)",
    "while": "self.rows.append(item)\nwhile SIZE < len(self.rows): self.rows.pop(0)",
    "config": "self.rows.append(item)\nif len(self.rows) > config['size']: del self.rows[0]",
    "del slice": "self.rows.append(item)\ndel self.rows[:-self.size]",
    "slice": "self.rows.append(item)\nself.rows = self.rows[-SIZE:]",
    "sum and slice": "self.rows = (self.rows + [item])[-SIZE:]",
    "until full": "if len(self.rows) < self.size: self.rows.append(item)",
    "early return": "if len(self.rows) >= self.size: return\nself.rows.append(item)",
    "ring": "if len(self.rows) < self.size: self.rows.append(None)\nself.rows[self.at] = item\n"
    "self.at = (self.at + 1) % self.size",
    "ring by its index": "if self.at >= len(self.rows): self.rows.append(item)\nelse: self.rows[self.at] = item\n"
    "self.at = (self.at + 1) % self.size",
    "counter": "if self.at < self.size:\n    self.rows.append(item)\n    self.at += 1\nelse:\n    self.rows.pop(0)",
    "reservoir": "if len(self.rows) < SIZE: self.rows.append(item)\nelse: self.rows[random.randrange(SIZE)] = item",
    "heap": "heapq.heappush(self.rows, (random.random(), item))\nif len(self.rows) > SIZE: heapq.heappop(self.rows)",
    "flush": "self.rows.append(item)\nif len(self.rows) >= SIZE: self.rows = []",
    "clear": "self.rows.append(item)\nif len(self.rows) == SIZE: self.rows.clear()",
    "excess": "self.rows.append(item)\nexcess = len(self.rows) - SIZE\nif excess > 0: del self.rows[:excess]",
    "slots": "self.slots[self.at % SIZE] = item\nself.at += 1",
    "slots in an array": "self.objects[self.at % SIZE] = item\nself.at += 1",
    "dict ring": "self.table[self.at % SIZE] = item\nself.at += 1",
    "dict with eviction": "self.table[random.random()] = item\n"
    "if len(self.table) > SIZE: self.table.pop(next(iter(self.table)))",
    "dict over a range": "self.table[random.randrange(SIZE)] = item",
    "dict over a list": "self.table[random.choice(paths)] = item",
    "deque": "self.recent.append(item)",
}
NO_CAPS = {
    "the wrong length": "self.rows.append(item)\nif len(item) > SIZE**2: self.rows.pop(0)",
    "the wrong way round": "self.rows.append(item)\nif len(self.rows) < 0: self.rows.pop(0)",
    "outgrown": "self.rows.append(item)\nif len(self.rows) == 10 and False: self.rows.pop(0)",
    "one out for many in": "self.rows.extend([item, block()])\nif len(self.rows) > SIZE: self.rows.pop(0)",
    "of another list": "self.rows.append(item)\nif len(paths) > SIZE: paths.pop()",
    "a slice that is dropped": "self.rows.append(item)\nlatest = self.rows[-SIZE:]",
    "a count for a key": "self.table[self.at] = item\nself.at += 1",
    "a seed for a key": "self.table[random.getrandbits(32)] = item",
}


def buffer_with(body):
    return f"""
SIZE = 500
config = {{"size": SIZE}}
paths = [f"{{number}}.png" for number in range(SIZE)]
class Buffer:
    def __init__(self, size):
        self.size, self.at, self.table = size, 0, {{}}
        self.rows = []
        self.slots, self.objects = [None] * size, np.zeros(size, object)
        self.recent = collections.deque(maxlen=size)
    def add(self, item):
{textwrap.indent(body, " " * 8)}
buffer = Buffer(SIZE)
def step(i): buffer.add(block())
"""


@pytest.mark.parametrize("body", CAPS.values(), ids=CAPS)
def test_a_cap_in_the_scripts_own_code_is_found(inspect, body):
    assert inspect(buffer_with(body)).cap_items == pytest.approx(500, rel=0.03)


@pytest.mark.parametrize("body", NO_CAPS.values(), ids=NO_CAPS)
def test_what_only_looks_like_a_cap_is_none(inspect, body):
    assert inspect(buffer_with(body)).cap_items is None


def test_one_length_test_caps_the_lists_that_are_trimmed_with_it(inspect):
    text = """
        most = 500
        states, rewards = [], []
        def step(i):
            states.append(block())
            rewards.append(i)
            if len(rewards) > most:
                del rewards[:1]
                del states[:1]
    """
    holder = inspect(text)
    assert (holder.path.endswith("states"), holder.cap_items, holder.cap_name) == (True, 500, "`most`")


@pytest.mark.parametrize(("key", "hits"), [("i", False), ("i // 2", True)])
def test_an_lru_cache_tells_whether_it_hits(inspect, key, hits):
    holder = inspect(f"@functools.cache\ndef load(key): return block()\ndef step(i):\n    load({key})  # here")
    assert (holder.reading, holder.hits) == ("by key", hits)
    assert inspect.line(holder.locations[0]).endswith("# here")


def test_the_queues_of_threads_that_pile_up_are_found(inspect):
    text = """
        done = threading.Event()
        close = done.set
        def produce(batches):
            batches.put(block())
            done.wait()
        def step(i):
            batches = queue.Queue(1)
            threading.Thread(target=produce, args=[batches]).start()  # here
            while batches.empty(): done.wait(0.001)
    """
    holder = inspect(text)
    assert (holder.in_threads, holder.cap_items) == (True, None)
    assert holder.size == pytest.approx(STEPS * BLOCK, rel=0.1)
    [event] = [event for event, _ in inspect.inspection.events if event.kind == "new thread"]
    assert inspect.line(event.location).endswith("# here")


LIBRARY = """
_seen = []
def _store(value):
    _seen.append(value)
def track(value):
    _store(value)
class Tracker:
    def __init__(self):
        self._values = {"all": []}
    def note(self, value):
        self._values["all"].append(value)
    def flush(self):
        pass
"""


@pytest.mark.parametrize(
    ("setup", "call", "path"),
    [("", "{0}.track", "{0}._seen"), ("tracker = {0}.Tracker()", "tracker.flush(), tracker.note", "._values[…]")],
)
def test_a_librarys_holder_is_named_with_the_users_line_that_feeds_it(
    inspect, tmp_path, monkeypatch, setup, call, path
):
    library = next(names)
    target = tmp_path / "vendored"
    (target / f"{library}-1.0.dist-info").mkdir(parents=True)
    (target / f"{library}-1.0.dist-info" / "RECORD").write_text(f"{library}.py,,\n")
    (target / f"{library}.py").write_text(LIBRARY)
    monkeypatch.syspath_prepend(target)
    holder = inspect(f"import {{0}}\n{setup}\ndef step(i):\n    {call}(block())  # here".format(library))
    assert (holder.library, holder.reading) == (library, "unknown")
    assert holder.path.endswith(path.format(library))
    assert inspect.line(holder.locations[0]).endswith("# here")
    assert is_user_file(str(target / "own.py"))


def test_a_comment_accepts_its_whole_statement(inspect):
    inspect("kept = []\ndef step(i):\n    kept.append(\n        block()\n    )  #Fitguard : ACCEPT \n")
    [[(first, last)]] = inspect.inspection.accepted.values()
    assert last - first == 2


def test_a_walk_that_is_cut_short_weighs_in_full(inspect, monkeypatch):
    monkeypatch.setattr("fitguard.inspection.reachable._MOST_OBJECTS", 1)
    holder = inspect("kept = []\ndef step(index): kept.append(block())")
    assert holder.size == pytest.approx(STEPS * BLOCK, rel=0.05)


def test_no_reference_outlasts_an_inspection(inspect):
    text = """
    kept, resized = [], np.zeros(8)
    def step(index):
        kept.append(block())
        resized.resize(9 + index)
    """
    gc.disable()
    try:
        assert inspect(text).path.endswith("kept")
    finally:
        gc.enable()


def test_what_only_the_later_walk_got_to_is_no_growth(inspect, monkeypatch):
    monkeypatch.setattr("fitguard.inspection.reachable._MOST_OBJECTS", 200)
    text = """
    layers, kept = [[block(), block(), block()] for _ in range(100)], []
    def step(index):
        kept.append(block())
        if index == 60:
            __import__("sys").modules["fitguard.inspection.reachable"]._MOST_OBJECTS = 50_000
    """
    assert [holder.path.partition(".")[2] for holder in inspect(text, every=True)] == ["kept"]


# How the script makes its holder, fills it and reads it, and whether the advice can show a change.
FIXABLE = [
    ("[]", "kept.append(row)", "len(row)", True),
    ("[]", "kept.append(row)", "kept[-3][0]", True),
    ("[]", "kept.append(row)", "[one[0] for one in kept[-4:]]", True),
    ("{}", "kept[i] = row", "len(row)", True),
    ("collections.deque()", "kept.append(row)", "kept[-2][0]", True),
    ("[]", "kept.append(row[:4])", "np.sum(kept)", True),
    ("[]", "kept.append(row)", "kept[0][0], kept[-1][0]", False),
    ("[]", "kept.append(row)", "kept[-1][0], kept[-int('20')][0]", False),
    ("[]", "kept.append(row); kept.sort(key=np.min)", "kept[-1][0]", False),
    ("[]", "kept.insert(0, row)", "kept[-1][0]", False),
    ("[]", "heapq.heappush(kept, (row[0], i, row))", "len(row)", False),
    ("collections.deque()", "kept.appendleft(row)", "kept[-1][0]", False),
    ("queue.Queue()", "kept.put(row)", "len(row)", False),
    ("[]", "kept.append(types.SimpleNamespace(part=row[:4]))", "[one.part[0] for one in kept]", False),
    ("[]", "kept.append(ValueError(row))", "[one.args[0][0] for one in kept]", False),
]


@pytest.mark.parametrize(("made", "filled", "read", "has_change"), FIXABLE)
def test_the_advised_change_leaves_the_scripts_result_as_it_was(inspect, made, filled, read, has_change):
    text = (
        f"kept = {made}\ndef step(i):\n    row = block() * random.random()\n    {filled}\n"
        f"def result(row):\n    return {read}\n"
        "if __name__ == '__main__':\n    list(map(step, range(80)))\n    outcome = result(block())\n"
    )
    grown = msgspec.structs.replace(inspect(text), size=32 * MIB, held_bytes=40 * MIB)
    findings = msgspec.to_builtins(judge([*growing(), inspection(grown)], strict=True).findings)
    before, after = {"__name__": "__main__"}, {"__name__": "__main__"}
    exec(HEAD + text, before)
    exec(with_changes(HEAD + text, findings), after)
    assert after["outcome"] == before["outcome"]
    assert [bool(finding["change"]) for finding in findings] == [has_change]


def in_ten_variables(value):
    stages = "\n".join(f"    if i == {8 * number}: stage{number} = {value}" for number in range(10))
    return f"def step(i):\n    global {', '.join(f'stage{number}' for number in range(10))}\n{stages}"


def test_stages_that_have_a_variable_each_are_not_taken_for_the_items_of_one_holder(inspect):
    assert inspect(in_ten_variables("block()"), every=True) == []


def test_nor_are_the_arrays_inside_such_stages(inspect):
    stage = "class Stage:\n    def __init__(self): self.data = block()\n"
    assert inspect(stage + in_ten_variables("Stage()")).length == 0


def test_numbered_variables_that_the_script_makes_up_are_one_holder(inspect):
    holder = inspect("def step(i): globals()[f'stage{i}'] = block()")
    assert (holder.path.partition(".")[2], holder.length, holder.size) == ("stage…", 2 * STEPS, STEPS * BLOCK)
