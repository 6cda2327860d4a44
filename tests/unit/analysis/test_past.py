"""A run against its past: regressions, their parts, creep, and the memory to ask for."""

import random
from itertools import accumulate, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitguard.analysis.creep import trend_of
from fitguard.analysis.footprint import footprint_of
from fitguard.analysis.sizing import limit_for, recommended_memory
from fitguard.errors import UsageError
from fitguard.journal.past import Baseline, PastRun
from fitguard.journal.records import Compared, History, Peak, Sample, Stop, Workload
from fitguard.reports.sections import Topic, lines_of
from fitguard.settings.options import parse_settings
from fitguard.sizes import GIB, MIB
from traces import growing, report_of, rise, run_of


def job(floor=500, model=100, epoch=200, workers=0, outside=0, gpu=0, **facts):
    """Eight flat epochs whose peak has these parts, in MiB."""
    kept = (floor + model) * MIB
    figures = {"heap": kept, "anonymous": kept, "rss": kept, "peak": kept + epoch * MIB, "workers": workers * MIB}
    gpus = {"gpu:0": (gpu * MIB // 2, gpu * MIB)} if gpu else {}
    samples = [Sample(process="1", time=n, epochs=n, gpus=gpus, **figures) for n in range(1, 9)]
    peak = Peak(size=kept + (epoch + workers + outside) * MIB)
    return [*samples, peak, Workload(facts={"model_bytes": model * MIB, **facts})]


def against(before, after, **settings):
    baseline = Baseline(name="monday", footprint=footprint_of(run_of(before)))
    return report_of([*after, Compared(baseline=baseline)], baseline="last", **settings)


def past(peak, **fields):
    usual = {"started": 0, "ending": "finished", "verdict": "clean", "exit_code": 0}
    return PastRun(**usual | {"peak_bytes": peak * MIB, "sufficient_bytes": limit_for(peak * MIB)} | fields)


def by_lines(*sizes, first_line=1):
    """A job whose lines take these many MiB, one after the other."""
    levels = [MIB * level for level in accumulate(sizes, initial=0)]
    rises = [
        rise(low, high, first_line + index, f"data_{index} = load()")
        for index, (low, high) in enumerate(pairwise(levels))
    ]
    return [*job()[:8], *rises, Peak(size=levels[-1], time=9, levels={"1": levels[-1]})]


def test_a_regression_names_the_line_that_grew_even_if_the_lines_have_moved():
    report = against(by_lines(500, 200), by_lines(500, 500, first_line=7))
    assert (report.exit_code, report.verdict, report.comparison.regressed) == (25, "clean", True)
    [grew] = [line for line in lines_of(report, Topic.PAST) if line.startswith("What grew")]
    assert grew == "What grew: train.py:8, by 300 MiB (200 MiB to 500 MiB)."


def test_a_regression_names_the_device_that_grew():
    report = against(job(gpu=1000), job(gpu=1300))
    assert report.exit_code == 25
    assert "What grew: gpu:0, by 300 MiB (1000 MiB to 1.27 GiB)." in lines_of(report, Topic.PAST)


@pytest.mark.parametrize(
    ("before", "after", "share", "regressed"),
    [
        (700, 800, 0.1, False),
        (700, 801, 0.1, True),
        (100, 164, 0.1, False),
        (100, 165, 0.1, True),
        (700, 1200, 0.5, False),
    ],
)
def test_a_peak_may_rise_by_the_share_and_always_by_64_mib(before, after, share, regressed):
    assert against(job(floor=before), job(floor=after), max_regression=share).comparison.regressed == regressed


def test_what_differs_is_listed_and_what_is_alike_or_unknown_is_not():
    before = job(batch_size=32, parameters=1000, packages={"numpy": "1.26", "six": "1.0", "gone": "1"})
    after = job(batch_size=64, parameters=1000, dtype="float32", packages={"numpy": "2.0", "six": "1.0", "new": "3"})
    differences = [(one.name, one.baseline, one.value) for one in against(before, after).comparison.differences]
    assert differences == [
        ("batch size", "32", "64"),
        ("numpy", "1.26", "2.0"),
        ("gone", "1", None),
        ("new", None, "3"),
    ]


def test_a_baseline_that_does_not_know_its_model_or_packages_is_compared_without_them():
    comparison = against(job()[:-1], job(packages={"numpy": "2.0"})).comparison
    assert comparison.differences == [] and not comparison.regressed


@given(st.lists(st.integers(1, 5000), min_size=1, max_size=10))
def test_the_lines_add_up_to_the_peak(sizes):
    lines = footprint_of(run_of(by_lines(*sizes))).lines
    assert sorted(line.bytes for line in lines) == sorted(size * MIB for size in sizes)


@pytest.mark.parametrize(
    ("records", "options", "code"),
    [
        (job(), {"peak_budget": 800 * MIB}, 0),
        (job(), {"peak_budget": 799 * MIB}, 25),
        (job(), {"peak_budget": 799 * MIB, "ending": "crashed", "status": 3}, 3),
        (job()[5:], {"peak_budget": 799 * MIB, "require_verdict": True}, 25),
        ([*growing(), Peak(size=GIB)], {"peak_budget": 799 * MIB}, 23),
        ([*growing(), Peak(size=GIB)], {"peak_budget": 799 * MIB, "on_leak": "warn"}, 25),
    ],
)
def test_only_a_finished_run_exits_25_and_a_leak_wins(records, options, code):
    assert report_of(records, **options).exit_code == code


@pytest.mark.parametrize(("records", "why"), [([Compared(baseline=None)], "no earlier run"), ([], "could not be read")])
def test_without_a_baseline_the_run_passes_and_says_why(records, why):
    report = report_of([*job(), *records], baseline="last")
    assert (report.exit_code, report.comparison) == (0, None) and why in lines_of(report, Topic.PAST, Topic.ENDING)[0]


@pytest.mark.parametrize("text", ["15%", " 15 % ", "0.15", ".15", "15.0%"])
def test_a_share_has_several_spellings(text):
    assert parse_settings(max_regression=text).max_regression == 0.15


@pytest.mark.parametrize(("text", "why"), [("15", "15% or 1500%"), ("-5%", "not a share"), ("nan", "not a share")])
def test_a_share_that_is_ambiguous_or_wrong_is_refused(text, why):
    with pytest.raises(UsageError, match=why):
        parse_settings(max_regression=text)


def test_a_creep_that_no_single_night_shows_is_a_warning():
    noise = random.Random(0)
    nights = [past(round(600 + 4 * night + noise.gauss(0, 10))) for night in range(50)]
    report = report_of([*job(), History(runs=nights)])
    assert (report.exit_code, report.trend.runs, report.trend.rising) == (0, 30, True)
    assert (
        3 * MIB < report.trend.bytes_per_run < 5 * MIB
        and "creeping up" in lines_of(report, Topic.PAST, Topic.ENDING)[0]
    )


def test_noise_one_odd_night_and_a_tiny_drift_are_no_creep():
    noise = random.Random(0)
    noisy = [trend_of([past(round(noise.gauss(1000, 50))) for _ in range(30)]).rising for _ in range(300)]
    assert sum(noisy) <= 6
    assert not trend_of([*map(past, [1000] * 9), past(3000)]).rising
    assert not trend_of([past(1000 + night) for night in range(30)]).rising
    assert trend_of([past(1000 * night) for night in range(1, 6)]) is None


SHORT = {"ending": "out_of_memory", "exit_code": 137, "limit_bytes": 2 * GIB}
DIED = PastRun(started=0, ending="died", limit_bytes=3 * GIB)


@pytest.mark.parametrize(
    ("runs", "mib"),
    [
        pytest.param([], None, id="no history"),
        pytest.param([past(1000), past(1400), past(1000)], 1920, id="the highest recent peak"),
        pytest.param([past(4000), *[past(1000)] * 10], 1440, id="an old peak is forgotten"),
        pytest.param([past(1000), past(3000, exit_code=25)], 3840, id="a regression counts"),
        pytest.param([past(3000, exit_code=25), past(1000)], 1440, id="until it is fixed"),
        pytest.param([past(3000, verdict="leak"), past(1000)], 1440, id="and so does a leak"),
        pytest.param([past(100, ending="crashed", exit_code=1), past(50, trained=False)], None, id="too little ran"),
        pytest.param([past(1000), DIED], 6144, id="a death doubles the limit"),
        pytest.param([DIED, past(1000)], 1440, id="until a run shows the need"),
        pytest.param([past(1000), past(3800, **SHORT)], 4800, id="a shortage gives a guess"),
        pytest.param([past(3800, **SHORT), past(1000)], 2464, id="and stays a lower bound"),
    ],
)
def test_the_recommendation_follows_the_recent_runs(runs, mib):
    assert recommended_memory(runs) == (mib and mib * MIB)


@given(st.integers(1, 8000), st.integers(400, 8000), st.booleans())
def test_after_a_shortage_the_recommendation_lies_above_the_limit(peak, limit, leaks):
    records = [*(growing(epochs_left=0) if leaks else []), Peak(size=peak * MIB), History(runs=[past(100)])]
    records.append(Stop(process="", reason="memory", unwinds=False))
    assert report_of(records, "out_of_memory", memory_limit=limit * MIB).recommended_memory_bytes > limit * MIB


@pytest.mark.parametrize(("fields", "epochs_to_come"), [({"epochs_left": 80}, 80), ({"epochs_left": 0}, 0)])
def test_a_leak_is_sized_for_the_planned_epochs_as_a_stopgap(fields, epochs_to_come):
    report = report_of([*growing(50, **fields), Peak(size=GIB)], "stopped")
    assert report.recommended_memory_bytes == limit_for(GIB + 50 * MIB * epochs_to_come)
    assert "stopgap" in lines_of(report, Topic.PAST, Topic.ENDING)[-1]


def test_a_resumed_leak_is_sized_for_the_epochs_before_it_too():
    records = growing(50, epochs_left=0)
    for sample in records:
        sample.number = sample.epochs + 30
    assert report_of([*records, Peak(size=GIB)], "stopped").recommended_memory_bytes == limit_for(GIB + 30 * 50 * MIB)


def test_a_leak_that_finished_early_is_sized_by_what_it_took():
    report = report_of([*growing(50, epochs_left=100_000), Peak(size=GIB)])
    assert (
        report.recommended_memory_bytes == limit_for(GIB)
        and "planned" not in lines_of(report, Topic.PAST, Topic.ENDING)[-1]
    )
