"""Each row of the table that decides a share."""

import pytest

from fitguard.errors import UsageError
from fitguard.journal.observations import Reads
from fitguard.journal.records import Thresholds, Use
from fitguard.settings.acceptance import parse_acceptances
from fitguard.settings.options import parse_settings
from fitguard.sizes import GIB, KIB, MIB
from traces import BASE, at, event, growing, holder, inspection, judge, report_of, samples, shares, statement

GUESSED = " That is from the source, not measured."
READ = {"reading": "all", "read_at": at(48)}


def only(*records, **settings):
    [finding] = judge([*growing(), *records], **settings).findings
    return finding


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"contents": ["models"]}, "`kept` keeps 20 models (40 MiB), which line 48 reads." + GUESSED),
        ({"contents": ["models"], "held_bytes": 0}, "`kept` keeps 20 models (36 MiB), which line 48 reads." + GUESSED),
        ({}, "`kept` keeps 20 items of arrays (40 MiB), which line 48 reads." + GUESSED),
        (
            {"contents": ["objects"], "read_at": None},
            "`kept` keeps 20 items (40 MiB), which its caller reads." + GUESSED,
        ),
        ({"items": 0, "length": 0}, "`kept` holds ever larger data (40 MiB), which line 48 reads."),
        ({"reading": "by key", "hits": True}, "`kept` is a memo of 40 MiB that gets hits, and line 48 reads it."),
    ],
)
def test_what_the_script_reads_later_passes_and_says_why(fields, reason):
    finding = only(inspection(holder(**READ | fields)))
    assert (finding.severity, finding.reason, finding.accept) == ("minor", reason, None)


@pytest.mark.parametrize("reading", ["unknown", "nothing", "tail", "sample", "best", "other fields", "by key"])
def test_what_is_not_read_is_a_leak(reading):
    finding = only(inspection(holder(reading=reading)))
    assert (finding.severity, finding.reason) == ("leak", None)


@pytest.mark.parametrize("contents", ["histories", "closures", "views", "exceptions", "figures"])
def test_a_known_defect_is_a_leak_even_if_it_is_read(contents):
    assert only(inspection(holder(contents=[contents], **READ))).severity == "leak"


def test_strict_mode_fails_explained_growth_but_not_a_cap():
    finding = only(inspection(holder(**READ)), strict=True)
    assert finding.severity == "leak"
    assert finding.reason.endswith(f"line 48 reads.{GUESSED} In strict mode that fails too.")
    assert only(inspection(holder(cap_items=50)), strict=True).severity == "bounded"


def test_data_that_is_read_passes_at_any_size():
    records = [*growing(40), inspection(holder("a", 20, **READ), holder("b", 20, **READ))]
    assert judge(records, memory_limit=1100 * MIB).verdict == "clean"


@pytest.mark.parametrize(
    ("in_source", "share_read", "ending", "verdict"),
    [
        ("nothing", 1.0, "finished", "clean"),
        ("all", 0.0, "finished", "leak"),
        ("all", 0.5, "finished", "leak"),
        ("handed on", 0.0, "finished", "leak"),
        ("all", 0.0, "interrupted", "clean"),
    ],
)
def test_the_measure_of_a_finished_job_overrules_the_source(in_source, share_read, ending, verdict):
    found = inspection(holder(**READ | {"reading": in_source}))
    use = Use(process="1", holders={"kept": Reads(share_read, 8)})
    assert report_of([*growing(), found, use], ending).verdict == verdict


def test_neither_waste_nor_a_capped_buffer_uses_up_that_tenth():
    records = [*growing(6), inspection(holder("a", **READ), holder("b"), holder("c", cap_items=21))]
    assert [finding.severity for finding in judge(records, memory_limit=400 * MIB).findings] == [
        "leak",
        "minor",
        "bounded",
    ]


def test_ordinary_use_of_the_framework_passes_while_it_is_small():
    finding = only(inspection(events=[event("new shape")]))
    assert (finding.severity, finding.reason[-43:]) == ("minor", "state for each shape. That is ordinary use.")
    assert only(inspection(events=[event("new shape")]), memory_limit=300 * MIB).severity == "leak"


def test_a_cap_that_fits_is_bounded():
    capped = holder(cap_items=1000, cap_name="`SIZE`", capped=statement(12, "del kept[0]"))
    finding = only(inspection(capped), memory_limit=BASE + 1960 * MIB)
    assert (finding.severity, finding.kind, finding.cap_bytes) == ("bounded", "bounded-buffer", 2000 * MIB)
    assert finding.reason == "`kept` is capped at 1,000 items by `SIZE` on line 12, and will take 1.95 GiB when full."
    assert (finding.fix, finding.change, finding.limit_reached_at) == (None, [], None)
    assert only(inspection(capped), memory_limit=None).severity == "bounded"


def test_a_cap_that_does_not_fit_is_a_leak_with_both_figures():
    finding = only(inspection(holder(cap_items=1000, cap_name="`maxlen`")), memory_limit=BASE + 1959 * MIB)
    assert (finding.severity, finding.kind) == ("leak", "oversized-buffer")
    assert finding.reason == (
        "`kept` is capped at 1,000 items by `maxlen`, and will take 1.95 GiB when full. "
        "That does not fit the limit of 2.11 GiB."
    )


def test_caps_must_fit_together_and_the_largest_is_blamed():
    records = [*growing(4), inspection(holder("small", cap_items=300), holder("large", cap_items=301))]
    result = judge(records, memory_limit=GIB)
    assert [(finding.holder[:5], finding.severity) for finding in result.findings] == [
        ("large", "leak"),
        ("small", "bounded"),
    ]


