import pytest

from fitguard.journal.records import End, Inspection, Peak, Workload
from fitguard.reports.html import render_html
from fitguard.reports.report import build_report
from fitguard.sizes import GIB, MIB
from traces import BASE, judge, report_of, run_of, samples

STEADY = [2 * epoch for epoch in range(20)]
FLAT = [0] * 10


def page_of(records):
    run = run_of(records)
    return render_html(build_report(run, End(time=1, ending="finished", status=0), run.start.settings), run)


def test_a_long_run_gives_a_small_page():
    page = page_of(samples([0.3 * epoch for epoch in range(10_000)]))
    assert "<polyline" in page and len(page) < 100_000


@pytest.mark.parametrize("count", [0, 1, 2, 5])
def test_a_run_of_any_length_has_a_page(count):
    assert "<h1>" in page_of(samples([0] * count))


def test_an_unknown_cause_is_called_that_with_what_was_ruled_out():
    looked = Inspection(process="1", epochs=(3, 8), steps=(0, 0))
    [finding] = report_of([*samples(STEADY), looked]).findings
    assert (finding.kind, finding.locations, finding.holder) == ("unknown", [], None)
    assert "It saw no" in finding.cause
    assert "It saw no" not in report_of(samples(STEADY)).findings[0].cause


def test_memory_taken_under_memray_never_sways_the_verdict():
    records = samples([0.1 * epoch + 30 * min(max(0, epoch - 10), 4) for epoch in range(16)])
    assert judge(records).verdict != "clean"
    for sample in records[11:14]:
        sample.traced = True
    assert judge(records).verdict == "clean"


def test_the_profile_gives_the_limit_to_request_and_the_fragmentation():
    profile = report_of([*samples(FLAT, anonymous=BASE, heap_reserved=2 * BASE), Peak(size=GIB)]).profile
    assert (profile.mean_bytes, profile.least_bytes, profile.recommended_limit_bytes) == (BASE, BASE, 1536 * MIB)
    assert (profile.fragmentation["heap"].mean, profile.fragmentation["heap"].trend) == (0.5, 0)


@pytest.mark.parametrize(
    ("fields", "facts", "names"),
    [
        ({"anonymous": BASE}, {"array_bytes": MIB, "eager_steps": 64, "xla": False, "dtype": "float32"}, []),
        ({"anonymous": GIB, "rss": GIB, "peak": 7 * GIB}, {}, ["batch-size"]),
        ({}, {"array_bytes": GIB}, ["streaming"]),
        ({}, {"eager_steps": 1024, "eager_seconds": 40}, ["tf-function"]),
        ({"anonymous": 2 * GIB, "heap_reserved": 2 * GIB}, {}, ["allocator"]),
        (
            {"gpus": {"gpu:0": (GIB, 15 * GIB)}, "gpu_limits": {"gpu:0": 16 * GIB}},
            {"dtype": "float32"},
            ["batch-size", "mixed-precision", "recompute"],
        ),
    ],
)
def test_suggestions_come_only_with_their_figures(fields, facts, names):
    suggestions = report_of([*samples(FLAT, **fields), Workload(facts=facts), Peak(size=2 * GIB)]).suggestions
    assert [each.name for each in suggestions] == names
    assert all(any(char.isdigit() for char in each.figure) for each in suggestions)


def test_growth_on_a_gpu_is_a_leak_with_its_own_forecast():
    records = samples([0] * 20, gpu_limits={"gpu:0": 1000 * MIB})
    for sample in records:
        sample.gpus = {"gpu:0": (10 * MIB * sample.epochs,) * 2}
    [leak] = judge(records).findings
    assert (leak.severity, leak.resource, leak.limit_reached_at) == ("leak", "gpu:0", 100)
