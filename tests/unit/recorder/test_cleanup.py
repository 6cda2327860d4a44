import gc
import weakref

import pytest

from fitguard.budget import Budget
from fitguard.sizes import MIB
from recorders import new_recorder


class Cycle:
    def __init__(self, size):
        self.me, self.data = self, b"x" * size


def test_old_garbage_is_collected_once_memory_has_grown():
    cleaner = new_recorder().cleaner
    cleaner.clean()
    cycle = Cycle(20 * MIB)
    gc.collect()
    alive = weakref.ref(cycle)
    del cycle
    assert cleaner.clean().freed > 19 * MIB
    assert alive() is None


def test_a_budget_holds_its_share_of_the_time():
    now = spent = 0.0
    budget = Budget(0.01, reserve=0.05, clock=lambda: now)
    while now < 1000:
        now += 0.1
        if budget.available():
            budget.spend(0.4)
            spent += 0.4
    assert 9 < spent < 10.5


@pytest.mark.parametrize("after_a_fall", [False, True])
def test_garbage_on_top_of_a_leak_is_never_passed_off_as_settled(after_a_fall):
    cleaner, kept = new_recorder().cleaner, [b"x" * 50 * MIB + bytes(1)]
    for _ in range(6):
        kept.append(b"x" * MIB + bytes(1))
        gc.collect()
        cleaner.clean()
    if after_a_fall:
        kept.clear()
    cycle = Cycle(20 * MIB)
    gc.collect()
    alive = weakref.ref(cycle)
    del cycle
    assert not cleaner.clean().settled or alive() is None


def test_a_little_garbage_after_a_fall_does_not_keep_later_growth_from_counting():
    cleaner, kept = new_recorder().cleaner, []
    cleaner.budget = Budget(0, reserve=600)
    for _ in range(12):
        kept.append(b"x" * 10 * MIB + bytes(1))
        cleaner.clean()
    kept.clear()
    cycle = Cycle(MIB)
    gc.collect()
    del cycle
    assert cleaner.clean().freed > MIB / 2
    cleaner.budget.spend(600)
    for _ in range(20):
        kept.append(b"x" * MIB + bytes(1))
        assert cleaner.clean().settled
