"""Batches that are not written yet, for a reader that has its own place to write them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from feedline.blocks.block import Block, join, join_columns
from feedline.blocks.column import Array, Column, NumericColumn, Picks, RowType
from feedline.blocks.listed import Listed
from feedline.blocks.sparse import SparseTensor
from feedline.blocks.strided import Strided


def holds_numbers(column: Column) -> bool:
    """Whether a uniform column is dense and numeric."""
    if isinstance(column, Listed) and isinstance(column.views()[0], SparseTensor):
        return False
    return column.row_type(0).dtype.kind not in "SU"


@dataclass(frozen=True, eq=False)
class Unstacked(NumericColumn):
    """What `rows.stack(size)` holds."""

    rows: NumericColumn
    size: int

    @classmethod
    def of(cls, rows: Column, size: int) -> Column:
        if isinstance(rows, NumericColumn) and holds_numbers(rows):
            return cls(rows, size)
        return rows.stack(size)

    def __len__(self) -> int:
        return len(self.rows) // self.size

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes

    def row_type(self, row: int) -> RowType:
        dtype, shape = self.rows.row_type(0)
        return RowType(dtype, (self.size, *shape))

    def is_uniform(self) -> bool:
        return True

    def take(self, picks: Picks) -> Column:
        if isinstance(picks, slice):
            start, stop, _ = picks.indices(len(self))
            return self.of(self.rows.take(slice(start * self.size, stop * self.size)), self.size)
        return self.settle().take(picks)

    def settle(self) -> Column:
        return self.rows.stack(self.size).settle()

    def views(self) -> list[Array]:
        return self.settle().views()

    def write(self, out: Array) -> None:
        self.rows.write(out.reshape(len(self.rows), *out.shape[2:]))

    @classmethod
    def join(cls, columns: Sequence[Unstacked]) -> None:
        return None


def split_table(column: NumericColumn) -> tuple[NumericColumn, Array | None, int]:
    """A column's stored bytes, with the table and channel axis that give its values, if any."""
    if isinstance(column, Unstacked):
        rows, table, axis = split_table(column.rows)
        return Unstacked(rows, column.size), table, axis
    if isinstance(column, Strided):
        return replace(column, table=None), column.table, column.channel_axis
    return column, None, -1


def settle_bytes(block: Block) -> Block:
    """As `settle`, but tables stay pending."""
    columns = [
        replace(
            replace(each, table=None).compact(), table=each.table, channel_axis=each.channel_axis
        )
        if isinstance(each, Strided)
        else each.settle()
        for each in block.columns
    ]
    return Block(columns, block.failure)


def _shared_table(columns: Sequence[Column]) -> Strided | None:
    """The first column, if all have its table."""
    first = columns[0]
    if not isinstance(first, Strided) or first.table is None:
        return None
    table = first.table
    same = all(
        isinstance(each, Strided)
        and each.table is not None
        and (each.rank, each.channel_axis, each.dtype)
        == (first.rank, first.channel_axis, first.dtype)
        and np.array_equal(each.table, table)
        for each in columns
    )
    return first if same else None


def join_bytes(blocks: Sequence[Block]) -> Block:
    """As `join`, but a table that all the blocks have stays pending."""
    if len(blocks) == 1 or any(block.failure for block in blocks):
        return join(blocks)
    columns: list[Column] = []
    for pieces in zip(*(block.columns for block in blocks), strict=True):
        if model := _shared_table(pieces):
            stored = Strided.of(
                join_columns([replace(Strided.of(each), table=None) for each in pieces])
            )
            columns.append(replace(stored, table=model.table, channel_axis=model.channel_axis))
        else:
            columns.append(join_columns(pieces))
    return Block(columns)
