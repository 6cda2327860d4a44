"""How growth is split among holders and causes."""

import pytest

from fitguard.journal.observations import Site
from fitguard.sizes import KIB, MIB
from traces import BASE, at, event, growing, holder, inspection, judge, samples, shares


def site(line, mib=6, stack=()):
    return Site(location=at(line), size=round(mib * MIB), stack=list(stack))


def kinds(*records, mib=2):
    return [(kind, rate) for _, kind, rate in shares(judge([*growing(mib), *records]))]


def test_each_leak_gets_a_finding_with_its_own_rate():
    found = inspection(holder("a", 3), holder("b", 1, contents=["tensors"]), events=[event("trace")])
    result = judge([*growing(6), found])
    assert shares(result) == [("leak", "kept-arrays", 3), ("leak", "retracing", 2), ("leak", "kept-tensors", 1)]
    first = result.findings[0]
    assert (first.total, first.since, first.rate_interval) == (54 * MIB, 2, (3 * MIB, 3 * MIB))
    assert (first.resource, first.signal, first.process, first.per, first.ongoing) == (
        "memory",
        "heap",
        "1",
        "epoch",
        True,
    )


@pytest.mark.parametrize(
    ("mib", "expected"),
    [
        (8.1, [("kept-arrays", 10)]),
        (7.9, [("kept-arrays", 7.9), ("unknown", 2.1)]),
        (0.21, [("unknown", 9.79), ("kept-arrays", 0.21)]),
        (0.19, [("unknown", 10)]),
        (39, [("kept-arrays", 10)]),
        (41, [("unknown", 10)]),
    ],
    ids=["the error of weighing", "a rest", "small", "a bystander", "overweighed", "implausible"],
)
def test_a_holder_accounts_for_what_it_weighs(mib, expected):
    assert kinds(inspection(holder(mib=mib)), mib=10) == expected


@pytest.mark.parametrize(
    ("contents", "kind"),
    [
        ("models", "kept-models"),
        ("histories", "kept-histories"),
        ("figures", "unclosed-figures"),
        ("datasets", "growing-dataset"),
    ],
)
def test_what_python_does_not_show_goes_to_the_holder_of_models_and_their_like(contents, kind):
    found = inspection(holder(mib=0.001, contents=[contents]), events=[event("new model")], counts={"datasets": (1, 3)})
    assert kinds(found) == [(kind, 2)]


@pytest.mark.parametrize("fields", [{"contents": ["models"], "items": 1}, {"contents": ["log handlers"]}])
def test_but_not_to_one_model_or_to_handlers(fields):
    assert kinds(inspection(holder(mib=0.001, **fields))) == [("unknown", 2)]


def test_models_come_before_the_histories_that_refer_to_them():
    holders = [holder("a", 0.001, contents=["histories"]), holder("b", 0.001, contents=["models"])]
    assert kinds(inspection(*holders)) == [("kept-models", 2)]


@pytest.mark.parametrize(
    ("fields", "kind"),
    [
        ({"contents": ["tables"]}, "kept-arrays"),
        ({"contents": ["objects"]}, "kept-objects"),
        ({"contents": ["datasets"]}, "kept-objects"),
        ({"contents": ["closures"]}, "kept-closures"),
        ({"contents": ["views"]}, "kept-views"),
        ({"contents": ["exceptions"]}, "kept-exceptions"),
        ({"contents": ["models"], "reading": "best"}, "search-keeps-models"),
        ({"reading": "best"}, "kept-arrays"),
        ({"reading": "by key", "hits": False}, "memo-never-hits"),
        ({"reading": "by key"}, "kept-arrays"),
        ({"library": "monitor"}, "library-holder"),
        ({"in_threads": True}, "threads"),
    ],
)
def test_a_holders_cause(fields, kind):
    assert kinds(inspection(holder(**fields))) == [(kind, 2)]


