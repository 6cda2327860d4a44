"""When to take a sample between two steps."""

import time

from fitguard.verdict.evidence import MIN_EPOCHS

# Samples grow apart with the length of the run, so that their number grows only with its logarithm.
_SHARE_BETWEEN_SAMPLES = 1 / 20
_SECONDS_BETWEEN_SAMPLES = 5.0


class Pacing:
    def __init__(self) -> None:
        self._origin = self._sampled_step = 0
        self._started = self._sampled_at = time.monotonic()

    def end_epoch(self, epochs: int, steps: int) -> None:
        """Once epochs can carry the verdict, steps are sampled only in an epoch that outlasts all before it."""
        if epochs >= MIN_EPOCHS:
            self._origin, self._sampled_step = steps, 2 * steps
            self._started = time.monotonic()

    def is_due(self, steps: int, least_steps: int) -> bool:
        since = steps - self._sampled_step
        if since <= 0:
            return False
        now = time.monotonic()
        by_steps = since >= max(least_steps, (steps - self._origin) * _SHARE_BETWEEN_SAMPLES)
        if by_steps or now - self._sampled_at >= max(
            _SECONDS_BETWEEN_SAMPLES, (now - self._started) * _SHARE_BETWEEN_SAMPLES
        ):
            self._sampled_step, self._sampled_at = steps, now
            return True
        return False
