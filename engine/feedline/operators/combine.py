"""`zip` and `concat`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from feedline.blocks.block import Block
from feedline.blocks.column import Index
from feedline.errors import ColumnError, ShapeError
from feedline.execution.run import Run
from feedline.plan.node import Node, Pass
from feedline.plan.rows import Derived, Rows, fetch


class _Combining(Node):
    def arguments(self, run: Run) -> Any:
        return None

    def branches(self, at: Pass) -> Iterator[tuple[Node, Pass]]:
        """Each input with keys of its own, so that a dataset used twice is augmented twice."""
        for number, input in enumerate(self.inputs):
            yield input, at.within("branch", number) if number else at


class Zip(_Combining):
    @property
    def endless(self) -> bool:
        return all(input.endless for input in self.inputs)

    def branches(self, at: Pass) -> Iterator[tuple[Node, Pass]]:
        return super().branches(at if self.endless else at.bounded())

    def column_names(self, run: Run) -> tuple[str, ...]:
        return self.distinct([name for input in self.inputs for name in input.column_names(run)])

    def size(self, at: Pass) -> int | None:
        sizes = [input.size(branch) for input, branch in self.branches(at)]
        return None if None in sizes else min(size or 0 for size in sizes)

    def parts(self, at: Pass) -> Iterator[Rows]:
        streams = [filter(len, input.parts(branch)) for input, branch in self.branches(at)]
        heads: list[Rows | None] = [None] * len(streams)
        while True:
            parts = []
            for head, stream in zip(heads, streams, strict=True):
                if (part := head or next(stream, None)) is None:
                    return
                parts.append(part)
            count = min(map(len, parts))
            yield _Zipped([part.window(0, count) for part in parts])
            heads = [part.window(count, len(part)) for part in parts]


class _Zipped(Derived):
    def __init__(self, sides: Sequence[Rows]) -> None:
        super().__init__(sides[0])
        self._sides = sides

    def describe(self, row: int) -> str | None:
        return " and ".join(filter(None, (side.describe(row) for side in self._sides))) or None

    def fetch(self, picks: Index) -> Block:
        blocks = [fetch(side, picks) for side in self._sides]
        shortest = min(blocks, key=len)
        columns = [column for block in blocks for column in block.head(len(shortest)).columns]
        return Block(columns, shortest.failure)


class Concat(_Combining):
    def column_names(self, run: Run) -> tuple[str, ...]:
        first, *others = (input.column_names(run) for input in self.inputs)
        for names in others:
            if names != first:
                raise ColumnError(
                    f"concat: the columns {list(names)} differ from the first dataset's, "
                    f"{list(first)}; use project or rename"
                )
        return first

    def size(self, at: Pass) -> int | None:
        sizes = [input.size(branch) for input, branch in self.branches(at)]
        return None if None in sizes else sum(size or 0 for size in sizes)

    def parts(self, at: Pass) -> Iterator[Rows]:
        first: _Leading | None = None
        leader = None
        for input, branch in self.branches(at):
            for part in filter(len, input.parts(branch)):
                if first is None:
                    first, leader = _Leading(part), branch
                    yield first
                else:
                    yield part if branch is leader else _Matching(part, first, self, at.run)


def _kinds(block: Block) -> list[str]:
    types = (column.row_type(0) for column in block.columns)
    return [f"{dtype.name} of rank {len(shape)}" for dtype, shape in types]


class _Leading(Derived):
    """The first rows of a concat, which set the dtypes and ranks that later datasets must have."""

    kinds: list[str] | None = None

    def fetch(self, picks: Index) -> Block:
        block = self.inner.fetch(picks)
        self.kinds = self.kinds or _kinds(block)
        return block


class _Matching(Derived):
    def __init__(self, inner: Rows, first: _Leading, node: Concat, run: Run) -> None:
        super().__init__(inner)
        self._first, self._node, self._run = first, node, run

    def fetch(self, picks: Index) -> Block:
        block = self.inner.fetch(picks)
        # A resumed run must not read earlier rows, so it checks only if it meets some.
        if not self._first.kinds and not self._run.resumed:
            fetch(self._first, np.zeros(1, np.int64))
        names = self._node.column_names(self._run)
        for name, kind, wanted in zip(names, _kinds(block), self._first.kinds or (), strict=False):
            if kind != wanted:
                raise ShapeError(
                    f"concat: column {name!r} is {wanted} in the first dataset and {kind} in a "
                    "later one; cast or reshape it"
                )
        return block
