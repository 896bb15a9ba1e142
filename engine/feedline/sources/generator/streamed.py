"""Reads an iterable, or what a function returns, from front to back."""

import secrets
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from typing import Any

import numpy as np

from feedline.draws import Cursor, Draws, current, derive
from feedline.errors import SinglePassError, StoppedError
from feedline.plan.describe import name_of
from feedline.plan.node import Pass
from feedline.plan.readers import StreamReader
from feedline.plan.rows import Held, Rows
from feedline.runtime.pace import Pace
from feedline.runtime.run import Run
from feedline.sources.generator.items import NAME, Columns
from feedline.sources.generator.passes import Stream, passes_over
from feedline.sources.generator.pump import Pump
from feedline.transforms.base import StepFailure


class _Counting(Draws):
    """The draws of a stream of unknown length, whose row i has position i."""

    def generator(self, row: int) -> np.random.Generator:
        return Draws(self.key, np.array([row])).generator(0)


def _drawing(rows: Stream, key: int) -> Stream:
    """Keep `rng()` on the row being made. The thread that runs this does nothing else."""
    current.cursor = cursor = Cursor(_Counting(key, np.empty(0, np.int64)))
    with closing(rows):
        for cursor.row, row in enumerate(rows, 1):
            yield row


class IterableReader(StreamReader):
    name = NAME
    calls_python = True
    files = ("the source",)

    def __init__(self, source: Any, columns: Columns) -> None:
        self._source, self._columns = source, columns
        self._passes = passes_over(source, columns)

    def column_names(self, run: Run) -> tuple[str, ...]:
        return self._columns.names

    def sizes(self) -> list[int]:
        return []

    def arguments(self) -> Any:
        return [name_of(self._source), self._columns.names, self._columns.types]

    @property
    def countable(self) -> bool:
        return self._stated_count() is not None

    def _stated_count(self) -> int | None:
        with suppress(TypeError, NotImplementedError):
            return len(self._source)
        return None

    def count(self, file: int, run: Run) -> int:
        return self._stated_count() or super().count(file, run)

    def read(self, file: int, run: Run) -> Iterator[Rows]:
        return self._read(run, secrets.randbits(64))

    def read_pass(self, file: int, at: Pass) -> Iterator[Rows]:
        return self._read(at.run, derive(at.draw_key, "source"))

    def _describe(self, first: int, row: int) -> str:
        return f"item {first + row} of {name_of(self._source)}"

    def _read(self, run: Run, key: int) -> Iterator[Rows]:
        pace, position = Pace(), 0
        with closing(Pump(_drawing(self._passes.rows(run.probing), key), run, self)) as pump:
            try:
                while rows := pump.take(pace.rows):
                    block = self._columns.block(rows)
                    pace.record(len(rows), 0, block.nbytes)
                    if len(block):
                        yield Held(block, partial(self._describe, position))
                    position += len(block)
                    if block.failure:
                        raise block.failure
            except (SinglePassError, StoppedError):
                raise
            except Exception as error:
                raise StepFailure(NAME, error).explain(self._describe(position, 0)) from error
