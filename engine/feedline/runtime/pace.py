"""Chooses how many rows to handle at once. No result depends on the choice."""

from __future__ import annotations

# A task costs about 0.3 ms of Python and thread hand-offs, which is the time to write 4 MB.
# Past twice that, batches leave the CPU's cache before they are read and memory grows for nothing.
TARGET_BYTES = 8 << 20
TARGET_SECONDS = 0.02
MOST_ROWS = 1 << 14
_MOST_GROWTH = 16
# Shorter work is not worth a task of its own.
_LEAST_SECONDS = 0.001
# Passing the time target pays while a task's time grows more slowly than this power of its rows.
_WORTHWHILE = 0.5


class Pace:
    """Starts at one row, so that the first comes quickly, and grows to the targets."""

    def __init__(self, most_rows: int = MOST_ROWS, seconds: float = TARGET_SECONDS) -> None:
        self.rows = 1
        self._most_rows, self._seconds = most_rows, seconds
        # The least seconds per row seen, with the rows, by the bit length of the rows.
        self._costs: dict[int, tuple[float, int]] = {}

    def restarted(self) -> Pace:
        return Pace(self._most_rows, self._seconds)

    def record(self, rows: int, seconds: float, nbytes: int = 0) -> None:
        size, cost = rows.bit_length(), (seconds / rows, rows)
        self._costs[size] = min(cost, self._costs.get(size, cost))
        scale = max(self._seconds / max(seconds, 1e-9), 0.5)
        if scale < 2 and self._gains_from_size(size):
            scale = 2
        scale = min(scale, TARGET_BYTES / max(nbytes, 1))
        if scale < 1:
            self.rows = max(1, int(rows * scale))
        else:
            # A short, cheap run says nothing against a larger size that was measured before.
            grown = max(self.rows, int(rows * min(scale, _MOST_GROWTH)))
            self.rows = min(grown, self._most_rows)

    def share(self, left: int, idle: int) -> int:
        """`rows`, or fewer where the last rows would otherwise leave some of `idle` workers so."""
        costs = self._costs.copy()
        seconds = left * costs[max(costs)][0] if costs else 0.0
        tasks = max(min(idle, int(seconds / _LEAST_SECONDS)), 1)
        return min(self.rows, -(-left // tasks))

    def _gains_from_size(self, size: int) -> bool:
        """Whether the time is mostly a fixed cost, as with hundreds of columns or a remote call."""
        costs = self._costs.copy()
        larger = min((each for each in costs if each > size), default=None)
        smaller = max((each for each in costs if each < size), default=None)
        low, high = (size, larger) if larger else (smaller, size)
        if low is None:
            return True
        (low_cost, low_rows), (high_cost, high_rows) = costs[low], costs[high]
        return bool(
            high_cost * high_rows < low_cost * low_rows * (high_rows / low_rows) ** _WORTHWHILE
        )
