"""Reuses large buffers, because filling fresh pages costs several times as much."""

from __future__ import annotations

import math
import time
import weakref
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

SMALLEST_POOLED_BYTES = 128 << 10
MOST_IDLE_BYTES = 512 << 20
_ALIGNMENT = 64
# Long enough for the buffers of full tasks to outlast the small tasks that begin an epoch.
_KEPT_SECONDS = 1.0


class BufferPool:
    """Idle buffers. It takes no lock: the garbage collector returns buffers from any thread."""

    def __init__(self) -> None:
        self._idle: dict[int, tuple[NDArray[np.uint8], float]] = {}

    def take(self, capacity: int) -> NDArray[np.uint8]:
        idle = self._idle.copy()
        # Newest first: that buffer is the likeliest to be in a CPU cache still.
        for key, (buffer, _) in reversed(idle.items()):
            if capacity <= buffer.size <= 2 * capacity and self._idle.pop(key, None) is not None:
                return buffer
        # Each miss lets sizes that are no longer asked for drain away.
        for key, (_, since) in idle.items():
            if time.monotonic() - since > _KEPT_SECONDS:
                self._idle.pop(key, None)
        raw = np.empty(capacity + _ALIGNMENT, np.uint8)
        return raw[-raw.ctypes.data % _ALIGNMENT :][:capacity]

    def put(self, buffer: NDArray[np.uint8]) -> None:
        held = sum([each.size for each, _ in self._idle.copy().values()])
        if held + buffer.size <= MOST_IDLE_BYTES:
            self._idle[id(buffer)] = buffer, time.monotonic()


_shared: weakref.ref[BufferPool] = weakref.ref(BufferPool())


def retain() -> BufferPool:
    """The process's pool. It lives, with its idle buffers, only while someone holds it."""
    global _shared
    pool = _shared() or BufferPool()
    _shared = weakref.ref(pool)
    return pool


def _give_back(buffer: NDArray[np.uint8]) -> None:
    if pool := _shared():
        pool.put(buffer)


def empty(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Like `np.empty`. The memory is reused only after the last view of it is collected."""
    nbytes = math.prod(shape) * np.dtype(dtype).itemsize
    pool = _shared()
    if nbytes < SMALLEST_POOLED_BYTES or pool is None:
        return np.empty(shape, dtype)
    step = 1 << (nbytes.bit_length() - 3)
    buffer = pool.take(-(-nbytes // step) * step)
    # NumPy makes every view's base the first array above a non-array, so views keep `lease` alive.
    lease = np.frombuffer(buffer.data[:nbytes], dtype)
    weakref.finalize(lease, _give_back, buffer).atexit = False
    return lease.reshape(shape)