def test_the_cap_of_a_list_of_models_counts_what_they_hide():
    assert only(inspection(holder(mib=0.001, contents=["models"], cap_items=40))).cap_bytes == 72 * MIB


def test_many_small_leaks_are_one_but_a_small_result_beside_them_is_not():
    holders = [holder(name, 0.15) for name in "abcd"]
    result = judge([*growing(0.75), inspection(*holders, holder("e", 0.15, **READ))])
    assert [finding.severity for finding in result.findings] == ["leak", *["minor"] * 4]
    assert judge([*growing(0.3), inspection(holders[0], holder("e", 0.15, **READ))]).verdict == "clean"


@pytest.mark.parametrize(
    ("settings", "verdict"),
    [
        ({"tolerance": 2 * MIB}, "clean"),
        ({"tolerance": 2 * MIB - 1}, "leak"),
        ({"allow_growth": 36 * MIB}, "clean"),
        ({"allow_growth": 36 * MIB - 1}, "leak"),
    ],
)
def test_the_thresholds_themselves_still_pass(settings, verdict):
    assert judge(growing(), **settings).verdict == verdict


@pytest.mark.parametrize(("base", "verdict"), [(3300, "leak"), (3500, "clean")])
def test_the_allowance_is_a_hundredth_of_a_large_heap(base, verdict):
    assert judge(samples([base + 2 * epoch for epoch in range(20)])).verdict == verdict


@pytest.mark.parametrize(("kib", "count", "noted"), [(16, 18, True), (15, 40, False), (16, 17, False)])
def test_a_drift_is_not_worth_a_finding(kib, count, noted):
    assert bool(judge(samples([kib * KIB * epoch / MIB for epoch in range(count)])).findings) is noted


@pytest.mark.parametrize(
    "what",
    [
        "Log.history",
        "history",
        "self.history",
        " `history` = 1.5 GB",
        "kept-arrays",
        "Kept_Arrays",
        "kept arrays",
        "train.py:10",
        "./code/train.py : 10",
        "code\\train.py:10",
        "/code/train.py:10",
        "train.py:3",
        "history=36MiB",
    ],
)
def test_a_leak_can_be_accepted_by_any_of_its_names(what):
    place = at(10, "/code/train.py")
    found = holder("Log.history", name="self.history", locations=[place], created=statement(3, ""))
    result = judge([*growing(), inspection(found)], accept=parse_acceptances(what))
    assert (result.verdict, result.findings[0].severity, result.unused_acceptances) == ("clean", "accepted", [])


@pytest.mark.parametrize("what", ["story", "rain.py:10", "train.py:1", "train.py:100", "kept-tensors", "Log"])
def test_an_acceptance_that_matches_nothing_is_mentioned(what):
    result = judge([*growing(), inspection(holder("Log.history"))], accept=parse_acceptances(what))
    assert (result.verdict, result.unused_acceptances) == ("leak", [what])


def test_any_other_leak_still_fails_and_gives_its_own_flag():
    records = [*growing(5), inspection(holder("a", 3), holder("make().rows[…]"))]
    result = judge(records, accept=parse_acceptances("a=1GiB"))
    assert shares(result) == [("leak", "kept-arrays", 2), ("accepted", "kept-arrays", 3)]
    assert [finding.accept for finding in result.findings] == ["make.rows=54MiB", None]
    assert result.findings[1].reason == "It is accepted as `a=1 GiB`."
    assert judge(records, accept=parse_acceptances(["a", result.findings[0].accept])).verdict == "clean"
    assert only().accept == "unknown=54MiB"


def test_a_size_bounds_all_that_an_acceptance_names():
    records = [*growing(5), inspection(holder("a", 3), holder("b"))]
    result = judge(records, accept=parse_acceptances("kept-arrays=60MiB"))
    assert shares(result) == [("leak", "kept-arrays", 2), ("accepted", "kept-arrays", 3)]
    assert result.findings[0].reason == "At 90 MiB it is past what `kept-arrays=60 MiB` accepts."


def test_a_comment_accepts_the_lines_of_its_statement():
    result = judge([*growing(), inspection(holder(), accepted={"train.py": [(9, 10), (11, 12)]})])
    assert (result.findings[0].reason, result.unused_acceptances) == (
        "It is accepted as `train.py:10`.",
        ["train.py:12"],
    )
    assert only(inspection(holder(), accepted={"train.py": [(10, 12)]})).severity == "accepted"


def test_a_notebooks_line_goes_by_its_cell():
    found = inspection(holder(locations=[at(2, "/tmp/7.py")]), cells={"/tmp/7.py": "Cell In[4]"})
    finding = only(found, accept=parse_acceptances("Cell In[4]:2"))
    assert (finding.severity, finding.locations) == ("accepted", [at(2, "Cell In[4]")])


@pytest.mark.parametrize("text", ["=5MiB", "kept=", "kept=much", [5]])
def test_an_acceptance_that_cannot_be_read_is_refused(text):
    with pytest.raises(UsageError, match=r"^accept: "):
        parse_acceptances(text)


@pytest.mark.parametrize(
    ("own", "given", "verdict"),
    [
        ({"tolerance": "8MiB"}, {}, "clean"),
        ({"tolerance": "8MiB"}, {"tolerance_given": True}, "leak"),
        ({"allow_growth": "1GiB"}, {}, "clean"),
        ({"allow_growth": "1GiB"}, {"allow_growth": MIB}, "leak"),
        ({"accept": "unknown"}, {}, "clean"),
    ],
)
def test_a_scripts_own_monitor_sets_what_the_command_leaves_open(own, given, verdict):
    assert judge([Thresholds(process="1", settings=parse_settings(**own)), *growing()], **given).verdict == verdict
    assert judge([Thresholds(process="2", settings=parse_settings(**own)), *growing()], **given).verdict == "leak"
