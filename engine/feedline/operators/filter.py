"""`filter`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from feedline.blocks.block import Block
from feedline.blocks.column import Dense, Index
from feedline.operators.map import Dropping, Map, Mapped
from feedline.plan.describe import name_of
from feedline.plan.node import Node, Pass
from feedline.plan.rows import Rows, fetch
from feedline.runtime.run import Run
from feedline.transforms.function import Function


class Asking(Map):
    """A step that asks a function one number about each row, and leaves the rows as they are."""

    def __init__(
        self,
        input: Node,
        function: Callable[..., Any],
        convert: Callable[[Any], int],
        input_columns: Sequence[str] | None,
        workers: int | None,
    ) -> None:
        question = Function(lambda *values: convert(function(*values)), name_of(function))
        super().__init__(input, [question], input_columns, None, workers)

    def input_names(self, run: Run) -> Sequence[str]:
        return self.input_columns or self.input.column_names(run)

    def over(self, rows: Rows, at: Pass, position: int = 0) -> Rows:
        return Answered(rows, self, at, position)


class Answered(Mapped):
    """The rows, with the answers as a last column."""

    def fetch(self, picks: Index) -> Block:
        block = fetch(self.inner, picks).settle()
        if not len(block):
            return block
        places = self.node.layout(self.at.run).inputs
        # Read-only, so that the function is given a copy and cannot edit the rows that go on.
        inputs = Block([block.columns[place].frozen() for place in places])
        answers, kept = self.transform(inputs, picks[: len(block)])
        return Block(
            [*block.take(kept).columns, *answers.columns], answers.failure or block.failure
        )


class Filter(Asking, Dropping):
    def __init__(
        self,
        input: Node,
        predicate: Callable[..., Any],
        input_columns: Sequence[str] | None,
        workers: int | None,
    ) -> None:
        super().__init__(input, predicate, bool, input_columns, workers)

    def over(self, rows: Rows, at: Pass, position: int = 0) -> Rows:
        return _Kept(rows, self, at, position)


class _Kept(Answered):
    def fetch(self, picks: Index) -> Block:
        block = super().fetch(picks)
        if not len(block):
            return block
        *columns, answers = block.columns
        assert isinstance(answers, Dense)
        return Block(columns).take(np.flatnonzero(answers.array())).or_failure(block.failure)
