"""When to take a sample between two steps."""

import time

# Samples grow apart with the length of the run, so that their number grows only with its logarithm.
_SHARE_BETWEEN_SAMPLES = 1 / 20
# Where steps are so quick that samples would be felt, they grow apart faster.
_SHARE_BETWEEN_QUICK_SAMPLES = 1 / 8
_EPOCHS_FOR_A_VERDICT = 5
_QUICK_SECONDS = 0.2
_SECONDS_BETWEEN_SAMPLES = 5.0


class Pacing:
    def __init__(self) -> None:
        self._origin = 0
        self._sampled_step = 0
        self._started = time.monotonic()
        self._sampled_at = self._started

    def end_epoch(self, epochs: int, steps: int) -> None:
        """Once epochs can carry the verdict, steps are sampled only in an epoch that outlasts all before it."""
        if epochs >= _EPOCHS_FOR_A_VERDICT:
            self._origin = steps
            self._sampled_step = 2 * steps
            self._started = time.monotonic()

    def is_due(self, steps: int, least_steps: int) -> bool:
        since = steps - self._sampled_step
        if since <= 0:
            return False
        now = time.monotonic()
        waited = now - self._sampled_at
        share = _SHARE_BETWEEN_QUICK_SAMPLES if waited < _QUICK_SECONDS else _SHARE_BETWEEN_SAMPLES
        by_steps = since >= least_steps and since >= (steps - self._origin) * share
        if by_steps or (
            waited >= _SECONDS_BETWEEN_SAMPLES and waited >= (now - self._started) * _SHARE_BETWEEN_SAMPLES
        ):
            self._sampled_step = steps
            self._sampled_at = now
            return True
        return False
