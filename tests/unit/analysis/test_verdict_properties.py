import random

from hypothesis import given
from hypothesis import strategies as st

from fitguard.sizes import KIB, MIB
from traces import judge, samples

epochs = st.integers(5, 400)
sizes = st.floats(0.001, 1000)


@given(st.integers(10, 400), sizes, st.floats(0, 0.7))
def test_a_plateau_is_never_a_leak(count, slope, reached):
    assert judge(samples([slope * min(epoch, int(reached * count)) for epoch in range(count)])).verdict == "clean"


@given(st.integers(5, 12), st.integers(5, 16), sizes, st.floats(0, 1))
def test_nor_is_a_plateau_that_memray_ran_over(filling, hidden, slope, last_rise):
    records = samples([slope * min(epoch, filling - 1 + last_rise) for epoch in range(filling + hidden + 1)])
    for each in records[filling:-1]:
        each.traced = True
    assert judge(records).verdict == "clean"


@given(st.integers(5, 12), st.integers(1, 16), st.floats(2, 100))
def test_a_slope_that_memray_ran_over_is_a_leak(seen, hidden, slope):
    records = samples([slope * epoch for epoch in range(seen + hidden + 1)])
    for each in records[seen:-1]:
        each.traced = True
    assert judge(records).verdict == "leak"


@given(epochs, sizes, st.floats(0, 1), st.floats(0, 0.1))
def test_a_single_step_is_never_a_leak(count, height, when, drift):
    trace = [drift * epoch + height * (epoch >= when * count) for epoch in range(count)]
    assert judge(samples(trace)).verdict == "clean"


@given(st.integers(30, 400), st.floats(0.3, 100), st.floats(0, 0.5), st.integers())
def test_a_long_steady_slope_always_is(count, slope, roughness, seed):
    noise = random.Random(seed)
    result = judge(samples([slope * (epoch + noise.uniform(0, roughness)) for epoch in range(count)]))
    assert result.verdict == "leak"
    assert abs(result.findings[0].bytes_per_epoch / (slope * MIB) - 1) < 0.1


@given(st.lists(st.integers(-3, 8), min_size=5, max_size=150), st.integers(1, 10_000))
def test_adding_a_constant_changes_nothing(changes, constant):
    trace = [sum(changes[: end + 1]) for end in range(len(changes))]
    thresholds = {"tolerance": 256 * KIB, "allow_growth": 4 * MIB, "memory_limit": None}
    assert judge(samples(trace), **thresholds) == judge(samples([each + constant for each in trace]), **thresholds)