@pytest.mark.parametrize(
    ("events", "counts", "kind", "line"),
    [
        ([event("open tape", 2)], {}, "open-tape", 20),
        ([event("trace", 1, 20), event("trace", 3, 30)], {}, "retracing", 30),
        ([event("new XLA model")], {}, "xla-cache", 20),
        ([event("new model", 2)], {}, "rebuilt-models", 20),
        ([event("new model", 1, 20), event("new model", 1, 30)], {}, "unknown", None),
        ([event("new architecture")], {"models": (1, 13)}, "new-architectures", 20),
        ([event("new architecture")], {"models": (1, 14)}, "unknown", None),
        ([event("new architecture", 15), event("new model", 1)], {"models": (1, 13)}, "new-architectures", 20),
        ([event("new shape")], {}, "growing-shapes", 20),
        ([event("new shape", 1)], {}, "unknown", None),
        ([event("save", 64)], {}, "repeated-saving", 20),
        ([event("summary", 1000)], {}, "summaries", 20),
        ([event("fit")], {"bytes given to fit": (0, 11 * MIB)}, "larger-inputs", 20),
        ([event("py_function")], {"py_function tapes": (3, 5)}, "eager-py-function", 20),
        ([event("py_function")], {"py_functions": (3, 5)}, "py-function-anew", 20),
        ([event("py_function")], {"py_functions": (3, 4)}, "unknown", None),
        ([event("newest operation")], {"graph operations": (3, 5)}, "graph-growth", 20),
        ([event("foreign allocation")], {}, "native-memory", 20),
        ([event("foreign call")], {}, "unknown", None),
        ([], {"figures": (3, 5)}, "unclosed-figures", None),
        ([], {"datasets": (3, 5)}, "growing-dataset", None),
        ([], {"collectives": (0, 8192)}, "collectives", None),
    ],
)
def test_a_cause_without_a_holder(events, counts, kind, line):
    [finding] = judge([*growing(), inspection(events=events, counts=counts)]).findings
    assert (finding.kind, finding.holder, finding.locations[:1]) == (kind, None, [at(line)] if line else [])


def test_a_cause_accounts_for_no_more_than_it_can():
    assert kinds(inspection(events=[event("save", 8)])) == [("unknown", 1.5), ("repeated-saving", 0.5)]
    assert kinds(inspection(counts={"collectives": (0, 2048)})) == [("unknown", 1.5), ("collectives", 0.5)]
    assert kinds(inspection(counts={"collectives": (0, 100)})) == [("unknown", 2)]


def test_native_memory_needs_evidence_and_the_unknown_says_what_was_ruled_out():
    [finding] = judge([*growing(), inspection(sites=[site(20)], counts={"models": (1, 2), "threads": (1, 3)})]).findings
    assert (finding.kind, finding.locations, finding.grown_objects) == ("unknown", [at(20)], {"threads": 2})
    assert "It saw no growing list or dict" in finding.cause and "see which run is flat" in finding.fix
    assert "before it could be inspected" in judge(growing()).findings[0].cause
    assert kinds(inspection(sites=[site(20)], events=[event("foreign call")])) == [("native-memory", 2)]


def test_memray_names_seeded_random_operations():
    stack = ["/tmp/7.py:20 in <module>", "tensorflow/python/ops/random_ops.py:9 in normal"]
    [finding] = judge([*growing(), inspection(sites=[site(20, stack=stack)], cells={"/tmp/7.py": "Cell"})]).findings
    assert (finding.kind, finding.stack) == ("seeded-random-ops", ["Cell:20 in <module>", stack[1]])
    assert kinds(inspection(sites=[site(5), site(20, stack=stack)])) == [("unknown", 2)]


def test_an_allocation_goes_to_the_holder_that_is_filled_just_below_it():
    sites = [site(30), site(18), site(17), site(31), site(29, mib=1.1)]
    found = inspection(holder(mib=1, locations=[at(30), at(50)]), sites=sites)
    places = {
        finding.kind: [place.line for place in finding.locations] for finding in judge([*growing(), found]).findings
    }
    assert places == {"kept-arrays": [30, 18, 50], "unknown": [17, 31]}


def test_sightings_add_up_and_a_holder_that_stopped_is_left_out():
    early = inspection(holder(mib=1, held_bytes=0), holder("once", 1), epochs=(4, 12))
    late = inspection(holder(mib=1, held_bytes=0, items=4), epochs=(12, 20))
    [finding] = judge([*growing(), early, late]).findings
    assert (finding.kind, finding.holder) == ("kept-arrays", "kept (list, +1.2 items per epoch)")


def test_a_holder_that_is_emptied_again_and_again_accounts_only_for_what_it_holds():
    assert kinds(inspection(holder(held_bytes=8 * MIB, length=4))) == [("unknown", 1.5), ("kept-arrays", 0.5)]


@pytest.mark.parametrize(("late", "kind", "severity"), [(84, "kept-arrays", "minor"), (86, "memo-never-hits", "leak")])
def test_a_memo_whose_new_keys_slow_down_is_being_hit(late, kind, severity):
    memo = {"reading": "by key", "length": 500, "held_bytes": 0}
    first = inspection(holder(mib=1, items=50, **memo), epochs=(4, 12), steps=(100, 150))
    second = inspection(holder(mib=1, items=late, **memo), epochs=(12, 20), steps=(150, 250))
    assert shares(judge([*growing(), first, second])) == [(severity, kind, 2)]


