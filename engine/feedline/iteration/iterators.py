"""Iterators: the rows of a plan, epoch after epoch."""

from __future__ import annotations

import os
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, Generic, NamedTuple, Self, TypeVar

from feedline.blocks.block import Block
from feedline.blocks.column import Array
from feedline.blocks.listed import Listed
from feedline.errors import (
    EpochsExhaustedError,
    PipelineError,
    StateError,
    StoppedError,
    summary,
)
from feedline.execution.stage import Stage
from feedline.execution.workers import start_run
from feedline.iteration.state import State, digest
from feedline.operators.columns import Project
from feedline.plan.node import Node, Pass
from feedline.plan.rows import between
from feedline.runtime import ending
from feedline.runtime.pace import Pace
from feedline.runtime.run import Run

Row = TypeVar("Row")
MakeRows = Callable[[Sequence[str], Iterator[tuple[Array, ...]]], list[Row]]
Delivery = Callable[[Sequence[str], Block], tuple[list[Row], Exception | None]]

# Each delivered row is several Python objects, so tasks of small rows stay moderate.
_MOST_DELIVERED_ROWS = 4096


class Skipped(NamedTuple):
    """The rows that `on_error="skip"` has dropped: how many, and why, for the first 100."""

    total: int
    reasons: list[str]


class _NoMoreRows(EpochsExhaustedError, StopIteration):
    """Lets every one of many threads that call `get_next()` see the end as the end."""


def as_lists(names: Sequence[str], rows: Iterator[tuple[Array, ...]]) -> list[list[Array]]:
    return list(map(list, rows))


def as_dicts(names: Sequence[str], rows: Iterator[tuple[Array, ...]]) -> list[dict[str, Array]]:
    return list(map(dict, map(partial(zip, names), rows)))


def deliver(
    make_rows: MakeRows[Row], names: Sequence[str], block: Block
) -> tuple[list[Row], Exception | None]:
    columns = [each.as_arrays() if isinstance(each, Listed) else each for each in block.columns]
    values, failure = Block(columns, block.failure).settle().row_values()
    return make_rows(names, zip(*values, strict=True)), failure


def without_metadata(plan: Node, run: Run) -> Node:
    """Columns named `_meta-...` are delivered only once they have been renamed."""
    names = plan.column_names(run)
    shown = tuple(name for name in names if not name.startswith("_meta-"))
    return Project(plan, shown) if 0 < len(shown) < len(names) else plan


def as_pipeline_error(error: Exception) -> Exception:
    """Whatever goes wrong while a pipeline runs reaches the caller as a RuntimeError."""
    if isinstance(error, RuntimeError):
        return error
    wrapped = PipelineError(summary(error))
    wrapped.__cause__ = error
    return wrapped


