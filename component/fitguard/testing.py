"""Leak checks for a test suite."""

import gc
from collections import deque
from collections.abc import Callable

from fitguard.analysis.evidence import MIN_EPOCHS
from fitguard.analysis.live import judge, run_in_process
from fitguard.boot.current import recorder
from fitguard.errors import UsageError
from fitguard.journal.enums import Verdict
from fitguard.recorder.rounds import run_rounds
from fitguard.reports import sentences
from fitguard.settings.options import parse_settings

__all__ = ["assert_no_leak"]


def assert_no_leak(
    function: Callable[[], object],
    *,
    iterations: int = 10,
    epochs: int = 10,
    clear: bool = True,
    tolerance: str | int | None = None,
    allow_growth: str | int | None = None,
) -> None:
    """Calls `function` as `fitguard stress` does, in this process. Raises AssertionError unless the verdict is clean.

    Args:
        function: Takes no arguments.
        iterations: Calls in each round.
        epochs: Rounds.
        clear: Whether to clear the Keras session after each round, which hides some leaks.
        tolerance: Sustained growth per round that still passes.
        allow_growth: Total sustained growth that still passes.
    """
    __tracebackhide__ = True
    if iterations < 1 or epochs < MIN_EPOCHS:
        raise UsageError(f"a verdict takes at least 1 iteration and {MIN_EPOCHS} epochs. Give more.")
    settings = parse_settings(tolerance=tolerance, allow_growth=allow_growth, strict=True)
    run = run_in_process(settings)
    ticker = recorder.new_ticker(settings)
    ticker.listeners.append(run.add)
    tidy = recorder.cleaner.clear if clear else gc.collect
    deque(run_rounds(function, ticker, tidy, iterations=iterations, epochs=epochs), maxlen=0)
    run.extend(recorder.reporter.faults)
    result = judge(run).assessment
    if result.verdict != Verdict.CLEAN:
        raise AssertionError("\n".join(sentences.assessment_lines(result)))
