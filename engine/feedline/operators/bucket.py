"""`bucket_batch_by_length`."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from feedline.blocks.block import Block
from feedline.blocks.column import Column, Dense, Index
from feedline.blocks.listed import Listed
from feedline.blocks.padding import Padding, pad_columns
from feedline.blocks.strided import Strided
from feedline.blocks.text import Text
from feedline.errors import ShapeError
from feedline.execution.stage import computed
from feedline.operators.batch import Batches, Batching
from feedline.operators.filter import Asking
from feedline.plan.describe import plain
from feedline.plan.node import Node, Pass
from feedline.plan.rows import Held, Joined, Picked, Rows
from feedline.runtime.run import Run


def _lengths(column: Column) -> Index:
    if not column.row_type(0).shape:
        raise ShapeError("bucket_batch_by_length: a scalar has no length; give a length function")
    numbers = column.spans if isinstance(column, Text) else column
    if isinstance(numbers, Listed):
        return np.array([row.shape[0] for row in numbers.as_arrays().views()])
    return Strided.of(numbers).shapes[:, 0]


def _as_length(answer: Any) -> int:
    return operator.index(np.asarray(answer).item())


class _Measuring(Asking):
    @property
    def name(self) -> str:
        return "element_length_function"


class Bucket(Batching):
    """Emits a bucket as soon as it is full, and what is left in bucket order at the end."""

    def __init__(
        self,
        input: Node,
        columns: Sequence[str],
        boundaries: Sequence[int],
        batch_sizes: Sequence[int],
        length_of: Callable[..., int] | None,
        pad_info: Padding | None,
        pad_to_boundary: bool,
        drop_remainder: bool,
    ) -> None:
        if length_of:
            input = _Measuring(input, length_of, _as_length, columns, None)
        super().__init__(input, None, pad_info or {})
        self.columns, self.boundaries, self.batch_sizes = columns, boundaries, batch_sizes
        self.pad_to_boundary, self.drop_remainder = pad_to_boundary, drop_remainder
        self._asks = length_of is not None

    @property
    def name(self) -> str:
        return "bucket_batch_by_length"

    @property
    def random_access(self) -> bool:
        return False

    def arguments(self, run: Run) -> Any:
        sizes = [self.boundaries, self.batch_sizes, self.drop_remainder]
        return plain([self.columns, sizes, self.pad_info, self.pad_to_boundary])

    def size(self, at: Pass) -> None:
        return None

    def column_names(self, run: Run) -> tuple[str, ...]:
        self.locate(self.columns, run)
        return super().column_names(run)

    def _buckets(self, block: Block, run: Run) -> Index:
        """Each row's bucket. With a length function, its answers are the block's last column."""
        if self._asks and isinstance(answers := block.columns[-1], Dense):
            lengths = answers.array()
        else:
            lengths = _lengths(block.columns[self.locate(self.columns, run)[0]])
        return np.searchsorted(self.boundaries, lengths, "right")

    def parts(self, at: Pass) -> Iterator[Rows]:
        waiting, buckets, number = Block(), np.empty(0, np.int64), 0
        parts = self.input.parts(at.below_batch(min(self.batch_sizes)))
        for block in computed(at.run, self, parts):
            rows = Joined([Held(each) for each in (waiting, block) if len(each)])
            buckets = np.concatenate([buckets, self._buckets(block, at.run)])
            full, rest = self._deal(buckets)
            full.sort(key=lambda members: int(members[-1]))
            yield from self._batches(rows, full, at, number)
            number += len(full)
            left = np.sort(np.concatenate(rest))
            waiting = rows.fetch(left).settle() if len(left) else Block()
            buckets = buckets[left]
        if len(waiting) and not self.drop_remainder:
            rest = self._deal(buckets)[1]
            yield from self._batches(Held(waiting), [*filter(len, rest)], at, number)

    def _deal(self, buckets: Index) -> tuple[list[Index], list[Index]]:
        """The rows of each full batch, and those that each bucket has left."""
        full, rest = [], []
        for bucket, size in enumerate(self.batch_sizes):
            members = np.flatnonzero(buckets == bucket)
            end = len(members) - len(members) % size
            full += list(members[:end].reshape(-1, size))
            rest.append(members[end:])
        return full, rest

    def _batches(self, rows: Rows, groups: list[Index], at: Pass, number: int) -> Iterator[Rows]:
        if groups:
            bounds = np.cumsum([0, *map(len, groups)])
            yield Batches(Picked(rows, np.concatenate(groups)), bounds, self, at, number)

    def rework(self, rows: Block, number: int, at: Pass) -> Sequence[Column]:
        names = self.column_names(at.run)
        padding = dict(self.pad_info or dict.fromkeys(names, (None, None)))
        if self.pad_to_boundary:
            bucket = int(self._buckets(rows.head(1), at.run)[0])
            if bucket == len(self.boundaries):
                raise ShapeError(
                    f"{self.name}: a row is at least {self.boundaries[-1]} long, so it has no "
                    "boundary to be padded to; add one, or drop pad_to_bucket_boundary"
                )
            for name, (shape, value) in padding.items():
                if shape is not None:
                    padding[name] = ([side or self.boundaries[bucket] - 1 for side in shape], value)
        return pad_columns(rows.select(range(len(names))), names, padding).columns
