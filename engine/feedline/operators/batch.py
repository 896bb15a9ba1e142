"""`batch`: groups row numbers, then fetches each group's rows straight into one array."""

from __future__ import annotations

import sys
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline import arguments
from feedline.blocks.block import Block, join, join_columns
from feedline.blocks.column import Column, Index, starts_of
from feedline.blocks.listed import Listed
from feedline.blocks.padding import Padding, pad_columns
from feedline.blocks.text import Text
from feedline.blocks.unstacked import Unstacked, join_bytes, settle_bytes
from feedline.errors import ShapeError, TransformError, summary
from feedline.plan.describe import plain
from feedline.plan.node import Node, Pass
from feedline.plan.rows import Arranged, Rows, Site, Swap, fetch, joined
from feedline.runtime.pace import Pace
from feedline.runtime.run import Run
from feedline.runtime.sharing import in_pieces

# A batch whose rows take longer than this to make is made in pieces. That bounds the memory of
# what lies below it, such as full-size photos that are about to be cropped.
_PIECE_SECONDS = 0.1
# Kept from one iterator to the next, since a batch that is made in pieces is copied twice.
_piece_paces: weakref.WeakKeyDictionary[Batching, Pace] = weakref.WeakKeyDictionary()


@dataclass(frozen=True)
class BatchInfo:
    """What a callable `batch_size` and a `per_batch_map` are told."""

    batch_num: int
    epoch_num: int

    def get_batch_num(self) -> int:
        """Counts from 0 in each pass."""
        return self.batch_num

    def get_epoch_num(self) -> int:
        """Counts the iterator's epochs, not repeats."""
        return self.epoch_num


class Batching(Node):
    """A step that stacks groups of rows. Subclasses decide the groups."""

    def __init__(self, input: Node, workers: int | None, pad_info: Padding | None) -> None:
        super().__init__(input)
        self.workers = workers or 0
        self.pad_info = pad_info

    def column_names(self, run: Run) -> tuple[str, ...]:
        if self.pad_info:
            self.locate(list(self.pad_info), run)
        return self.input.column_names(run)

    @property
    def stacks_plainly(self) -> bool:
        """Whether `collate` only stacks, so that several batches can be stacked at once."""
        return self.pad_info is None

    def rework(self, rows: Block, number: int, at: Pass) -> Sequence[Column]:
        """The columns of batch `number`, ready to be stacked."""
        if self.pad_info is None:
            return rows.columns
        return pad_columns(rows, self.input.column_names(at.run), self.pad_info).columns

    def collate(self, rows: Block, number: int, at: Pass) -> Block:
        """The rows of batch `number`, as one row."""
        columns = self.rework(rows, number, at)
        for name, column in zip(self.column_names(at.run), columns, strict=True):
            if not column.is_uniform():
                types = list(dict.fromkeys(map(column.row_type, range(len(column)))))
                encoded = all(each.dtype == np.uint8 and len(each.shape) == 1 for each in types)
                remedy = (
                    ". If they are encoded images, map vision.Decode() first" if encoded else ""
                )
                raise ShapeError(
                    f"{self.name}: the rows of column {name!r} in batch {number} differ in shape "
                    f"or dtype, so their number of elements does not match: {types[0]}, then "
                    f"{types[1]}. Resize or cast them, or use padded_batch{remedy}"
                )
        return Block([column.stack(len(column)) for column in columns])

    def keeps_rows_before(self, failure: Exception) -> bool:
        """Whether the rows before a failure make a short, last batch."""
        return False

    def fetch_in_pieces(self, rows: Rows, picks: Index, run: Run) -> Block:
        pace = _piece_paces.get(self) or _piece_paces.setdefault(
            self, Pace(sys.maxsize, _PIECE_SECONDS)
        )
        settle, merge = (
            (settle_bytes, join_bytes) if run.unstacked is self else (Block.settle, join)
        )

        def compute(span: slice) -> Block:
            run.check_running()
            some, began = picks[span], time.perf_counter()
            piece = fetch(rows, some)
            pace.record(len(some), time.perf_counter() - began)
            return piece if len(some) == len(picks) else settle(piece)

        if len(picks) <= pace.rows:
            return compute(slice(None))
        return merge(in_pieces(run, self, len(picks), pace, compute))


