"""`zip` and `concat`."""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from feedline.blocks.block import Block
from feedline.blocks.column import Index
from feedline.errors import ColumnError, ShapeError
from feedline.plan.node import Node, Pass
from feedline.plan.rows import Derived, Rows, Site, Swap, fetch
from feedline.runtime.run import Run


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
        """Shuffled inputs stay in step under a seed, as in MindSpore, or if they share a source."""
        at = at if self.endless else at.bounded()
        sources = Counter(
            node for each in self.inputs for node in {*each.walk()} if not node.inputs
        )
        in_step = at.run.seeded or max(sources.values()) > 1
        for input, branch in super().branches(at):
            order = at.order_key if in_step else branch.order_key
            yield input, replace(branch, order_key=order, shared_order_key=at.shared_order_key)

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

    def with_inputs(self, picks: Index, swap: Swap) -> Rows:
        return _Zipped([swap(side, picks) for side in self._sides])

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
        kinds = _Kinds(self.column_names(at.run))
        for number, (input, branch) in enumerate(self.branches(at)):
            at.run.hints.inputs_begun += number > 0
            for place, part in enumerate(filter(len, input.parts(branch))):
                yield part if place else _Opening(part, kinds, leads=not number)


class _Kinds:
    """The dtypes and ranks in the first row of each dataset of a concat, which must agree."""

    def __init__(self, names: Sequence[str]) -> None:
        self.lock = threading.RLock()
        self._names = names
        self._known: list[str] = []

    def check(self, block: Block, row: int) -> None:
        types = (column.row_type(row) for column in block.columns)
        kinds = [f"{dtype.name} of rank {len(shape)}" for dtype, shape in types]
        with self.lock:
            self._known = self._known or kinds
        for name, known, kind in zip(self._names, self._known, kinds, strict=True):
            if kind != known:
                raise ShapeError(
                    f"concat: column {name!r} is {known} in one dataset and {kind} in another; "
                    "cast or reshape it"
                )


class _Opening(Derived):
    """The part that holds a dataset's first row. That row is checked as it passes, not reread."""

    def __init__(self, inner: Rows, kinds: _Kinds, leads: bool) -> None:
        super().__init__(inner)
        self._kinds, self._leads = kinds, leads

    def site(self, picks: Index) -> Site:
        return Site.WITH_INPUTS if picks.all() else Site.DRIVER

    def with_inputs(self, picks: Index, swap: Swap) -> Rows:
        return swap(self.inner, picks)

    def fetch(self, picks: Index) -> Block:
        if picks[place := int(picks.argmin())]:
            return self.inner.fetch(picks)
        # Later datasets wait for the leader, so that the failure is theirs and follows its rows.
        with self._kinds.lock if self._leads else nullcontext():
            block = self.inner.fetch(picks)
            try:
                if place < len(block):
                    self._kinds.check(block, place)
            except ShapeError as error:
                return block.head(place).or_failure(error)
        return block
