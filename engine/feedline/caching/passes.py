"""When a reader of single items has begun another pass, and must take its version again.

A DataLoader never says so. The signs are a new process, a sampler that asks for the length, and an
item that is asked for again. Progress bars also ask for the length, and some samplers repeat items
all the time, so one sign alone counts only while the checks stay cheap.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SHARE_OF_TIME = 0.02
_MOST_CREDIT_SECONDS = 0.1
# Both signs together count whatever the cost, once a worker has read this share of the items.
_LEAST_SHARE_OF_ITEMS = 1 / 64


class Passes:
    def __init__(self) -> None:
        self._pid = self._count = self._announced = self._read = 0
        self._seen: bytearray = bytearray()
        self._repeated = False
        # The credit for checks is the share of the time that has passed since this moment.
        self._paid_until = float("-inf")

    @property
    def in_new_process(self) -> bool:
        return self._pid != os.getpid()

    def restart(self, count: int, announced: int) -> None:
        """The version was just taken. `announced` counts the times that the length was asked."""
        if count != self._count or self.in_new_process:
            self._seen, self._read, self._repeated = bytearray(count), 0, False
        self._pid, self._count, self._announced = os.getpid(), count, announced

    def begins_with(self, rows: list[int], announced: int) -> bool:
        if any(map(self._seen.__getitem__, rows)):
            self._seen, self._repeated = bytearray(self._count), True
        asked = announced != self._announced
        if not (asked or self._repeated):
            return False
        share = _LEAST_SHARE_OF_ITEMS if asked and self._repeated else 1
        if due := self._read >= share * self._count or self.can_afford_check():
            self._read, self._repeated = 0, False
        return due

    def record(self, rows: list[int]) -> None:
        seen = self._seen
        for row in rows:
            seen[row] = 1
        self._read += len(rows)

    def can_afford_check(self) -> bool:
        return time.monotonic() > self._paid_until

    @contextmanager
    def checking(self) -> Iterator[None]:
        now, began = time.monotonic(), time.thread_time()
        yield
        if self.can_afford_check() and not self.in_new_process:
            earliest = now - _MOST_CREDIT_SECONDS / _SHARE_OF_TIME
            cost = time.thread_time() - began
            self._paid_until = max(self._paid_until, earliest) + cost / _SHARE_OF_TIME
