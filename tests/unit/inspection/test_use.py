"""Whether kept items are read again, as this machine's kernel tells it."""

import os

import numpy as np
import pandas as pd
import pytest

from fitguard.inspection.use import UseMeter
from fitguard.probes import page_marks
from recorders import new_recorder


class Record:
    def __init__(self):
        self.label = "small"
        self.image = np.ones(2**15)


KINDS = {
    "arrays": (lambda: np.ones(2**15), np.sum),
    "bytes": (lambda: os.urandom(2**18), lambda item: item.count(b"fit")),
    "own objects": (Record, lambda item: item.image.sum()),
    "tables": (lambda: pd.DataFrame({"a": np.ones(2**15)}), lambda item: item["a"].sum()),
}


@pytest.fixture
def meter():
    controls = page_marks.Controls()
    controls.renew()
    if not controls.agree_with(page_marks.touched_pages()):
        pytest.skip("this kernel does not tell which pages were read")
    return UseMeter(new_recorder().adapters)


def marked(meter, make=KINDS["arrays"][0]):
    kept = [make() for _ in range(20)]
    meter.mark("kept", kept)
    meter.check_new_marks()
    return kept


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("reads", [True, False])
def test_reading_the_items_is_use_and_passing_the_holder_around_is_not(meter, kind, reads):
    make, read = KINDS[kind]
    kept = marked(meter, make)
    for item in kept:
        (read if reads else id)(item)
    found = meter.result()["kept"]
    assert found.sampled and found.is_used == reads


@pytest.mark.parametrize("reads", [True, False])
def test_items_that_are_freed_before_the_end_count_and_their_pages_reuse_does_not(meter, reads):
    kept = marked(meter)
    if reads:
        np.sum(kept)
    kept.clear()
    kept += [np.ones(2**15) for _ in range(20)]
    found = meter.result()["kept"]
    assert found.sampled and found.is_used == reads


def test_writing_to_the_items_is_use(meter):
    for item in marked(meter):
        item[:] = 2
    assert meter.result()["kept"].is_used


def test_after_a_fork_nothing_counts_as_unread(meter):
    kept = marked(meter)
    meter.forks += 1
    assert meter.result()["kept"].sampled == 0 and kept


def test_a_kernel_that_calls_every_page_unread_is_not_believed(meter, monkeypatch):
    kept = marked(meter)
    untrue = dict.fromkeys(page_marks.touched_pages(), False)
    monkeypatch.setattr("fitguard.inspection.use.touched_pages", lambda: untrue)
    assert meter.result()["kept"].sampled == 0 and kept


def test_a_look_just_after_the_use_does_not_hide_it(meter):
    kept = marked(meter)
    np.sum(kept)
    kept += [np.ones(2**15) for _ in range(20)]
    meter.mark("kept", kept)
    meter.check_new_marks()
    assert meter.result()["kept"].is_used
