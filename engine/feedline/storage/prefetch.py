"""Guesses which objects a pass will ask for next, and has them on their way."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future

from feedline.storage.ahead import AHEAD_BYTES, AHEAD_REQUESTS

Requests = Sequence[Future[bytes]]
# Rows may be ahead by this many times the rows used, so that a short look costs little.
_GROWTH = 8


class Prefetcher:
    """Follows positions that rise in even steps, as those of a pass or of a rank's share do.

    A wrong guess costs only the requests, and positions with no pattern cause none.
    """

    def __init__(
        self,
        count: int,
        start: Callable[[int], Requests],
        size: Callable[[int], int],
        workers: int,
    ) -> None:
        """`start` requests the objects of the row at a position, and `size` gives their bytes."""
        self._count, self._start, self._size = count, start, size
        scale = max(workers // 2, 1)
        self._most_bytes, self._most_rows = AHEAD_BYTES * scale, AHEAD_REQUESTS * scale
        self._lock = threading.Lock()
        self._ahead: dict[int, tuple[Requests, int]] = {}
        # Positions past `_next` that another worker has asked for already.
        self._passed: set[int] = set()
        self._next, self._step, self._allowed, self._bytes = 0, 1, 0, 0
        weakref.finalize(self, _abandon, self._ahead)

    def take(self, positions: list[int]) -> list[Requests]:
        with self._lock:
            taken = [self._claim(position) for position in positions]
            self._follow(positions)
            self._advance()
        return taken

    def _claim(self, position: int) -> Requests:
        if position not in self._ahead:
            return self._start(position)
        requests, size = self._ahead.pop(position)
        self._bytes -= size
        return requests

    def _follow(self, positions: list[int]) -> None:
        first, last = positions[0], positions[-1]
        step = positions[1] - first if positions[1:] else self._step
        if step <= 0 or positions != list(range(first, last + 1, step)):
            return
        steps, phase = divmod(first - self._next, step)
        if step == self._step and not phase and abs(steps) <= 2 * self._allowed + len(positions):
            self._allowed = min(self._allowed + _GROWTH * len(positions), self._most_rows)
            self._passed.update(each for each in positions if each >= self._next)
        elif step != self._step or phase or steps > 0 or not self._ahead or self._is_stale(steps):
            _abandon(self._ahead)
            self._passed.clear()
            self._next, self._step, self._allowed, self._bytes = last + step, step, 0, 0

    def _is_stale(self, steps: int) -> bool:
        """Whether a position lies further back than a slow worker could be."""
        return steps < -4 * self._most_rows

    def _advance(self) -> None:
        while self._next < self._count and len(self._ahead) < self._allowed:
            if self._next in self._passed:
                self._passed.remove(self._next)
            elif self._bytes + (size := self._size(self._next)) > self._most_bytes:
                return
            else:
                self._ahead[self._next] = self._start(self._next), size
                self._bytes += size
            self._next += self._step


def cancel(rows: Iterable[Requests]) -> None:
    for requests in rows:
        for request in requests:
            request.cancel()


def _abandon(ahead: dict[int, tuple[Requests, int]]) -> None:
    cancel(requests for requests, _ in ahead.values())
    ahead.clear()
