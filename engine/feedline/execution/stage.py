"""The one runner: cuts lazy rows into tasks, runs them in parallel and keeps them in order."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from functools import partial
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np

from feedline.blocks.block import Block
from feedline.errors import StoppedError
from feedline.plan.rows import Held, Rows, fetch
from feedline.runtime.channel import Channel
from feedline.runtime.pace import Pace
from feedline.runtime.run import Run

if TYPE_CHECKING:
    from feedline.execution.cluster.dispatch import Dispatcher

T = TypeVar("T")

_END_SECONDS = 1.0


class Stage(Generic[T]):
    """A thread of its own walks `parts`; the run's workers fetch them and call `finish`."""

    def __init__(
        self,
        run: Run,
        parts: Iterable[Rows],
        finish: Callable[[Block], T],
        pace: Pace,
        owner: object = None,
    ) -> None:
        self._run, self._finish, self._pace, self._owner = run, finish, pace, owner
        self._hints = run.hints
        self._pending: Channel[Future[T]] = Channel(run.workers + 2)
        self._remote: Dispatcher[T] | None = None
        if run.executor == "ray":
            from feedline.execution.cluster import dispatch

            self._remote = dispatch.Dispatcher(run, finish)
        self._withdraw = run.on_stop(self._cancel)
        run.spawn("stage", partial(self._pending.feed, self._submit(parts)))

    def _submit(self, parts: Iterable[Rows]) -> Iterator[Future[T]]:
        inputs_begun = self._hints.inputs_begun
        for number, part in enumerate(parts):
            self._run.check_running()
            if inputs_begun != self._hints.inputs_begun:
                inputs_begun, self._pace = self._hints.inputs_begun, self._pace.restarted()
            # The first part may be a whole short epoch. Later ones overlap with their neighbours.
            start, idle = 0, itertools.cycle(range(1 if number else self._run.workers, 0, -1))
            while start < len(part):
                stop = start + self._pace.share(len(part) - start, next(idle))
                tasks_ahead = -(-self._hints.rows_ahead // self._pace.rows)
                yield self._start(part, start, stop, tasks_ahead)
                start = stop

    def _start(self, part: Rows, start: int, stop: int, tasks_ahead: int) -> Future[T]:
        if self._remote and (task := self._remote.submit(part, start, stop, self._pace)):
            self._pending.capacity = max(self._remote.most_tasks(stop - start), tasks_ahead)
            return task
        self._pending.capacity = max(self._run.workers + 2, tasks_ahead)
        if self._hints.downloads:
            part.expect(np.arange(start, stop))
        return self._run.submit(partial(self._compute, part, start, stop, self._pace))

    def _compute(self, part: Rows, start: int, stop: int, pace: Pace) -> T:
        with self._run.span(self._owner):
            began = time.perf_counter()
            block = fetch(part, np.arange(start, stop))
            result = self._finish(block)
        seconds = (time.perf_counter() - began) / self._hints.task_stretch
        pace.record(stop - start, seconds, block.nbytes)
        return result

    def at_end(self) -> bool:
        """Whether no task follows. Raises if the source is slow to tell, or has failed."""
        return self._pending.peek(_END_SECONDS) is None

    def peek(self) -> T | None:
        """The next task's result, or None at the end. It stays the next until `advance`."""
        if (task := self._pending.peek()) is None:
            return None
        try:
            result = task.result()
        except CancelledError:
            raise StoppedError("the pipeline was stopped") from None
        self._run.check_running()
        return result

    def advance(self) -> None:
        self._pending.get()

    def next(self) -> T | None:
        if (result := self.peek()) is not None:
            self.advance()
        return result

    def _cancel(self) -> None:
        for task in self._pending.close():
            task.cancel()
        if self._remote:
            self._remote.close()

    def close(self) -> None:
        self._cancel()
        self._withdraw()


def computed(run: Run, owner: object, parts: Iterable[Rows]) -> Generator[Block, None, None]:
    """End a stage: compute `parts` ahead and yield their blocks, then raise their failure, if any.

    Directly below this, and only there, a fetch may return more or fewer rows than were picked.
    """
    stage = Stage(run, parts, Block.settle, run.once((owner, "pace"), Pace), owner)
    try:
        while (block := stage.next()) is not None:
            if len(block):
                yield Block(block.columns)
            if block.failure:
                raise block.failure
    finally:
        stage.close()


def held(run: Run, owner: object, parts: Iterable[Rows]) -> Iterator[Rows]:
    """`computed`, as parts for the next stage."""
    return map(Held, computed(run, owner, parts))
