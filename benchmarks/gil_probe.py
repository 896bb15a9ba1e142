"""Samples whether this process's CPU time is spent holding the GIL. Linux only.

The profiling timer interrupts whichever thread is using a CPU, and a compiled handler asks whether
that thread holds the GIL. A sampler that goes by the clock, such as py-spy, would also count the
time in which the holder waits for a CPU.
"""

import ctypes
import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numba

INTERVAL_SECONDS = 0.001
# One counter holds both sums: all samples in its low half, and those with the GIL in its high half.
_HIGH = 2**32


@contextmanager
def probe() -> Iterator[Callable[[], float]]:
    """Yields a function that returns the CPU seconds spent holding the GIL since its last call."""
    libc, counter = ctypes.CDLL(None), os.eventfd(0, os.EFD_NONBLOCK)
    holds_gil = ctypes.CFUNCTYPE(ctypes.c_int)(("PyGILState_Check", ctypes.pythonapi))
    add = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_uint64)(("eventfd_write", libc))

    @numba.cfunc("void(intc)")
    def sample(_: int) -> None:
        add(counter, 1 + _HIGH * holds_gil())

    libc.signal(signal.SIGPROF, ctypes.c_void_p(sample.address))
    mark = time.process_time()

    def seconds_held() -> float:
        nonlocal mark
        began, mark = mark, time.process_time()
        held, samples = divmod(os.eventfd_read(counter), _HIGH)
        return (mark - began) * held / samples

    signal.setitimer(signal.ITIMER_PROF, INTERVAL_SECONDS, INTERVAL_SECONDS)
    try:
        yield seconds_held
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, signal.SIG_IGN)
        os.close(counter)
