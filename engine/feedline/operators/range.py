"""`range`: the one source that needs no reader of files."""

from typing import Any

from feedline import arguments
from feedline.blocks.block import Block
from feedline.blocks.column import Dense, Index
from feedline.operators.source import IndexedSource
from feedline.plan.readers import IndexedReader, Table
from feedline.runtime.run import Run
from feedline.samplers.builtin import SequentialSampler

_INT64 = (-(2**63), 2**63 - 1)


class _Numbers(Table):
    def __init__(self, numbers: range) -> None:
        super().__init__(len(numbers))
        self._numbers = numbers

    def fetch(self, picks: Index) -> Block:
        return Block([Dense(self._numbers.start + picks * self._numbers.step)])


class RangeReader(IndexedReader):
    name = "range"
    may_be_empty = in_memory = True

    def __init__(self, numbers: range) -> None:
        self.numbers = numbers

    def column_names(self, run: Run) -> tuple[str, ...]:
        return ("value",)

    def arguments(self) -> Any:
        return [self.numbers.start, self.numbers.stop, self.numbers.step]

    def open(self, run: Run) -> Table:
        return _Numbers(self.numbers)


def range_source(start: int, stop: int | None, step: int) -> IndexedSource:
    first, end = (0, start) if stop is None else (start, stop)
    numbers = range(
        arguments.integer("start", first, *_INT64),
        arguments.integer("stop", end, *_INT64),
        arguments.integer("step", step, *_INT64),
    )
    return IndexedSource(RangeReader(numbers), SequentialSampler(), None)
