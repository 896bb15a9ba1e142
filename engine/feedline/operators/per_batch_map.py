"""`batch(per_batch_map=...)`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from feedline.blocks.block import Block
from feedline.blocks.column import Column
from feedline.blocks.convert import capture, column_of_values
from feedline.blocks.padding import Padding
from feedline.execution.workers import take_turn
from feedline.operators.batch import Batch, BatchInfo
from feedline.operators.layout import Layout
from feedline.plan.describe import name_of, plain
from feedline.plan.node import Node, Pass
from feedline.runtime.run import Run
from feedline.transforms.function import call_once


class MappedBatch(Batch):
    """Gives a function each input column's rows as a list, and stacks the lists it returns."""

    calls_python = True

    def __init__(
        self,
        input: Node,
        batch_size: int | Callable[[BatchInfo], int],
        drop_remainder: bool,
        workers: int | None,
        pad_info: Padding | None,
        function: Callable[..., Any],
        input_columns: Sequence[str] | None,
        output_columns: Sequence[str] | None,
    ) -> None:
        super().__init__(input, batch_size, drop_remainder, workers, pad_info)
        self.workers = workers
        self.function = function
        self.input_columns, self.output_columns = input_columns, output_columns
        self._ordinal = self.next_ordinal("per_batch_map")

    def arguments(self, run: Run) -> Any:
        own = plain([self.function, self.input_columns, self.output_columns])
        return [super().arguments(run), own]

    def _layout(self, run: Run) -> Layout:
        inputs = self.input_columns or self.input.column_names(run)
        return Layout.of(self, inputs, self.output_columns, run)

    def column_names(self, run: Run) -> tuple[str, ...]:
        super().column_names(run)
        return self._layout(run).names

    @property
    def stacks_plainly(self) -> bool:
        return False

    def rework(self, rows: Block, number: int, at: Pass) -> Sequence[Column]:
        columns, layout = super().rework(rows, number, at), self._layout(at.run)
        inputs = [columns[place].values() for place in layout.inputs]
        draws = self.draws(at, np.array([number])).named("per_batch_map", self._ordinal)

        def call() -> list[Column]:
            with take_turn(self, at.run):
                result = self.function(*inputs, BatchInfo(number, at.epoch))
                return list(map(_column, result if isinstance(result, tuple) else [result]))

        outputs = call_once(call, name_of(self.function), draws, f"batch {number}")
        return layout.arrange(columns, outputs, name_of(self.function))


def _column(rows: Any) -> Column:
    if not isinstance(rows, list | tuple | np.ndarray) or not len(rows):
        raise TypeError(f"expected a non-empty list of rows for each column, got {rows!r:.80}")
    return column_of_values(list(map(capture, rows)))
