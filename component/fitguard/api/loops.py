"""Marks the epochs of a custom loop."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from fitguard.boot.current import recorder

Item = TypeVar("Item")

_marking = recorder.reporter.guard("marking an epoch", loses_sample=True)


def epoch(**metrics: float) -> None:
    """Marks the end of an epoch in a custom loop, and logs `metrics` with it. Does nothing outside `fitguard run`."""
    with _marking:
        loop = recorder.loop()
        if loop:
            loop.mark_epoch(metrics)


def epochs(iterable: Iterable[Item]) -> Iterator[Item]:
    """Yields from `iterable`, and marks an epoch after each item: `for epoch in fitguard.epochs(range(10)):`."""
    for item in iterable:
        with _marking:
            loop = recorder.loop()
            if loop:
                loop.begin_marked_epoch()
        yield item
        epoch()
