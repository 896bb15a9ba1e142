"""Who waits for threads that were told to stop, and for how long.

A call of a user's function cannot be cut short. What it uses is released only after it, and the
next pipeline must not call the function beside it; but Ctrl-C and `break` must not wait for it.
"""

from __future__ import annotations

import atexit
import ctypes
import logging
import signal
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from typing import Protocol

MOMENT_SECONDS = 0.1
JOIN_SECONDS = 5.0
_READER_SECONDS = 1.0
_CLOSER = "feedline-closer"
logger = logging.getLogger("feedline")


class _Owner(Protocol):
    def stop(self) -> list[threading.Thread]: ...

    def close(self) -> None: ...


at_exit: weakref.WeakSet[_Owner] = weakref.WeakSet()
_exiting = False
_dropping = ContextVar("dropping", default=False)


def in_a_hurry() -> bool:
    """Whether this thread is leaving a loop early, or the process is dying of Ctrl-C."""
    if _dropping.get() or isinstance(sys.exception(), KeyboardInterrupt | GeneratorExit):
        return True
    fatal = getattr(sys, "last_value", None)
    return isinstance(fatal, KeyboardInterrupt) and not threading.main_thread().is_alive()


def _busy_after(threads: Iterable[threading.Thread], deadline: float) -> list[threading.Thread]:
    for thread in (threads := list(threads)):
        thread.join(max(0.0, deadline - time.monotonic()))
    return [thread for thread in threads if thread.is_alive()]


def finish(threads: Sequence[threading.Thread], release: Callable[[], None]) -> None:
    """Call `release` once the threads have ended, or have been given up on.

    In a hurry, a wait of more than a moment is left to the background.
    """
    began = time.monotonic()

    def wait() -> None:
        _busy_after(
            (each for each in threads if each.name.endswith("worker")), began + JOIN_SECONDS
        )
        # Any other thread may be inside a user's generator, waiting for a row that never comes.
        if busy := _busy_after(threads, began + _READER_SECONDS):
            names = ", ".join(thread.name for thread in busy)
            logger.warning("%s will end only when a running call returns", names)

    def wait_and_release() -> None:
        wait()
        release()

    # The garbage collector may close threads from one of them, which holds up the others.
    if _exiting or threading.current_thread() in threads:
        return release()
    busy = True
    try:
        if in_a_hurry():
            busy = bool(_busy_after(threads, began + MOMENT_SECONDS))
        else:
            wait()
            busy = False
    finally:
        if busy:
            threading.Thread(target=wait_and_release, name=_CLOSER, daemon=True).start()
        else:
            release()


def wait_for_closers() -> None:
    """Wait for what was closed in a hurry, unless this thread may be part of it."""
    if not threading.current_thread().name.startswith("feedline"):
        closers = [each for each in threading.enumerate() if each.name == _CLOSER]
        _busy_after(filter(threading.Thread.is_alive, closers), time.monotonic() + JOIN_SECONDS)


def when_dropped(owner: object, close: Callable[[], None]) -> Callable[[], object]:
    """Close in a hurry when `owner` is collected. Returns a function that withdraws this."""

    def dropped() -> None:
        before = _dropping.set(True)
        try:
            close()
        except KeyboardInterrupt:
            # Python discards what a finalizer raises, so the signal is sent again after it.
            again = threading.get_ident(), signal.SIGINT
            threading.Timer(MOMENT_SECONDS / 10, signal.pthread_kill, again).start()
        finally:
            _dropping.reset(before)

    finalizer = weakref.finalize(owner, dropped)
    finalizer.atexit = False
    return finalizer.detach


@atexit.register
def _end_all() -> None:
    """A daemon thread that returns into a dying interpreter from C++ code aborts the process."""
    global _exiting
    _exiting, owners = True, list(at_exit)
    stopped = {thread for owner in owners for thread in owner.stop()}
    deadline = time.monotonic() + (4 * MOMENT_SECONDS if in_a_hurry() else JOIN_SECONDS)
    busy = _busy_after(stopped, time.monotonic() + MOMENT_SECONDS)
    report = sys.unraisablehook
    # The exception may land in a finalizer or a callback, where Python would print it.
    sys.unraisablehook = lambda lost: None if lost.exc_type is SystemExit else report(lost)
    for thread in busy:
        # Safe only now: no later pipeline can meet an import or a compile that it left half done.
        thread_id = ctypes.c_ulong(thread.ident or 0)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(thread_id, ctypes.py_object(SystemExit))
    computing = True
    while busy and computing and time.monotonic() < deadline:
        cpu = time.process_time()
        busy = _busy_after(busy, time.monotonic() + MOMENT_SECONDS)
        computing = time.process_time() - cpu > MOMENT_SECONDS / 50
    for owner in owners:
        owner.close()
