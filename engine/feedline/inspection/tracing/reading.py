"""Reads an instrumented plan, up to a number of rows or seconds."""

from __future__ import annotations

import math
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from feedline.blocks.column import Array
from feedline.errors import StoppedError
from feedline.inspection.tracing.instrument import Instrumented
from feedline.inspection.tracing.tracer import Tracer
from feedline.iteration.iterators import RowIterator, as_lists
from feedline.operators.slicing import Take
from feedline.plan.node import Node

_WATCH_SECONDS = 0.01


class _TracedIterator(RowIterator[list[Array]]):
    def __init__(self, plan: Node, tracer: Tracer, position: Position, probing: bool) -> None:
        super().__init__(plan, as_lists, 1, position.epoch, probing)
        self._fetched = position.row
        position.seed = self._run.seed = self._run.seed if position.seed is None else position.seed
        self._run.span = tracer.task
        if tracer.serial:
            self._run.workers = 1


@dataclass
class Position:
    epoch: int = 0
    row: int = 0
    # That of the first reading, so that an unseeded order goes on where it stopped.
    seed: int | None = None


def read(
    traced: Instrumented,
    position: Position,
    rows: int | None,
    seconds: float = math.inf,
    probing: bool = False,
) -> Iterator[list[Array]]:
    """The rest of an epoch, or as much of it as the bounds allow. `position` follows."""
    if not traced.plan.random_access:
        # Skipping would compute the earlier rows again.
        position.row = 0
    end = position.row + rows if rows else sys.maxsize
    plan = Take(traced.plan, end) if rows else traced.plan
    iterator = _TracedIterator(plan, traced.tracer, position, probing)
    with _stopped_after(seconds, iterator, traced.tracer), suppress(StoppedError):
        for row in iterator:
            position.row += 1
            yield row
        if position.row < end:
            position.epoch, position.row = position.epoch + 1, 0


@contextmanager
def _stopped_after(seconds: float, iterator: _TracedIterator, tracer: Tracer) -> Iterator[None]:
    """A thread keeps the time, since a pipeline may never deliver another row."""
    done, deadline = threading.Event(), tracer.clock() + seconds

    def watch() -> None:
        while tracer.clock() < deadline and not done.wait(_WATCH_SECONDS):
            pass
        iterator.stop()

    watcher = threading.Thread(target=watch, name="feedline-deadline", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
