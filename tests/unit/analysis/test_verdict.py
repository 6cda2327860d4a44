import pytest

from fitguard.journal.records import Fault, Sample, Stop, Workload
from fitguard.sizes import KIB, MIB
from traces import BASE, judge, report_of, samples

STEADY = [2 * epoch for epoch in range(20)]


@pytest.mark.parametrize(
    ("mib", "rate"),
    [
        (STEADY, 2),
        ([20 * epoch for epoch in range(5)], 20),
        ([2 * max(0, epoch - 22) for epoch in range(30)], 2),
        ([10 * (epoch // 5) for epoch in range(20)], 2),
        ([9 * (epoch // 3) + 0.07 * epoch for epoch in range(30)], 3),
        ([2 * epoch + 300 * (epoch > 12) for epoch in range(20)], 2),
        ([2 * epoch + 300 * (epoch == 12) for epoch in range(20)], 2),
        ([500] * 10 + STEADY, 2),
        ([0.3 * epoch for epoch in range(10_000)], 0.3),
    ],
    ids=["steady", "short", "late", "stairs", "stairs-on-drift", "with-step", "with-spike", "after-drop", "long"],
)
def test_sustained_growth_is_a_leak_with_its_rate(mib, rate):
    result = judge(samples(mib))
    assert result.verdict == "leak"
    assert result.findings[0].bytes_per_epoch == pytest.approx(rate * MIB, rel=0.1)


@pytest.mark.parametrize(
    "mib",
    [
        [0] * 20,
        [0] + [500] * 19,
        [5 * min(epoch, 11) for epoch in range(20)],
        [100 * (epoch > 6) + 80 * (epoch > 15) + 0.01 * epoch for epoch in range(20)],
        [100 * (epoch > 4) + 30 * (epoch > 10) + 60 * (epoch > 17) for epoch in range(20)],
        [20 * (epoch > 4) + 90 * (epoch > 10) + 20 * (epoch > 16) for epoch in range(20)],
        [13 * (epoch % 10) for epoch in range(19)],
        [13 * (epoch % 7) + 0.05 * epoch for epoch in range(34)],
    ],
    ids=[
        "flat",
        "warm-up",
        "levels-off",
        "two-steps",
        "three-phases",
        "unlike-phases",
        "sawtooth",
        "sawtooth-on-drift",
    ],
)
def test_healthy_shapes_are_clean(mib):
    assert judge(samples(mib)).verdict == "clean"


@pytest.mark.parametrize("settings", [{"tolerance": 3 * MIB}, {"allow_growth": 100 * MIB}])
def test_growth_within_either_threshold_is_minor(settings):
    result = judge(samples(STEADY), **settings)
    assert (result.verdict, [finding.severity for finding in result.findings]) == ("clean", ["minor"])


@pytest.mark.parametrize(
    ("weights", "in_pool", "on_heap"),
    [(None, 0, 3), (0, 4, 0), (300, 4, 0), (0, 0, 3), (300, 0, 3), (300, 2, 1)],
    ids=["no pool", "in the pool", "in a full pool", "beside the pool", "beside a full pool", "in both"],
)
@pytest.mark.parametrize(("leak", "verdict"), [(0, "clean"), (2, "leak")])
def test_a_prefetch_buffer_that_fills_is_no_leak_and_hides_none(weights, in_pool, on_heap, leak, verdict):
    batches = [1, 1, 2, 3, 4, 6, 7, 8, 10, 11, 13, 14]
    records = samples([leak * epoch + on_heap * count for epoch, count in enumerate(batches)])
    for each, count in zip(records, batches, strict=True):
        each.tensors = None if weights is None else MIB * (weights + in_pool * count)
        each.prefetched = 3 * MIB * count if each.epochs >= 4 else None
    result = judge(records)
    assert result.verdict == verdict
    assert [round(each.bytes_per_epoch / MIB) for each in result.findings] == [leak] * bool(leak)


def test_a_tolerance_of_zero_is_honoured():
    slow = samples([0.01 * epoch for epoch in range(20)])
    assert judge(slow).findings == []
    assert judge(slow, tolerance=0, allow_growth=10 * KIB).verdict == "leak"


def test_open_files_that_pile_up_are_minor():
    records = [Sample(process="1", time=0, epochs=epoch, heap=BASE, files=5 + epoch) for epoch in range(1, 21)]
    [finding] = judge(records).findings
    assert (finding.severity, finding.resource, finding.bytes_per_epoch) == ("minor", "files", None)


def test_too_little_data_is_inconclusive_and_says_what_would_settle_it():
    assert "Train for longer" in judge(samples([0] * 4)).reason
    assert "too short to judge" in judge([]).reason
    assert "No training was seen" in judge([Workload(facts={"expects_model": True})]).reason


def test_missing_samples_are_never_clean_but_do_not_excuse_a_leak():
    fault = Fault(process="1", message="broken", lost_sample=True)
    flat = samples([0] * 20)
    assert judge([*flat, fault]).verdict == "inconclusive"
    assert judge(flat[:5] + flat[9:]).verdict == "inconclusive"
    assert judge([*samples(STEADY), fault]).verdict == "leak"


@pytest.mark.parametrize(
    ("mib", "ending", "status", "settings", "code"),
    [
        ([0] * 20, "finished", 0, {"require_verdict": True}, 0),
        (STEADY, "finished", 0, {}, 23),
        (STEADY, "finished", 0, {"on_leak": "stop"}, 23),
        (STEADY, "finished", 0, {"on_leak": "warn"}, 0),
        (STEADY, "out_of_memory", 137, {"on_leak": "warn"}, 23),
        (STEADY, "crashed", 7, {}, 7),
        (STEADY, "interrupted", 143, {}, 143),
        (STEADY, "interrupted", 0, {}, 23),
        (STEADY, "interrupted", 0, {"on_leak": "warn"}, 143),
        ([0] * 20, "interrupted", 0, {}, 143),
        (STEADY, "finished", 0, {"on_leak": "restart"}, 0),
        ([0] * 20, "out_of_memory", 137, {}, 137),
        ([], "finished", 0, {}, 0),
        ([], "finished", 0, {"require_verdict": True}, 24),
        ([], "crashed", 1, {"require_verdict": True}, 1),
    ],
)
def test_exit_codes(mib, ending, status, settings, code):
    assert report_of(samples(mib), ending, status, **settings).exit_code == code


def with_buffer(records, rate, cap, found_at=3):
    for sample in records[found_at - 1 :]:
        sample.buffers = {"recent (deque)": (round(rate * MIB * sample.epochs), cap)}
    return records


def test_a_buffer_that_is_filling_is_bounded():
    result = judge(with_buffer(samples(STEADY), 2, 100 * MIB))
    assert (result.verdict, [finding.severity for finding in result.findings]) == ("clean", ["bounded"])


def test_a_cap_excuses_only_its_own_buffer():
    result = judge(with_buffer(samples([5 * epoch for epoch in range(20)]), 4, 400 * MIB))
    assert [finding.severity for finding in result.findings] == ["leak", "bounded"]
    assert result.findings[0].bytes_per_epoch == pytest.approx(MIB, rel=0.1)


@pytest.mark.parametrize("cap", [None, 100_000 * MIB])
def test_a_cap_that_is_unknown_or_does_not_fit_excuses_nothing(cap):
    assert judge(with_buffer(samples(STEADY), 2, cap)).verdict == "leak"


def test_pages_touched_for_the_first_time_are_no_leak_but_new_mappings_are():
    touched = samples(STEADY, field="anonymous", heap_reserved=BASE, private_mapped=2 * BASE)
    assert judge(touched).verdict == "clean"
    for sample in touched:
        sample.private_mapped = sample.anonymous + BASE
    assert judge(touched).findings[0].signal == "mappings"


def test_arenas_that_shrink_but_stay_mapped_are_no_new_mappings():
    records = samples([30 * epoch for epoch in range(20)], field="anonymous", heap_reserved=BASE)
    for sample in records:
        sample.heap_mapped, sample.private_mapped = sample.anonymous, sample.anonymous + BASE
    assert judge(records).findings == []


def test_children_that_follow_each_other_do_not_add_up():
    assert judge([each for child in range(6) for each in samples([50 * child] * 6, str(child))]).verdict == "clean"


def test_the_forecast_names_the_epoch_at_the_limit():
    [leak] = judge(samples(STEADY, anonymous=BASE), memory_limit=BASE + 100 * MIB).findings
    assert leak.limit_reached_at == 20 + 50


def test_without_epochs_growth_is_given_per_step():
    records = [
        Sample(process="1", time=0, epochs=0, steps=step, ends_epoch=False, heap=BASE + step * 10 * KIB)
        for step in range(0, 2000, 50)
    ]
    [leak] = judge(records, tolerance=100 * MIB).findings
    assert (leak.severity, leak.per, leak.rate, leak.bytes_per_epoch) == ("leak", "step", 10 * KIB, None)
    assert judge(records, allow_growth=100 * MIB).verdict == "clean"


def test_a_pool_whose_use_wanders_is_no_leak_and_does_not_blur_one():
    wandering = [276, 278, 284, 283, 281, 280, 287, 286, 285, 284, 289, 288, 290, 294, 292, 290]
    records = samples(wandering, field="tensors")
    assert judge(records).verdict == "clean"
    for sample in records:
        sample.heap += 3 * MIB * sample.epochs
    assert judge(records).findings[0].bytes_per_epoch == 3 * MIB


@pytest.mark.parametrize(
    ("mib", "settings", "verdict"),
    [
        ([0, 300, 600], {}, "leak"),
        ([0, 300, 305], {}, "inconclusive"),
        ([50 * epoch for epoch in range(20)], {"tolerance": 100 * MIB}, "leak"),
        ([0.1 * epoch for epoch in range(20)], {}, "clean"),
    ],
)
def test_growth_that_used_up_the_memory_is_a_leak(mib, settings, verdict):
    records = [*samples(mib), Stop(process="", reason="memory", unwinds=False)]
    assert judge(records, memory_limit=1200 * MIB, **settings).verdict == verdict


def test_a_pool_that_wanders_upwards_after_a_step_is_no_leak_but_kept_tensors_are():
    assert judge(samples([18] * 10 + [92.6, 100.1, 102.4, 102], field="tensors")).verdict == "clean"
    assert judge(samples([900 + each for each in STEADY], field="tensors")).verdict == "leak"
