"""Finds the steps of a JAX loop: the calls of a compiled function of the user's that takes a gradient."""

import sys
from collections.abc import Callable
from typing import Any

from fitguard.frameworks.private_names import works
from fitguard.inspection.objects import loaded
from fitguard.recorder.loop import Loop
from fitguard.recorder.recorder import Recorder
from fitguard.source.user_code import is_user_module

# JAX queues up to 32 calls with their batches. Sampled at each step, that queue would look like a leak as it fills.
_STEPS_LEFT_TO_THE_CLOCK = 64


class StepHooks:
    """The script's functions are not wrapped, so they pickle, lower and compile as they would."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._watching = recorder.reporter.guard("watching a JAX loop", loses_sample=True)
        self._has_differentiated = False
        self._training: set[str] = set()
        self._uncounted: int | None = 0

    def linearize(self, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        self._has_differentiated = True
        return original(*args, **kwargs)

    def note_lowered(self, name: str) -> None:
        """A function is lowered right after its trace, so a gradient since the last lowering is its own."""
        if self._has_differentiated:
            self._training.add(name)
        self._has_differentiated = False
        if self._training and works("jax steps"):
            self._take_the_hook(loaded("jax._src.api", "_post_hook_state"))

    def _take_the_hook(self, hook: Any) -> None:
        """JAX has one. Its search for NaNs keeps it, and the clock ticks instead."""
        if hook.get_global() is None:
            hook.set_global(self._after_call)
        if hook.get_local() is None:  # Tracing `jnp.var` and the like leaves it so, which hides the global one.
            hook.set_local(self._after_call)

    def _after_call(self, function: Any, args: Any, kwargs: Any, output: Any) -> None:
        """Runs once a call has been dispatched, and does not wait for its result."""
        if getattr(function, "__name__", "") in self._training and is_user_module(sys.modules.get(function.__module__)):
            loop = self._recorder.loop()
            if loop:
                self._step(loop)

    def _step(self, loop: Loop) -> None:
        if self._uncounted is not None:
            if self._uncounted < _STEPS_LEFT_TO_THE_CLOCK and not loop.sees_epochs:
                self._uncounted += 1
                return
            loop.ticker.steps += self._uncounted
            self._uncounted = None
        if not loop.count_quiet_step():
            with self._watching:
                loop.step()
