"""Calls a function in rounds, each of which counts as an epoch."""

from collections.abc import Callable, Iterator

from fitguard.journal.records import Sample
from fitguard.recorder.ticker import Driver, Ticker


def run_rounds(
    function: Callable[[], object], ticker: Ticker, tidy: Callable[[], object], *, iterations: int, epochs: int
) -> Iterator[Sample | None]:
    """Yields None after each call, and the sample after each round. The function may train, but gives no ticks."""
    with ticker.driven_by(Driver.ROUNDS):
        try:
            for _ in range(epochs):
                ticker.begin_epoch()
                for _ in range(iterations):
                    function()
                    yield None
                tidy()
                ticker.end_epoch({})
                yield ticker.last
        finally:
            ticker.stop_tracing()