class RowIterator(Generic[Row]):
    """Yields one epoch, raises StopIteration, and then serves the next. Safe across threads."""

    def __init__(
        self,
        plan: Node,
        make_rows: MakeRows[Row],
        num_epochs: int | None,
        epoch: int = 0,
        probing: bool = False,
        on_end: Callable[[int], None] | None = None,
    ) -> None:
        """`on_end` is told the number of rows of each epoch that is read to its end."""
        self._plan, self._make_rows, self._on_end = plan, make_rows, on_end
        self._epoch = epoch
        self._end_epoch = None if num_epochs is None else epoch + num_epochs
        self._probing = probing
        self._lock = threading.RLock()
        self._ready: deque[Row] = deque()
        self._begin()

    def _begin(self) -> None:
        self._run = start_run(self._plan, self._probing)
        self._run.on_close(ending.when_dropped(self, self._run.close))
        self._stage: Stage[tuple[list[Row], Exception | None]] | None = None
        self._pace = Pace(_MOST_DELIVERED_ROWS)
        self._pipeline: str | None = None
        self._fetched = 0
        self._taken: object = None
        self._failure: Exception | None = None
        self._failed = self._stopped = self._end_reported = False

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Row:
        while True:
            try:
                return self._ready.popleft()
            except IndexError:
                pass
            if os.getpid() != self._run.pid:
                raise PipelineError("an iterator cannot cross a fork; create one in this process")
            try:
                with self._lock:
                    if not self._ready:
                        self._refill()
            except KeyboardInterrupt as interrupt:
                # A notebook keeps the traceback, which must not keep a loop's iterator running.
                traceback.clear_frames(interrupt.__traceback__)
                del self
                raise

    def get_next(self) -> Row:
        """The next row. Raises StopIteration at the end of an epoch and after the last one."""
        try:
            return next(self)
        except EpochsExhaustedError as error:
            raise _NoMoreRows(*error.args) from None

    def _refill(self) -> None:
        if self._stopped:
            raise StoppedError("this iterator was stopped; create a new one")
        if self._failed:
            raise StopIteration
        if self._end_epoch is not None and self._epoch >= self._end_epoch:
            self._past_last_epoch()
        try:
            if self._failure:
                raise self._failure
            stage = self._current_stage()
            result = stage.peek()
        except (Exception, SystemExit) as error:
            self._failed, self._failure = True, None
            self._run.close()
            if isinstance(error, SystemExit):
                raise
            # A function's `sys.exit` travels as its row's failure, so that earlier rows come first.
            if isinstance(error.__cause__, SystemExit):
                raise error.__cause__ from None
            raise as_pipeline_error(error)  # noqa: B904 - the cause is already attached
        if result is None:
            self._end_of_epoch()
            raise StopIteration
        if result is not self._taken:
            ready, fetched = deque(result[0]), self._fetched + len(result[0])
            # No call lies between these, so Ctrl-C can neither lose the rows nor double them.
            self._ready, self._fetched, self._failure = ready, fetched, result[1]
            self._taken = result
        stage.advance()
        self._taken = None

    def _past_last_epoch(self) -> None:
        if not self._end_reported:
            # A state saved after the very last row resumes to nothing, which is no mistake.
            self._end_reported = True
            raise StopIteration
        raise EpochsExhaustedError(
            f"EOF buffer encountered: all {self._end_epoch} epochs were read; raise num_epochs"
        )

    def _current_stage(self) -> Stage[tuple[list[Row], Exception | None]]:
        if self._stage is None:
            self._run.once((self._plan, "resolved"), partial(self._plan.resolve, self._run))
            plan = self._plan if self._probing else without_metadata(self._plan, self._run)
            names = plan.column_names(self._run)
            self._identify()
            at = Pass.of_epoch(self._run, self._epoch, endless_once=self._probing)
            parts = between(plan.parts(at), self._fetched)
            finish = partial(self._delivery(), names)
            self._stage = Stage(self._run, parts, finish, self._pace)
        return self._stage

    def _delivery(self) -> Delivery[Row]:
        """It must not refer to this iterator, which the workers would then keep alive."""
        return partial(deliver, self._make_rows)

    def _end_of_epoch(self) -> None:
        if self._stage:
            self._stage.close()
        if self._on_end:
            self._on_end(self._fetched)
        self._stage, self._fetched = None, 0
        self._epoch += 1
        if self._epoch == self._end_epoch:
            self._end_reported = self._run.finished = True
            self._run.close()

    def _identify(self) -> str:
        if self._pipeline is None:
            stopped = self._run.stopped
            with start_run(self._plan, probing=True) if stopped else nullcontext(self._run) as run:
                self._pipeline = digest(self._plan.identity(run))
        return self._pipeline

    @property
    def epoch(self) -> int:
        """The epoch being read, counted from 0."""
        return self._epoch

    @property
    def skipped(self) -> Skipped:
        return Skipped(self._run.skipped_count, list(self._run.skipped))

    def get_col_names(self) -> list[str]:
        with start_run(self._plan, probing=True) as run:
            return list(self._plan.column_names(run))

    def state_dict(self) -> dict[str, Any]:
        """The position after the last row delivered, as small JSON-ready data."""
        with self._lock:
            epoch, row = self._epoch, self._fetched - len(self._ready)
            if row and self._epoch_is_spent():
                epoch, row = epoch + 1, 0
            return State(self._identify(), self._run.seed, self._run.seeded, epoch, row).to_dict()

    def _epoch_is_spent(self) -> bool:
        if self._ready or self._failure or self._run.stopped or self._stage is None:
            return False
        try:
            return self._stage.at_end()
        except Exception:
            # The next fetch reports a failure; the position before it is still worth saving.
            return False

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Continue from a saved position, with the seed that it was saved under."""
        saved = State.from_dict(state)
        with self._lock:
            if saved.pipeline != self._identify():
                raise StateError(
                    "state was saved from another pipeline: its sources, their sizes, its steps or "
                    "their arguments differ. Build the same pipeline, or start without the state"
                )
            if self._stage or self._run.stopped:
                self._run.close()
                self._ready.clear()
                self._begin()
            self._run.seed, self._run.seeded = saved.seed, saved.seeded
            self._epoch, self._fetched = saved.epoch, saved.row

    def stop(self) -> None:
        """Release the pipeline's threads and resources. Garbage collection does the same."""
        self._stopped = True
        self._run.close()
        with self._lock:
            self._fetched -= len(self._ready)
            self._ready.clear()


class EpochIterator(RowIterator[list[Array]]):
    """What `iter(dataset)` returns: one epoch, and then an ordinary exhausted iterator."""

    def __init__(
        self, plan: Node, epoch: int, on_load: Callable[[int], None], on_end: Callable[[int], None]
    ) -> None:
        super().__init__(plan, as_lists, 1, epoch, on_end=on_end)
        self._on_load = on_load

    def _past_last_epoch(self) -> None:
        raise StopIteration

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._end_epoch = self._epoch + 1
        self._on_load(self._end_epoch)
