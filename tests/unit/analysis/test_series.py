"""How the samples of one process are kept."""

from operator import attrgetter

import pytest

from fitguard.analysis.series import Series, Track
from fitguard.journal.records import Phase, Sample


def sample(epochs=0, **fields):
    return Sample(process="a", time=0, epochs=epochs, **fields)


def series_of(samples):
    series = Series("a")
    for added in samples:
        series.add(added)
    return series


def kept_epochs(samples):
    track = Track(attrgetter("epochs"))
    for added in samples:
        track.add(added)
    return [kept.epochs for kept in track.samples()]


def test_a_track_keeps_128_samples_whole():
    assert kept_epochs([]) == []
    assert kept_epochs(sample(epoch) for epoch in range(128)) == list(range(128))


@pytest.mark.parametrize("figure", ["heap", "anonymous"])
def test_past_that_the_lower_of_two_neighbours_stays(figure):
    samples = [sample(epoch, **{figure: 1000 - epoch}) for epoch in range(129)]
    assert kept_epochs(samples) == [*range(1, 128, 2), 128]


def test_of_equal_neighbours_the_first_stays_and_the_latest_sample_is_always_there():
    assert kept_epochs(sample(epoch, heap=5) for epoch in range(260)) == [*range(0, 260, 4), 259]


def test_a_sample_that_does_not_move_on_is_left_out():
    series = series_of([sample(2, heap=9), sample(2, heap=5), sample(1, heap=5)])
    assert series.by_epoch.samples() == [sample(2, heap=9)]


def test_a_new_series_is_empty():
    series = Series("a")
    assert (series.process, series.last, series.tree_least) == ("a", None, None)
    assert [series.epochs, series.epochs_sampled, series.last_epoch_steps, series.tree_sum] == [0] * 4


def test_the_tree_has_its_least_and_its_sum():
    series = series_of(sample(anonymous=size) for size in (7, 3, None, 5))
    assert (series.tree_least, series.tree_sum, series.tree_count) == (3, 15, 3)


def test_steps_are_counted_from_the_end_of_one_epoch_to_the_next():
    series = series_of([sample(1, steps=10)])
    assert series.last_epoch_steps == 10
    series.add(sample(1, steps=15, ends_epoch=False))
    series.add(sample(2, steps=25))
    assert (series.epochs, series.epochs_sampled, series.last_epoch_steps) == (2, 2, 15)


def test_only_settled_samples_that_were_not_traced_are_tracked_and_each_on_its_own_axis():
    at_epoch = sample(1, steps=10)
    at_step = sample(1, steps=15, ends_epoch=False)
    series = series_of([at_epoch, at_step, sample(2, steps=20, settled=False), sample(3, steps=30, traced=True)])
    assert (series.by_epoch.samples(), series.by_step.samples()) == ([at_epoch], [at_step])


@pytest.mark.parametrize(
    ("epochs", "steps", "axis"), [(5, 9, "epoch"), (4, 9, "step"), (2, 2, "epoch"), (2, 3, "step")]
)
def test_the_axis_is_epochs_once_there_are_five_or_as_many_as_steps(epochs, steps, axis):
    within = [sample(steps=step, ends_epoch=False) for step in range(steps)]
    series = series_of([*within, *(sample(epoch) for epoch in range(epochs))])
    assert series.axis() == (axis, series.by_epoch if axis == "epoch" else series.by_step)


def test_an_axis_can_be_asked_for_and_may_count_seconds():
    series = series_of([sample(steps=1, ends_epoch=False, phase=Phase(unit="second"))])
    assert (series.axis(), series.axis("epoch")) == (("second", series.by_step), ("epoch", series.by_epoch))
