"""The parts of the analysis whose mistakes a verdict on a whole run can hide."""

import math

import pytest

from fitguard.analysis import attribute, buffers, causes, measure
from fitguard.analysis.evidence import evidence_of
from fitguard.analysis.observed import Observed, observe
from fitguard.analysis.series import EpochCount
from fitguard.analysis.signals import signals_of
from fitguard.journal.observations import Site
from fitguard.journal.records import Sample
from fitguard.settings.acceptance import parse_acceptances
from fitguard.sizes import GIB, MIB
from traces import BASE, at, event, growing, holder, inspection, judge, run_of, samples, shares


def measured(records=None):
    [found] = measure.measure(evidence_of(run_of(records or growing()).series["1", 0])[0])
    return found


def seen(*holders, **fields):
    return observe(measured(), [inspection(*holders, **fields)])


def test_an_event_counts_from_its_second_time_and_for_its_bytes_each():
    find = causes._recurs("save", 10)
    assert find(seen(events=[event("save", 1)])) is None
    assert find(seen(events=[event("save", 2)])) == causes.Match(event("save")[0], [at(20)], 20)


def test_objects_that_pile_up_get_the_line_of_their_event():
    events = [event("fit", 1, detail="why")]
    observed = seen(counts={"rows": (1, 3)}, events=events)
    assert causes._piles_up("rows", "fit", 3)(observed) == causes.Match(event("fit", detail="why")[0], [at(20)], 6)
    assert causes._piles_up("rows")(observed) == causes.Match(None, [], math.inf)
    assert causes._piles_up("rows")(seen(counts={"rows": (1, 2)})) is None


def test_a_cause_can_be_told_by_its_signal_or_by_the_heaviest_contents():
    observed = seen(events=[event("new thread")])
    assert causes._signal("heap", "new thread")(observed).locations == [at(20)]
    assert causes._signal("files")(observed) is None
    mixed = holder(contents=["figures", "arrays"])
    assert [causes._contains(kind)(mixed, observed) for kind in ("figures", "arrays")] == [True, False]
    assert causes.holder_cause(holder(in_threads=True), observed)[1].locations == [at(20)]


def test_a_search_is_ordinary_only_if_it_clears_its_session():
    tidy = [event("new architecture", 4)]
    assert causes._new_architectures(seen(events=tidy)).most_bytes == 256 * MIB
    assert causes._new_architectures(seen(events=[*tidy, event("new model", 2)])) is None


@pytest.mark.parametrize(("held", "grown"), [(0, 16), (90, 32)])
def test_of_two_ways_to_tell_the_growth_between_inspections_the_nearest_to_the_holders_wins(held, grown):
    records = growing()
    for sample in records:
        sample.steps = 10 * sample.epochs
    observed = Observed(measured(records), first=0, last=16, steps=80)
    # By the steps 16 MiB, and by the rate 32.
    assert attribute._grown(observed, held * MIB) == grown * MIB


def test_a_holder_whose_memory_is_native_takes_the_rest_once_it_has_two_items():
    def found(items):
        return shares(judge([*growing(), inspection(holder(mib=0.001, items=items, contents=["figures"]))]))

    assert (found(1), found(2)) == ([("leak", "unknown", 2)], [("leak", "unclosed-figures", 2)])
    beside = inspection(holder(mib=1), holder("plots", mib=0.001, contents=["figures"]))
    assert sorted(shares(judge([*growing(), beside]))) == [("leak", "kept-arrays", 1), ("leak", "unclosed-figures", 1)]


def test_holders_come_largest_first_and_inspections_from_before_the_growth_are_left_out():
    assert [one.path for one in seen(holder("small", 1), holder("large", 3)).holders] == ["large", "small"]
    site = Site(location=at(3), size=1, stack=["numpy/core.py:1"])
    early = [inspection(epochs=(1, 2)), inspection(epochs=(1, 2), sites=[site]), inspection(epochs=(2, 3))]
    observed = observe(measured(), early)
    assert (observed.inspections, observed.allocated_in("numpy"), observed.allocated_in("keras")) == (2, True, False)


def test_a_buffer_that_was_found_late_gets_the_growth_before_as_far_as_it_holds_that_much():
    records = samples([0] * 5)
    records[3].buffers = {"cache": (5, 9)}
    points = list(enumerate([100, 106, 108, 110, 110]))
    assert buffers.held_by("cache", records, points) == list(enumerate([0, 1, 3, 5, 0]))
    assert buffers.held_by("other", records, points) == list(enumerate([0] * 5))


def test_a_filling_cache_is_named_with_its_size_and_can_be_accepted():
    records = growing()
    for sample in records:
        sample.buffers = {"cache": (2 * (sample.epochs - 1) * MIB, GIB)}
    [finding] = judge(records).findings
    assert (finding.holder, finding.rate, finding.reason) == ("cache", 2 * MIB, "The cache will take 1 GiB when full.")
    assert judge(records, accept=parse_acceptances("cache")).findings[0].severity == "accepted"
    assert judge(records, accept=parse_acceptances("other"), memory_limit=GIB).findings[0].fix.startswith("Lower")


def test_the_heap_and_the_pool_add_up():
    def line(position, sample):
        sample.tensors = sample.tensor_pool = 3 * position * MIB + position % 2 * 1000
        sample.heap += sample.tensors
        return sample

    records = [line(*pair) for pair in enumerate(growing(1))]
    found = measured(records)
    growth = found.growth
    assert (growth.rate, growth.total) == pytest.approx((4 * MIB, 72 * MIB), rel=0.001)
    assert 3.99 * MIB < growth.low < growth.rate < growth.high < 4.01 * MIB
    assert found.points[-1] == (20, records[-1].heap)


def test_a_device_is_a_pool_of_its_own_name_and_may_be_missing_from_a_sample():
    with_device, without = samples([0, 0])
    with_device.gpus = {"gpu:0": (7, 9)}
    signal = signals_of([with_device, without])[-1]
    assert (signal.name, signal.is_pool, signal.read(with_device), signal.read(without)) == ("gpu:0", True, 7, None)


def test_a_cap_on_a_device_is_set_against_the_devices_limit():
    records = samples([0] * 20, gpu_limits={"gpu:0": 150 * MIB})
    for sample in records:
        sample.gpus = {"gpu:0": (2 * sample.epochs * MIB,) * 2}
    result = judge([*records, inspection(holder(contents=["tensors"], cap_items=100))])
    assert (result.findings[0].severity, "150 MiB" in result.findings[0].reason) == ("leak", True)


def test_an_epoch_that_is_trained_again_is_not_counted_again():
    count = EpochCount()
    added = [count.add(Sample(process="1", time=0, epochs=1, number=number, heap=BASE)) for number in (1, 2, 2, 3)]
    assert (added, count.total) == ([True, True, False, True], 3)


def test_small_explained_growth_still_says_why_and_an_unknown_cause_says_what_was_ruled_out():
    small = judge([*growing(0.1), inspection(holder(mib=0.1, reading="all", read_at=at(48)))]).findings[0]
    assert "which line 48 reads." in small.reason
    assert judge(growing()).findings[0].cause == (
        "The cause is unknown: the growth ended, or the run did, before it could be inspected."
    )
    assert judge([*growing(), inspection()]).findings[0].cause == (
        "fitguard could not find what holds this memory. It saw no growing list or dict, and none of the known "
        "framework leaks."
    )
