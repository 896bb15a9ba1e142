"""The pinned buffers that batches are written into."""

from collections import deque
from collections.abc import Callable
from typing import Any

# One buffer is being copied and one waits its turn; a third would only wait longer.
_MOST_IN_FLIGHT = 2


class Ring:
    """Holds at most one buffer for each thread that writes, and those in flight."""

    def __init__(self, allocate: Callable[[int], Any]) -> None:
        self._allocate = allocate
        self._sent: deque[tuple[Any, Any]] = deque()

    def take(self, nbytes: int) -> Any:
        """A buffer that no copy reads any more. It waits for the device, never for a thread."""
        try:
            buffer, copied = self._sent.popleft()
        except IndexError:
            return self._grown(nbytes)
        if len(self._sent) < _MOST_IN_FLIGHT and not copied.query():
            self._sent.appendleft((buffer, copied))
            return self._grown(nbytes)
        copied.synchronize()
        return buffer if len(buffer) >= nbytes else self._grown(nbytes)

    def _grown(self, nbytes: int) -> Any:
        # PyTorch rounds to a power of two anyway, and batches that vary then seldom outgrow it.
        return self._allocate(1 << max(nbytes - 1, 0).bit_length())

    def put(self, buffer: Any, copied: Any) -> None:
        """Return a buffer, which a copy reads until the event `copied`."""
        self._sent.append((buffer, copied))
