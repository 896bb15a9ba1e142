"""Reads an object that has `__getitem__` and `__len__`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from feedline.blocks.block import Block
from feedline.blocks.column import Dense, Index
from feedline.draws import Cursor, Draws, current
from feedline.execution.processes.step import Processes
from feedline.plan.describe import name_of
from feedline.plan.node import Pass
from feedline.plan.readers import IndexedReader, Table
from feedline.plan.rows import Picked, Rows, Site, Swap
from feedline.runtime.run import Run
from feedline.runtime.seeding import seeded
from feedline.sources.generator.items import NAME, Columns, Turns
from feedline.transforms.base import StepFailure, Values


class _NoRow(Cursor):
    """Stands for the current row during a call for many rows, and notices if that call draws."""

    asked = False

    def generator(self) -> np.random.Generator:
        self.asked = True
        return super().generator()


def _reads_many_at_once(source: Any) -> bool:
    """Whether the source has a `__getitems__` whose rows do not depend on how many are asked for.

    One that is inherited would bypass a subclass's `__getitem__`. PyTorch's `Subset` only loops,
    which would hide a reused buffer until it was too late to copy it. A Hugging Face dataset with
    a transform hands it the whole batch, which it may pad.
    """
    kinds = type(source).__mro__
    owner = next(
        (each for each in kinds if {"__getitem__", "__getitems__"} & set(vars(each))), object
    )
    if "__getitems__" not in vars(owner) or owner.__module__.startswith("torch."):
        return False
    shaping = getattr(source, "format", None)
    return not (isinstance(shaping, dict) and shaping.get("type") == "custom")


class Lookup:
    """Turns a column of row numbers into the source's rows, on a thread or in a process."""

    def __init__(self, source: Any, columns: Columns, in_bulk: bool) -> None:
        self._source, self._columns, self._in_bulk = source, columns, in_bulk

    def run(self, block: Block, draws: Draws) -> Block:
        (column,) = block.columns
        assert isinstance(column, Dense)
        numbers: list[int] = column.array().tolist()
        source, as_row = self._source, self._columns.row
        rows: list[Values] = []
        failure: Exception | SystemExit | None = None
        outer_cursor = current.cursor
        try:
            in_bulk = self._in_bulk and _reads_many_at_once(source)
            if in_bulk and (items := self._all_at_once(numbers, draws)):
                rows.extend(map(as_row, items))
            else:
                current.cursor = cursor = Cursor(draws)
                for cursor.row, number in enumerate(seeded(numbers, draws)):
                    rows.append(as_row(source[number]))
        except (Exception, SystemExit) as error:
            failure = error
        finally:
            current.cursor = outer_cursor
        done = self._columns.block(rows)
        failure = done.failure or failure
        return Block(done.columns, StepFailure(NAME, failure) if failure else None)

    def _all_at_once(self, numbers: list[int], draws: Draws) -> Sequence[Any]:
        """The items, or none if single calls are needed: to draw by row, or to find a bad one."""
        current.cursor = cursor = _NoRow(draws)
        with suppress(Exception):
            items = self._source.__getitems__(list(numbers))
            if not cursor.asked and isinstance(items, list) and len(items) == len(numbers):
                return items
        self._in_bulk = False
        return ()


class ItemReader(IndexedReader):
    name = NAME
    calls_python = True

    def __init__(self, source: Any, columns: Columns, workers: int, in_processes: bool) -> None:
        self.source, self.columns = source, columns
        self.workers, self.turns = workers, Turns(workers)
        # Processes seed the global generators for each row, so they make one call for each.
        self.lookup = Lookup(source, columns, in_bulk=not in_processes)
        step = f"{NAME} of {name_of(source)}"
        self.processes = Processes(step, [self.lookup], workers) if in_processes else None

    def column_names(self, run: Run) -> tuple[str, ...]:
        return self.columns.names

    def arguments(self) -> Any:
        return [name_of(self.source), self.columns.names, self.columns.types]

    def open(self, run: Run) -> Table:
        return _Items(self, run)


class _Items(Table):
    def __init__(self, reader: ItemReader, run: Run) -> None:
        super().__init__(len(reader.source))
        self._reader, self._run = reader, run

    def in_order(self, order: Index, at: Pass, draws: Callable[[Index], Draws]) -> Rows:
        return _Drawn(self, order, at, draws)

    def site(self, picks: Index) -> Site:
        # Only a source that was meant for worker processes is safe to copy.
        return Site.WORKER if self._reader.processes else Site.DRIVER

    def fetch(self, picks: Index) -> Block:
        at = Pass.of_epoch(self._run, 0)
        return self.read(picks, at, Draws(at.draw_key, picks))

    def describe(self, row: int) -> str:
        return f"item {row} of {name_of(self._reader.source)}"

    def _look_up(self, request: Block, draws: Draws, run: Run) -> Block:
        with self._reader.turns:
            run.check_running()
            return self._reader.lookup.run(request, draws)

    def read(self, numbers: Index, at: Pass, draws: Draws) -> Block:
        request, draws = Block([Dense(numbers)]), draws.named("source")
        reader = self._reader
        if reader.processes:
            block = reader.processes.run(reader.lookup, request, draws, at)
        else:
            call = partial(self._look_up, request, draws, at.run)
            alone = reader.workers == 1 < at.run.workers
            block = at.run.lane(reader).submit(call).result() if alone else call()
            at.run.check_running()
        if isinstance(block.failure, StepFailure):
            where = self.describe(int(numbers[len(block)]))
            return Block(block.columns, block.failure.explain(where))
        return block


class _Drawn(Picked):
    """One pass over the items, each of which draws by its position in that pass."""

    def __init__(
        self, items: _Items, order: Index, at: Pass, draws: Callable[[Index], Draws]
    ) -> None:
        super().__init__(items, order)
        self._items, self._at, self._draws = items, at, draws

    def site(self, picks: Index) -> Site:
        return self._items.site(picks)

    def with_inputs(self, picks: Index, swap: Swap) -> Rows:
        return self

    def fetch(self, picks: Index) -> Block:
        return self._items.read(self._order[picks], self._at, self._draws(picks))
