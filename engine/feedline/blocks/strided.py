"""Rows as windows on one buffer. Picking, cropping, flipping and transposing move no data."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from feedline.blocks import pool
from feedline.blocks.column import (
    Array,
    Column,
    Dense,
    Index,
    NumericColumn,
    Picks,
    RowType,
    read_only,
    starts_of,
)


def _as_bits(array: Array) -> Array:
    """The kernels only move values, so one compiled form serves all dtypes of a width."""
    return array.view("c16" if array.itemsize == 16 else f"u{array.itemsize}")


def alike(line: Sequence[int] | Index, count: int) -> Index:
    """The same shape or strides for `count` rows. Work on it costs the same for any count."""
    once = np.array(line, np.int64).tobytes()
    return np.ndarray((count, len(line)), np.int64, once, strides=(0, 8))


def _is_alike(lines: Index) -> bool:
    return len(lines) > 0 and not lines.strides[0]


def _picked(lines: Index, picks: Picks) -> Index:
    if isinstance(picks, slice):
        return lines[picks]
    return alike(lines[0], len(picks)) if _is_alike(lines) else lines.take(picks, axis=0)


def _reordered(lines: Index, axes: list[int]) -> Index:
    return alike(lines[0, axes], len(lines)) if _is_alike(lines) else lines[:, axes]


def _for_kernel(lines: Index, filler: int) -> Index:
    """With three axes at least, and only one line if all are alike."""
    distinct = lines[:1] if _is_alike(lines) else lines
    padded = np.full((len(distinct), max(lines.shape[1], 3)), filler, np.int64)
    padded[:, padded.shape[1] - lines.shape[1] :] = distinct
    return padded


@dataclass(frozen=True, eq=False)
class Strided(NumericColumn):
    """Row i has `shapes[i]` and begins at `buffer[starts[i]]`. All counts are in elements.

    Without `strides` each row lies in C order. With a `table` of shape (channels, 256), a stored
    byte b stands for `table[channel, b]`, the channel being its place along `channel_axis`, which
    counts from the last axis. A table of one channel serves them all.
    The kernels check no bounds: whoever makes a column keeps its windows inside the buffer.
    """

    buffer: Array
    starts: Index
    shapes: Index
    strides: Index | None = None
    table: Array | None = None
    channel_axis: int = -1

    @classmethod
    def packed(cls, buffer: Array, shapes: Index) -> Strided:
        """Rows that lie end to end."""
        return cls(buffer, starts_of(shapes.prod(axis=1)), shapes)

    @classmethod
    def of(cls, column: Column) -> Strided:
        """A numeric column, whose rows share a dtype and a rank, in this form."""
        if isinstance(column, Strided):
            return column
        if isinstance(column, Dense):
            array = np.ascontiguousarray(column.array())
            starts = np.arange(len(array)) * array[0].size
            return cls(array.reshape(-1), starts, alike(array.shape[1:], len(array)))
        rows = [np.asarray(row) for row in column.views()]
        if rows[0].dtype.kind == "O":
            raise TypeError(f"expected arrays, got {type(rows[0].item()).__name__}")
        if rows[0].dtype.kind not in "biufc":
            raise TypeError(f"expected numbers, got {column.row_type(0)}")
        buffer = pool.empty((sum(row.size for row in rows),), rows[0].dtype)
        np.concatenate(rows, axis=None, out=buffer)
        return cls.packed(buffer, np.array([row.shape for row in rows], np.int64))

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def dtype(self) -> np.dtype[Any]:
        return (self.buffer if self.table is None else self.table).dtype

    @property
    def rank(self) -> int:
        return int(self.shapes.shape[1])

    @property
    def sizes(self) -> Index:
        if _is_alike(self.shapes):
            return np.full(len(self), math.prod(self.shapes[0].tolist()))
        # Several times faster than a product along so short an axis.
        return math.prod(self.shapes.T, start=np.ones(len(self), np.int64))

    @property
    def nbytes(self) -> int:
        return int(self.sizes.sum()) * self.dtype.itemsize

    def steps(self) -> Index:
        """A new array of each row's strides."""
        if self.strides is not None:
            return self.strides.copy()
        steps = np.ones(self.shapes.shape, np.int64)
        for axis in range(self.rank - 1, 0, -1):
            steps[:, axis - 1] = steps[:, axis] * self.shapes[:, axis]
        return steps

    def _shared_steps(self) -> Index:
        return self.steps() if self.strides is None else self.strides

    def row_type(self, row: int) -> RowType:
        return RowType(self.dtype, tuple(self.shapes[row].tolist()))

    def is_uniform(self) -> bool:
        shapes = self.shapes
        return _is_alike(shapes) or shapes[1:].tobytes() == shapes[:-1].tobytes()

    def take(self, picks: Picks) -> Strided:
        strides = None if self.strides is None else _picked(self.strides, picks)
        starts, shapes = self.starts[picks], _picked(self.shapes, picks)
        return replace(self, starts=starts, shapes=shapes, strides=strides)

    def crop(self, axis: int, offsets: Index, lengths: Index | int) -> Strided:
        """Keep `lengths` places along an axis, from `offsets`. The window must fit."""
        view = self._free_along(axis)
        steps, shapes = view.steps(), view.shapes.copy()
        shapes[:, axis] = lengths
        starts = view.starts + offsets * steps[:, axis]
        return replace(view, starts=starts, shapes=shapes, strides=steps)

    def flip(self, axis: int, chosen: Array) -> Strided:
        """Reverse an axis in the rows where `chosen` is true."""
        view = self._free_along(axis)
        steps = view.steps()
        starts = view.starts + chosen * (view.shapes[:, axis] - 1).clip(0) * steps[:, axis]
        steps[chosen, axis] *= -1
        return replace(view, starts=starts, strides=steps)

    def transpose(self, order: Sequence[int]) -> Strided:
        """Reorder the last three axes or fewer; `order` counts from the last axis."""
        axes = [*range(-self.rank, -len(order)), *order]
        moved = axes.index(self.channel_axis) - self.rank
        shapes, steps = _reordered(self.shapes, axes), _reordered(self._shared_steps(), axes)
        return replace(self, shapes=shapes, strides=steps, channel_axis=moved)

    def through(self, table: Array, channel_axis: int) -> Strided:
        """The same stored bytes, standing for other values."""
        return replace(self, table=table, channel_axis=channel_axis)

    def _free_along(self, axis: int) -> Strided:
        """These rows, with no table that depends on the place along an axis."""
        by_channel = self.table is not None and len(self.table) > 1
        return (
            self.compact() if by_channel and (axis - self.channel_axis) % self.rank == 0 else self
        )

    def write(self, out: Array) -> None:
        from feedline.blocks import copy_kernels

        # Contiguous arguments of fixed types keep Numba to one compiled form per item width.
        source, target = read_only(_as_bits(self.buffer)), _as_bits(out.reshape(-1))
        starts = np.array(self.starts, np.int64)
        if self._is_plain():
            itemsize = self.buffer.itemsize
            copy_kernels.copy_runs(
                source.view(np.uint8),
                starts * itemsize,
                self.sizes * itemsize,
                target.view(np.uint8),
            )
            return
        shapes, steps = _for_kernel(self.shapes, 1), _for_kernel(self._shared_steps(), 0)
        table = None if self.table is None else _as_bits(self.table.flatten())
        copy_kernels.copy_windows(source, starts, shapes, steps, table, self.channel_axis, target)

    def write_leading(self, out: Array) -> None:
        """Copy what fits of each row to the start of its row in a C-contiguous array."""
        from feedline.blocks import copy_kernels

        plain = self if self._is_plain() else self.compact()
        source, target = read_only(plain.buffer.view(np.uint8)), out.reshape(-1).view(np.uint8)
        starts, sizes = plain.starts * out.itemsize, plain.sizes * out.itemsize
        copy_kernels.copy_runs_apart(source, starts, sizes, target)

    def _is_plain(self) -> bool:
        """Whether each row's values lie in the buffer as they are, in C order."""
        return self.strides is None and self.table is None

    def _is_own_and_plain(self) -> bool:
        return self._is_plain() and self.buffer.flags.writeable

    def compact(self) -> Strided:
        """These rows, end to end in a writable buffer that holds nothing else."""
        sizes = self.sizes
        starts, total = starts_of(sizes), int(sizes.sum())
        whole = self._is_own_and_plain() and total == self.buffer.size
        if whole and np.array_equal(starts, self.starts):
            return self
        out = pool.empty((total,), self.dtype)
        self.write(out)
        return Strided(out, starts, self.shapes.copy())

    def array(self) -> Array:
        same = replace(self, shapes=alike(self.shapes[0], len(self)))
        if self._is_own_and_plain():
            return same.compact().buffer.reshape(len(self), *self.shapes[0].tolist())
        return NumericColumn.array(same)

    def settle(self) -> Column:
        return Dense(self.array()) if self.is_uniform() else self.compact()

    def frozen(self) -> Strided:
        return replace(self, buffer=read_only(self.buffer))

    def views(self) -> list[Any]:
        if not self._is_plain():
            return self.settle().views()
        buffer, starts = self.buffer, self.starts.tolist()
        stops = (self.starts + self.sizes).tolist()
        runs = [buffer[start:stop] for start, stop in zip(starts, stops, strict=True)]
        if self.rank == 1:
            return runs
        return [run.reshape(shape) for run, shape in zip(runs, self.shapes.tolist(), strict=True)]

    @classmethod
    def join(cls, columns: Sequence[Strided]) -> Column | None:
        first = columns[0]
        if any((each.dtype, each.rank) != (first.dtype, first.rank) for each in columns):
            return None
        shapes = np.concatenate([each.shapes for each in columns])
        if all(each.buffer is first.buffer and each.table is first.table for each in columns):
            starts = np.concatenate([each.starts for each in columns])
            if all(each.strides is None for each in columns):
                return replace(first, starts=starts, shapes=shapes)
            if first.table is None:
                steps = np.concatenate([each.steps() for each in columns])
                return cls(first.buffer, starts, shapes, steps)
        out = pool.empty((int(shapes.prod(axis=1).sum()),), first.dtype)
        start = 0
        for column in columns:
            stop = start + int(column.sizes.sum())
            column.write(out[start:stop])
            start = stop
        return cls.packed(out, shapes)
