"""Starts threads in the script's process that the script does not meet."""

import _thread
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# A fault goes to the thread that caused it, and blocking one would keep `faulthandler` from reporting it.
_FAULTS = {signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT}
_SENT_TO_THE_PROCESS = signal.valid_signals() - _FAULTS


def start_hidden_thread(work: Callable[..., object], *arguments: object) -> None:
    """Not through `threading`, so that a script which lists or joins its threads does not find this one."""
    with signals_blocked():
        _thread.start_new_thread(work, arguments)


@contextmanager
def signals_blocked() -> Iterator[None]:
    """A thread that starts in this block takes no signal. Else it would get those that the script has put off."""
    # Asked for apart, since the call that blocks can raise from a handler after it has changed the mask.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, _SENT_TO_THE_PROCESS)
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
