"""The column contract, and the column whose rows all share a shape.

Storage that outlives a block (a source's arrays, a cache's mapping) is exposed read-only.
`settle` copies whatever is read-only, which is how callers come to own what they are given.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from feedline.blocks import pool

Array = NDArray[Any]
Index = NDArray[np.int64]
Picks = Index | slice


class RowType(NamedTuple):
    """A row's dtype and shape. Strings have the dtype `str` or `bytes`, with no width."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.dtype.name} of shape {self.shape}"


def read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


def starts_of(sizes: Index) -> Index:
    """Where each run begins, when runs of these sizes lie end to end."""
    return np.cumsum(sizes) - sizes


class Column(ABC):
    """One value for each row of a block. Columns are never empty and never change."""

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def nbytes(self) -> int:
        """The size of the rows' values."""

    @abstractmethod
    def row_type(self, row: int) -> RowType: ...

    @abstractmethod
    def is_uniform(self) -> bool:
        """Whether every row has the same dtype and shape."""

    @abstractmethod
    def take(self, picks: Picks) -> Column: ...

    @abstractmethod
    def settle(self) -> Column:
        """The same rows with all pending work done, in writable memory of their own."""

    @abstractmethod
    def views(self) -> list[Any]:
        """Each row's value, to be read only."""

    def values(self) -> list[Any]:
        """Each row's value, free to be kept or changed."""
        return self.settle().views()

    def frozen(self) -> Column:
        """The same rows, such that `settle` copies them."""
        return self

    @abstractmethod
    def stack(self, size: int) -> Column:
        """Each run of `size` rows as one row. The column must be uniform."""

    @classmethod
    @abstractmethod
    def join(cls, columns: Sequence[Self]) -> Column | None:
        """The rows of all the columns, or None if this class cannot hold them together."""

    def kind_changes(self) -> list[int]:
        """The rows whose dtype, rank or Python type differs from the row before."""
        return []


class NumericColumn(Column):
    """A column that can write its rows into one array."""

    def stack(self, size: int) -> Column:
        array = self.array()
        return Dense(array.reshape(len(self) // size, size, *array.shape[1:]))

    def array(self) -> Array:
        """All rows along a leading axis, to be read only. The column must be uniform."""
        dtype, shape = self.row_type(0)
        out = pool.empty((len(self), *shape), dtype)
        self.write(out)
        return out

    @abstractmethod
    def write(self, out: Array) -> None:
        """Copy the rows of a uniform column into a C-contiguous array."""


class Dense(NumericColumn):
    """One array with a leading row axis."""

    def __init__(self, array: Array) -> None:
        self._array = array

    def __len__(self) -> int:
        return len(self._array)

    @property
    def nbytes(self) -> int:
        return self._array.nbytes

    def row_type(self, row: int) -> RowType:
        return RowType(self._array.dtype, self._array.shape[1:])

    def is_uniform(self) -> bool:
        return True

    def take(self, picks: Picks) -> Column:
        array = self._array
        if isinstance(picks, slice) or not array.flags.c_contiguous:
            return Dense(array[picks])
        out = pool.empty((len(picks), *array.shape[1:]), array.dtype)
        # The default mode would fill a temporary array first.
        return Dense(array.take(picks, axis=0, out=out, mode="clip"))

    def settle(self) -> Column:
        flags = self._array.flags
        return self if flags.writeable and flags.c_contiguous else Dense(super().array())

    def frozen(self) -> Column:
        return Dense(read_only(self._array))

    def views(self) -> list[Any]:
        array = self._array
        return list(array) if array.ndim > 1 else [array[row, ...] for row in range(len(array))]

    def array(self) -> Array:
        return self._array

    def write(self, out: Array) -> None:
        out[...] = self._array

    @classmethod
    def join(cls, columns: Sequence[NumericColumn]) -> Column | None:
        types = {column.row_type(0) for column in columns}
        if len(types) > 1 or not all(column.is_uniform() for column in columns):
            return None
        dtype, shape = types.pop()
        out = pool.empty((sum(map(len, columns)), *shape), dtype)
        start = 0
        for column in columns:
            column.write(out[start : start + len(column)])
            start += len(column)
        return Dense(out)
