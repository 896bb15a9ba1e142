"""How often a check can be afforded that costs more the larger the dataset is."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SHARE_OF_TIME = 0.02
_MOST_CREDIT_SECONDS = 0.1


class Allowance:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        # The credit for checks is their share of the time that has passed since this moment.
        self._paid_until = float("-inf")

    @property
    def left(self) -> bool:
        return time.monotonic() > self._paid_until

    @contextmanager
    def spending(self) -> Iterator[None]:
        """Charge for a check. One that had to be made with no credit left is free."""
        now, began = time.monotonic(), self._clock()
        yield
        if now > self._paid_until:
            earliest = now - _MOST_CREDIT_SECONDS / _SHARE_OF_TIME
            cost = self._clock() - began
            self._paid_until = max(self._paid_until, earliest) + cost / _SHARE_OF_TIME