def test_a_memo_that_slowed_down_before_its_growth_became_even_is_being_hit():
    memo = {"reading": "by key", "length": 500, "held_bytes": 0}
    paces = {(0, 2): 80, (4, 12): 100, (12, 20): 95}
    looks = [inspection(holder(mib=1, items=items, **memo), epochs=epochs) for epochs, items in paces.items()]
    assert shares(judge([*growing(), *looks])) == [("minor", "kept-arrays", 2)]


@pytest.mark.parametrize("fields", [{"process": "2"}, {"epochs": (1, 2)}])
def test_an_inspection_of_another_process_or_time_says_nothing(fields):
    assert kinds(inspection(holder(), **fields)) == [("unknown", 2)]


def test_an_inspection_within_an_epoch_is_placed_by_its_steps():
    records = growing()
    for sample in records:
        sample.steps = 100 * sample.epochs
    found = inspection(holder(mib=1.1 / 8, held_bytes=0), epochs=(4, 6), steps=(490, 600))
    assert shares(judge([*records, found])) == [("leak", "kept-arrays", 2)]


@pytest.mark.parametrize(
    ("field", "contents", "kind"),
    [
        ("tensors", "tensors", "kept-tensors"),
        ("tensors", "arrays", "unknown"),
        ("shared", "mappings", "unclosed-mappings"),
        ("anonymous", "mappings", "unclosed-mappings"),
        ("anonymous", "arrays", "unknown"),
        ("heap", "mappings", "unknown"),
    ],
)
def test_a_holder_accounts_only_for_memory_that_it_can_be_in(field, contents, kind):
    records = samples([2 * epoch for epoch in range(20)], field=field)
    for sample in records:
        sample.other_mapped, sample.private_mapped = sample.shared, sample.anonymous
    [finding] = judge([*records, inspection(holder(contents=[contents]))]).findings
    assert (finding.kind, bool(finding.holder)) == (kind, kind != "unknown")


def test_where_the_heap_cannot_be_read_arrays_lie_in_anonymous_memory():
    records = samples([2 * epoch for epoch in range(20)], field="anonymous", heap=None)
    for sample in records:
        sample.private_mapped = sample.anonymous
    assert shares(judge([*records, inspection(holder())])) == [("leak", "kept-arrays", 2)]


def test_a_workers_holder_is_named_whatever_it_weighs():
    records = samples([2 * epoch for epoch in range(20)], field="workers")
    for sample in records:
        sample.workers_mapped = sample.workers
    assert judge([*records, inspection(holder())]).findings[0].holder is None
    [finding] = judge([*records, inspection(holder(mib=0.01), process="9", epochs=(0, 0), of_worker=True)]).findings
    assert (finding.kind, finding.holder) == ("worker-process", "kept (list, in a worker process)")


@pytest.mark.parametrize(
    ("field", "holders", "kind", "lines"),
    [
        ("files", [holder(mib=0.001, contents=["log handlers"])], "log-handlers", [10]),
        ("files", [holder()], "open-files", []),
        ("threads", [holder(contents=["log handlers"])], "threads", [20]),
    ],
)
def test_files_and_threads_have_causes_of_their_own(field, holders, kind, lines):
    records = samples([0] * 10, anonymous=BASE)
    for sample in records:
        setattr(sample, field, sample.epochs)
    [finding] = judge([*records, inspection(*holders, events=[event("new thread"), event("trace")])]).findings
    assert (finding.kind, finding.severity, finding.locations) == (kind, "minor", list(map(at, lines)))
    assert (finding.total, finding.limit_reached_at) == (8, None)
    assert judge(records[:-1]).findings == []


@pytest.mark.parametrize(
    ("fields", "phrase"),
    [
        ({}, "kept (list, +1 item per epoch)"),
        ({"items": 32_000, "length": 40_000}, "kept (list, +2,000 items per epoch)"),
        ({"items": 0, "type": "ndarray", "size": 32 * MIB + 160 * KIB}, "kept (ndarray, +2.01 MiB per epoch)"),
    ],
)
def test_the_holders_phrase(fields, phrase):
    assert judge([*growing(), inspection(holder(**fields))]).findings[0].holder == phrase


@pytest.mark.parametrize(
    ("compiled", "line", "shapes", "severity"),
    [(16, 7, 4, "minor"), (17, 7, 4, "leak"), (4, 9, 4, "leak"), (4, 7, 0, "leak")],
    ids=["a curriculum", "new shapes within each fit", "the script's own function", "no new shape"],
)
def test_recompiling_is_ordinary_only_for_a_new_shape_in_each_fit(compiled, line, shapes, severity):
    events = [event("fit", 4, 7), event("new shape", shapes, 7), event("compilation", compiled, line)]
    assert shares(judge([*growing(2), inspection(events=events)])) == [(severity, "recompilation", 2)]
