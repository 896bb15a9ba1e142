"""Runs a Python iterator on a thread of its own, and hands its rows over in chunks."""

import threading
from collections.abc import Generator, Iterator
from contextlib import closing
from time import perf_counter

from feedline.runtime.pace import TARGET_SECONDS
from feedline.runtime.run import Run
from feedline.transforms.base import Values


class Pump:
    """The thread lets rows be taken while the iterator is blocked in making the next one.

    It also keeps every call, closing included, on one thread, as a database connection demands.
    """

    def __init__(self, rows: Generator[Values, None, None], run: Run, owner: object) -> None:
        self._run, self._owner = run, owner
        self._pending: list[Values] = []
        self._wanted = 1
        self._changed = threading.Condition()
        self._full = self._finished = self._closed = False
        self._failure: BaseException | None = None
        self._withdraw = run.on_stop(self._interrupt)
        run.spawn("source", lambda: self._produce(rows))

    def _produce(self, rows: Generator[Values, None, None]) -> None:
        try:
            with closing(rows):
                self._collect(rows)
        except BaseException as error:
            self._failure = error
        with self._changed:
            self._finished = True
            self._changed.notify_all()

    def _collect(self, rows: Iterator[Values]) -> None:
        pending = self._pending
        while True:
            with self._run.span(self._owner):
                deadline = perf_counter() + TARGET_SECONDS
                for row in rows:
                    pending.append(row)
                    if len(pending) >= self._wanted or perf_counter() > deadline:
                        break
                else:
                    return
            with self._changed:
                self._full = bool(pending)
                self._changed.notify_all()
                self._changed.wait_for(lambda: not self._full or self._closed)
            if self._closed:
                return

    def take(self, then_wanted: int) -> list[Values]:
        """The next rows, or none at the end. The iterator's exception follows its last row."""

        def ready() -> bool:
            return self._full or self._finished or self._closed

        with self._changed:
            if not self._changed.wait_for(ready, TARGET_SECONDS):
                self._wanted = 1
                self._changed.wait_for(lambda: self._pending or ready())
            self._run.check_running()
            rows = self._pending[:]
            del self._pending[: len(rows)]
            self._wanted, self._full = then_wanted, False
            self._changed.notify_all()
        if not rows and self._failure:
            raise self._failure
        return rows

    def _interrupt(self) -> None:
        with self._changed:
            self._closed, self._wanted = True, 0
            self._changed.notify_all()

    def close(self) -> None:
        """Have the thread close the iterator as soon as the call under way returns."""
        self._interrupt()
        self._withdraw()
