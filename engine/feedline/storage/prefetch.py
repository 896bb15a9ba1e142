"""Is told or guesses which objects a pass will ask for next, and has them on their way."""

from __future__ import annotations

import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np

from feedline.blocks.column import Index
from feedline.storage.ahead import AHEAD_BYTES

Requests = Sequence[Future[bytes]]
_AHEAD_ROWS = 512
# The reach grows by this many rows for each that is used, so that a short look costs little.
_GROWTH = 16
# A guess was wrong if it is unused after so many times the most rows ahead.
_PATIENCE = 4


class _Guess(NamedTuple):
    requests: Requests
    size: int
    rows_taken: int


class Prefetcher:
    """Continues each worker's positions where they rise in even steps, as in a rank's share.

    A wrong guess costs only the requests, and positions with no pattern cause no guess.
    """

    def __init__(
        self,
        count: int,
        start: Callable[[int], Requests],
        size: Callable[[int], int],
        workers: int,
    ) -> None:
        """`start` requests the objects of the row at a position, and `size` gives their bytes."""
        self._start, self._size = start, size
        scale = max(workers // 2, 1)
        self._most_bytes, self._most_rows = AHEAD_BYTES * scale, _AHEAD_ROWS * scale
        self._lock = threading.Lock()
        self._ahead: dict[int, _Guess] = {}
        self._unasked = np.ones(count, bool)
        # What was announced, and waits for room.
        self._expected: deque[int] = deque()
        # Where the latest runs of positions ended. A pass begins as if one had ended before it.
        self._ends = deque([-1], 2 * workers)
        self._step, self._reach, self._bytes, self._rows_taken = 1, 0, 0, 0
        weakref.finalize(self, _abandon, self._ahead)

    def expect(self, positions: Index) -> None:
        """Positions that need no guessing, as a task for them is waiting its turn."""
        with self._lock:
            self._expected.extend(positions[self._unasked[positions]].tolist())
            self._request(self._expected)

    def take(self, positions: list[int]) -> list[Requests]:
        with self._lock:
            in_sequence = self._in_sequence(positions)
            taken = [self._claim(position) for position in positions]
            self._unasked[positions] = False
            self._rows_taken += len(positions)
            self._ends.append(positions[-1])
            self._request(self._expected)
            if in_sequence:
                self._reach = min(self._reach + _GROWTH * len(positions), self._most_rows // 2)
                first, step = positions[-1] + self._step, self._step
                unasked = np.flatnonzero(self._unasked[first : first + step * self._reach : step])
                self._request(deque((first + step * unasked).tolist()))
        return taken

    def _in_sequence(self, positions: list[int]) -> bool:
        first = positions[0]
        step = positions[1] - first if positions[2:] else self._step
        if step <= 0 or positions != list(range(first, first + step * len(positions), step)):
            return False
        self._step = step
        return len(positions) > 2 or first - step in self._ends

    def _claim(self, position: int) -> Requests:
        if position not in self._ahead:
            return self._start(position)
        guess = self._ahead.pop(position)
        self._bytes -= guess.size
        return guess.requests

    def _drop_wrong_guesses(self) -> None:
        overdue = self._rows_taken - _PATIENCE * self._most_rows
        while self._ahead and self._ahead[oldest := next(iter(self._ahead))].rows_taken < overdue:
            cancel([self._claim(oldest)])

    def _request(self, positions: deque[int]) -> None:
        """Removes from `positions` as many as there is room for."""
        self._drop_wrong_guesses()
        while positions and len(self._ahead) < self._most_rows:
            if self._unasked[position := positions[0]]:
                if self._bytes + (size := self._size(position)) > self._most_bytes:
                    return
                self._ahead[position] = _Guess(self._start(position), size, self._rows_taken)
                self._unasked[position] = False
                self._bytes += size
            positions.popleft()


def cancel(rows: Iterable[Requests]) -> None:
    for requests in rows:
        for request in requests:
            request.cancel()


def _abandon(ahead: dict[int, _Guess]) -> None:
    cancel(guess.requests for guess in ahead.values())
