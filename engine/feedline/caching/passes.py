"""When a reader of single items has begun another pass, and must take its version again.

A DataLoader never says so, but it makes a new fetcher for each epoch, and that is the caller.
Other readers give only signs: a new process, a call for the length, an item that is asked for
again. Progress bars also ask for the length, and some readers repeat items all the time, so one
sign alone counts only while the checks stay cheap.
"""

import os
import sys
import time
import weakref
from contextlib import AbstractContextManager, nullcontext
from types import FrameType

from feedline.caching.allowance import Allowance

# Both signs together count whatever the cost, once a worker has read this share of the items.
_LEAST_SHARE_OF_ITEMS = 1 / 64
_FETCHING = "torch.utils.data._utils.fetch"


def _fetcher() -> object:
    """The part of a DataLoader that is calling, through any wrappers, or None."""
    if module := sys.modules.get(_FETCHING):
        frame: FrameType | None = sys._getframe()
        while frame := frame and frame.f_back:
            if frame.f_globals is vars(module) and frame.f_code.co_name == "fetch":
                return frame.f_locals.get("self")
    return None


class Passes:
    def __init__(self) -> None:
        self._pid = self._count = self._announced = self._read = 0
        self._seen: bytearray = bytearray()
        self._repeated = False
        self._fetchers = weakref.WeakSet[object]()
        self._allowance = Allowance(time.thread_time)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Passes, ()

    @property
    def in_new_process(self) -> bool:
        return self._pid != os.getpid()

    def restart(self, count: int, announced: int) -> None:
        """The version was just taken. `announced` counts the times that the length was asked."""
        if count != self._count or self.in_new_process:
            self._seen, self._read, self._repeated = bytearray(count), 0, False
        self._pid, self._count, self._announced = os.getpid(), count, announced

    def is_new_epoch(self) -> bool:
        """Whether a DataLoader is asking for its first items of an epoch."""
        if (fetcher := _fetcher()) is None or fetcher in self._fetchers:
            return False
        self._fetchers.add(fetcher)
        # The signs so far are of this very epoch.
        self._seen, self._read, self._repeated = bytearray(self._count), 0, False
        return True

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
        return self._allowance.left

    def checking(self) -> AbstractContextManager[None]:
        return nullcontext() if self.in_new_process else self._allowance.spending()