class Batches(Arranged):
    """Batch i holds the rows of `inner` from `bounds[i]` up to `bounds[i + 1]`."""

    def __init__(self, inner: Rows, bounds: Index, node: Batching, at: Pass, first: int) -> None:
        super().__init__(len(bounds) - 1)
        self._inner, self._bounds = inner, bounds
        self._node, self._at, self._first = node, at, first

    def describe(self, row: int) -> str:
        return f"batch {self._first + row}"

    def site(self, picks: Index) -> Site:
        if self._node.serial:
            return Site.DRIVER
        return Site.WORKER if self._node.calls_python else Site.WITH_INPUTS

    def with_inputs(self, picks: Index, swap: Swap) -> Rows:
        return self.replaced(_inner=swap(self._inner, self._members(picks)[0]))

    def _members(self, picks: Index) -> tuple[Index, Index, Index]:
        """The rows of some batches, where each batch begins among them, and its size."""
        starts = self._bounds[picks]
        sizes = self._bounds[picks + 1] - starts
        offsets = starts_of(sizes)
        return np.repeat(starts - offsets, sizes) + np.arange(sizes.sum()), offsets, sizes

    def fetch(self, picks: Index) -> Block:
        node = self._node
        wanted, offsets, sizes = self._members(picks)
        rows = node.fetch_in_pieces(self._inner, wanted, self._at.run)
        regular = node.stacks_plainly and not rows.failure and (sizes == sizes[0]).all()
        if regular and all(column.is_uniform() for column in rows.columns):
            if self._at.run.unstacked is node:
                return Block([Unstacked.of(column, int(sizes[0])) for column in rows.columns])
            return Block([column.stack(int(sizes[0])) for column in rows.columns])
        batches, failure = [], rows.failure
        for pick, offset, size in zip(
            picks.tolist(), offsets.tolist(), sizes.tolist(), strict=True
        ):
            batch = rows.take(slice(offset, offset + size))
            if len(batch) < size and not (batch and failure and node.keeps_rows_before(failure)):
                break
            try:
                batches.append(node.collate(batch, self._first + pick, self._at).columns)
            except Exception as error:
                failure = error
                break
        return Block([_side_by_side(each) for each in zip(*batches, strict=True)], failure)


def _side_by_side(batches: Sequence[Column]) -> Column:
    """Finished batches as one column, without copying their numbers again."""
    if len(batches) == 1 or all(isinstance(batch, Text) for batch in batches):
        return join_columns(batches)
    return Listed.join(batches)


class Batch(Batching):
    def __init__(
        self,
        input: Node,
        batch_size: int | Callable[[BatchInfo], int],
        drop_remainder: bool,
        workers: int | None = None,
        pad_info: Padding | None = None,
    ) -> None:
        super().__init__(input, workers, pad_info)
        self.batch_size, self.drop_remainder = batch_size, drop_remainder

    @property
    def name(self) -> str:
        return "batch"

    def arguments(self, run: Run) -> Any:
        return plain([self.batch_size, self.drop_remainder, self.pad_info])

    def size(self, at: Pass) -> int | None:
        rows = self.input.size(at)
        if rows is None or callable(self.batch_size):
            return None
        return rows // self.batch_size if self.drop_remainder else -(-rows // self.batch_size)

    def may_end_short(self, at: Pass) -> bool:
        if callable(self.batch_size):
            return True
        if self.drop_remainder or self.input.endless:
            return False
        rows = self.input.size(at)
        return rows is None or rows % self.batch_size > 0

    def _size_of(self, number: int, at: Pass) -> int:
        if not callable(self.batch_size):
            return self.batch_size
        try:
            return arguments.integer("its result", self.batch_size(BatchInfo(number, at.epoch)), 1)
        except Exception as error:
            raise TransformError(f"batch: batch_size failed: {summary(error)}") from error

    def parts(self, at: Pass) -> Iterator[Rows]:
        waiting: list[Rows] = []
        count = number = size = 0
        rows_each = 1 if callable(self.batch_size) else self.batch_size
        for part in self.input.parts(at.below_batch(rows_each)):
            waiting.append(part)
            count += len(part)
            while count and count >= (size := size or self._size_of(number, at)):
                rows = joined(waiting)
                end = size if callable(self.batch_size) else count - count % size
                yield Batches(rows, np.arange(0, end + 1, size), self, at, number)
                number += end // size
                count -= end
                # Fewer than a batch waited before this part, so what is left lies within it.
                waiting = [part.window(len(part) - count, len(part))] if count else []
                size = 0
        if count and not self.drop_remainder:
            yield Batches(joined(waiting), np.array([0, count]), self, at, number)
