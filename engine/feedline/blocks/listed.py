"""The column that per-row calls produce: one object for each row."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline.blocks.column import Array, Column, NumericColumn, Picks, RowType, read_only
from feedline.blocks.sparse import SparseTensor


def _row_type(value: Any) -> RowType:
    if not isinstance(value, np.ndarray | SparseTensor):
        value = np.asarray(value)
    dtype = value.dtype
    return RowType(np.dtype(dtype.kind) if dtype.kind in "SU" else dtype, value.shape)


class Listed(NumericColumn):
    """Arrays, PIL images or sparse tensors, which need not agree in any way."""

    def __init__(self, rows: list[Any]) -> None:
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def nbytes(self) -> int:
        return sum(
            row.nbytes if hasattr(row, "nbytes") else row.width * row.height * len(row.mode)
            for row in self._rows
        )

    def row_type(self, row: int) -> RowType:
        return _row_type(self._rows[row])

    def is_uniform(self) -> bool:
        if self._holds_only_arrays() and len({(row.dtype, row.shape) for row in self._rows}) == 1:
            return True
        return len(set(map(_row_type, self._rows))) == 1

    def _holds_only_arrays(self) -> bool:
        return set(map(type, self._rows)) == {np.ndarray}

    def kind_changes(self) -> list[int]:
        kinds = [
            (row.dtype.kind if row.dtype.kind in "SU" else row.dtype.str, row.ndim)
            if isinstance(row, np.ndarray)
            else getattr(row, "mode", None)
            for row in self._rows
        ]
        return [row for row in range(1, len(kinds)) if kinds[row] != kinds[row - 1]]

    def take(self, picks: Picks) -> Column:
        if isinstance(picks, slice):
            return Listed(self._rows[picks])
        numbers = picks.tolist()
        taken = Listed([self._rows[number] for number in numbers])
        # A function may edit a row in place, which must not reach a repeat of it.
        return taken if len(set(numbers)) == len(numbers) else taken.frozen()

    def settle(self) -> Column:
        return Listed(
            [
                row.copy() if isinstance(row, np.ndarray) and not row.flags.carray else row
                for row in self._rows
            ]
        )

    def frozen(self) -> Column:
        return Listed(
            [read_only(row) if isinstance(row, np.ndarray) else row.copy() for row in self._rows]
        )

    def views(self) -> list[Any]:
        return self._rows

    def stack(self, size: int) -> Column:
        runs = (self._rows[start : start + size] for start in range(0, len(self), size))
        if isinstance(self._rows[0], SparseTensor):
            return Listed([SparseTensor.stack(run) for run in runs])
        if self.row_type(0).dtype.kind in "SU":
            return Listed([np.stack(run) for run in runs])
        return super().stack(size)

    def write(self, out: Array) -> None:
        if out.ndim == 1:
            out[...] = self._rows
        else:
            np.concatenate(self._rows, out=out.reshape(len(out) * out.shape[1], *out.shape[2:]))

    @classmethod
    def join(cls, columns: Sequence[Column]) -> Column:
        return cls([row for column in columns for row in column.views()])

    def as_arrays(self) -> Listed:
        """These rows with PIL images turned into arrays."""
        if self._holds_only_arrays():
            return self
        kept = np.ndarray | SparseTensor
        return Listed([row if isinstance(row, kept) else np.array(row) for row in self._rows])
