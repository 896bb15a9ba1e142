"""Sparse values in coordinate form."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from feedline.blocks.column import Array


class SparseTensor:
    """`values[i]` lies at `indices[i]` in an array of `dense_shape` that is otherwise zero."""

    def __init__(self, indices: ArrayLike, values: ArrayLike, dense_shape: ArrayLike) -> None:
        self.values = np.array(values)
        self.dense_shape = np.array(dense_shape, np.int64)
        self.indices = np.array(indices, np.int64)
        expected = (self.values.size, self.dense_shape.size)
        if not self.values.size:
            self.indices = self.indices.reshape(expected)
        if self.values.ndim != 1 or self.dense_shape.ndim != 1 or self.indices.shape != expected:
            raise ValueError(
                "SparseTensor needs indices of shape (n, rank), n values and a dense_shape of rank "
                f"entries, not {self.indices.shape}, {self.values.shape} and {dense_shape!r}"
            )
        if ((self.indices < 0) | (self.indices >= self.dense_shape)).any():
            raise ValueError(f"SparseTensor indices lie outside dense_shape {self.shape}")

    @classmethod
    def stack(cls, rows: Sequence[SparseTensor]) -> SparseTensor:
        """One tensor whose first index says which of `rows` a value came from."""
        owners = np.repeat(np.arange(len(rows)), [len(row.values) for row in rows])
        indices = np.column_stack([owners, np.concatenate([row.indices for row in rows])])
        values = np.concatenate([row.values for row in rows])
        return cls(indices, values, (len(rows), *rows[0].shape))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.dense_shape.tolist())

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.values.dtype

    @property
    def nbytes(self) -> int:
        return self.indices.nbytes + self.values.nbytes

    def copy(self) -> SparseTensor:
        return SparseTensor(self.indices, self.values, self.dense_shape)

    def to_dense(self) -> Array:
        dense = np.zeros(self.shape, self.dtype)
        dense[tuple(self.indices.T)] = self.values
        return dense

    def __repr__(self) -> str:
        return f"SparseTensor({self.indices.tolist()}, {self.values.tolist()}, {self.shape})"
