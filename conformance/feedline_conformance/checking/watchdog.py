"""Turns a pipeline that makes no progress into an exception."""

import faulthandler
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_GRACE = 10.0


class Stalled(BaseException):
    """Not an `Exception`, which a retry loop in the pipeline would swallow."""


@contextmanager
def watchdog(deadline: float, stderr: int) -> Iterator[Callable[[], None]]:
    """Raise `Stalled` in the block unless it calls the given function every `deadline` seconds.

    Native code may never let Python raise. Then all stacks go to `stderr`, and the process ends.
    """
    started, armed = time.monotonic(), float("-inf")

    def stall(*_: object) -> None:
        raise Stalled

    def progress() -> None:
        nonlocal armed
        signal.setitimer(signal.ITIMER_REAL, deadline, deadline)
        if time.monotonic() - armed > _GRACE / 2:  # arming starts a thread
            armed = time.monotonic()
            faulthandler.dump_traceback_later(2 * deadline + _GRACE, file=stderr, exit=True)

    handler = signal.signal(signal.SIGALRM, stall)
    outer, interval = signal.getitimer(signal.ITIMER_REAL)  # pytest-timeout's, for one
    try:
        progress()
        yield progress
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        faulthandler.cancel_dump_traceback_later()
        signal.signal(signal.SIGALRM, handler)
        if outer:
            left = max(outer - (time.monotonic() - started), 0.001)
            signal.setitimer(signal.ITIMER_REAL, left, interval)
