"""Leak checks for a test suite."""

from collections import deque
from collections.abc import Callable

from fitguard.analysis.assess import SAMPLES_MISSING, assess
from fitguard.analysis.evidence import MIN_EPOCHS
from fitguard.frameworks.current import current_session
from fitguard.monitor.rounds import run_rounds
from fitguard.monitor.training import TrainingMonitor
from fitguard.reports import sentences
from fitguard.schema.enums import Verdict
from fitguard.schema.errors import UsageError
from fitguard.schema.settings import parse_settings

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
    session = current_session()
    monitor = TrainingMonitor(session, settings, lambda record: None)
    deque(run_rounds(function, session, monitor, iterations=iterations, epochs=epochs, clear=clear), maxlen=0)
    result = assess(monitor.series, settings, monitor.scheduler.inspections)
    if session.reporter.has_lost_samples and result.verdict == Verdict.CLEAN:
        raise AssertionError(SAMPLES_MISSING)
    if result.verdict != Verdict.CLEAN:
        raise AssertionError("\n".join(sentences.assessment_lines(result)))
