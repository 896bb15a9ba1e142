"""Chooses how many rows to handle at once. No result depends on the choice."""

# A task costs about 0.3 ms of Python and thread hand-offs, which is the time to write 4 MB.
TARGET_BYTES = 16 << 20
TARGET_SECONDS = 0.02
MOST_ROWS = 1 << 14
_MOST_GROWTH = 16


class Pace:
    """Starts at one row, so that the first comes quickly, and grows to the targets."""

    def __init__(self, most_rows: int = MOST_ROWS, seconds: float = TARGET_SECONDS) -> None:
        self.rows = 1
        self._most_rows, self._seconds = most_rows, seconds

    def record(self, rows: int, seconds: float, nbytes: int = 0) -> None:
        scale = min(self._seconds / max(seconds, 1e-9), TARGET_BYTES / max(nbytes, 1))
        if scale < 1:
            self.rows = max(1, int(rows * scale))
        else:
            # A short, cheap run says nothing against a larger size that was measured before.
            grown = max(self.rows, int(rows * min(scale, _MOST_GROWTH)))
            self.rows = min(grown, self._most_rows)
