"""A bounded queue on which every wait ends when either side goes away."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Iterable
from typing import Generic, TypeVar

from feedline.errors import StoppedError, WaitTimeoutError

T = TypeVar("T")

# A Ctrl-C that comes just as the main thread blocks is raised only when that thread next wakes.
_WAKE_SECONDS = 0.5


class Channel(Generic[T]):
    def __init__(self, capacity: int, refill: int = 0) -> None:
        """A feeder that found it full sleeps until `refill` places are free, or at least one."""
        self.capacity, self._refill = capacity, refill
        self._items: deque[T] = deque()
        self._changed = threading.Condition()
        self._finished = False
        self._failure: BaseException | None = None
        self._closed = False

    def __len__(self) -> int:
        return len(self._items)

    def _wait_for_room(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: len(self._items) < self.capacity or self._closed)
            self._check_open()

    def _check_open(self) -> None:
        if self._closed:
            raise StoppedError("the pipeline was stopped")

    def feed(self, items: Iterable[T]) -> None:
        """Add all items, asking for each only once there is room. An exception follows them."""
        try:
            for item in items:
                with self._changed:
                    self._check_open()
                    self._items.append(item)
                    self._changed.notify_all()
                del item
                if len(self._items) >= self.capacity or self._closed:
                    self._wait_for_room()
        except BaseException as error:
            self._failure = None if self._closed else error
        with self._changed:
            self._finished = True
            self._changed.notify_all()

    def peek(self, timeout: float | None = None) -> T | None:
        """Wait for the next item, and leave it there. None means that there are no more."""
        with self._changed:
            while not self._changed.wait_for(
                lambda: self._items or self._finished or self._closed,
                _WAKE_SECONDS if timeout is None else timeout,
            ):
                if timeout is not None:
                    raise WaitTimeoutError
            self._check_open()
            if self._items:
                return self._items[0]
            if self._failure:
                raise self._failure
            return None

    def get(self, timeout: float | None = None) -> T | None:
        """As `peek`, but take the item."""
        with self._changed:
            if (item := self._items[0] if self._items else self.peek(timeout)) is not None:
                self._items.popleft()
                if not self._refill or self.capacity - len(self._items) >= self._refill:
                    self._changed.notify_all()
            return item

    def close(self) -> list[T]:
        """End all waits with StoppedError, and return the items that were not taken."""
        with self._changed:
            self._closed = True
            left = list(self._items)
            self._items.clear()
            self._changed.notify_all()
            return left
