"""Transforms that lengthen, shorten or join rows, of numbers or of strings."""

from collections.abc import Sequence
from dataclasses import replace
from types import EllipsisType
from typing import Any

import numpy as np

from feedline import arguments
from feedline.blocks.block import join_columns
from feedline.blocks.column import Array, Column
from feedline.blocks.convert import capture, column_of_values
from feedline.blocks.elements import canonical, for_each_shape, rearranged
from feedline.blocks.padding import pad
from feedline.blocks.strided import Strided
from feedline.blocks.text import Text
from feedline.draws import Draws
from feedline.plan.describe import plain
from feedline.transforms.base import BlockTransform, ColumnTransform
from feedline.transforms.constants import Constant, check_constant

Selection = int | list[int] | slice | EllipsisType | None


class PadEnd(ColumnTransform):
    """Fill or cut the end of each axis to `pad_shape`. None leaves an axis as it is."""

    def __init__(self, pad_shape: Sequence[int | None], pad_value: Constant | None = None) -> None:
        if not isinstance(pad_shape, list | tuple):
            raise arguments.wrong_type("pad_shape", "a list", pad_shape)
        self.pad_shape = [
            None if side is None else arguments.integer("each of pad_shape", side, 1)
            for side in pad_shape
        ]
        self.pad_value = None if pad_value is None else check_constant("pad_value", pad_value)

    def apply_column(self, column: Column, draws: Draws) -> Column:
        if not column.row_type(0).shape:
            return column
        # To `pad`, None means the longest row's side, so it must not see rows that differ.
        return for_each_shape(column, self._pad) if None in self.pad_shape else self._pad(column)

    def _pad(self, column: Column) -> Column:
        value = self.pad_value
        # As an array, a number is cast alike by NumPy 1 and 2.
        filler = np.array(value) if isinstance(value, int | float) else value
        return pad(canonical(column), self.pad_shape, filler)


def _check_selection(value: object) -> list[int] | slice:
    if value is None or value is Ellipsis or value is True:
        return slice(None)
    if isinstance(value, slice):
        bounds = [
            None if each is None else arguments.integer("each part of a slice", each)
            for each in (value.start, value.stop, value.step)
        ]
        if bounds[2] == 0:
            raise ValueError("a slice's step must not be 0")
        return slice(*bounds)
    return arguments.integers("slices", value if isinstance(value, list | tuple) else [value])


def _cropped(column: Text | Strided, runs: Sequence[slice]) -> Column:
    """Slices of step 1, on rows of any shapes at once."""
    if isinstance(column, Text):
        return replace(column, spans=_cropped(Strided.of(column.spans), runs))
    for axis, run in enumerate(runs):
        sides, which = np.unique(column.shapes[:, axis], return_inverse=True)
        starts, stops, _ = np.array(list(map(run.indices, sides.tolist())))[which].T
        column = column.crop(axis, starts, (stops - starts).clip(0))
    return column


class Slice(ColumnTransform):
    """Select along the leading axes, one for each argument. No axis is dropped.

    An argument is an index, a list of them, a slice, or None or `...` for the whole axis.
    """

    def __init__(self, *slices: Selection) -> None:
        self.slices = list(map(_check_selection, slices))

    def identity(self) -> Any:
        return [self.name, list(map(repr, self.slices))]

    def apply_column(self, column: Column, draws: Draws) -> Column:
        if len(column.row_type(0).shape) < len(self.slices):
            raise ValueError(f"cannot slice {len(self.slices)} axes of {column.row_type(0)}")
        runs = [each for each in self.slices if isinstance(each, slice) and each.step in (None, 1)]
        if len(runs) == len(self.slices) and not column.is_uniform():
            return _cropped(canonical(column), runs)
        return for_each_shape(column, lambda rows: rearranged(rows, self._select))

    def _select(self, rows: Array) -> Array:
        for axis, selection in enumerate(self.slices, 1):
            side = rows.shape[axis]
            if isinstance(selection, list) and not all(-side <= at < side for at in selection):
                raise IndexError(f"{selection} is out of range for axis {axis - 1}, of size {side}")
            rows = rows[(slice(None),) * axis + (selection,)]
        return rows


def _check_affix(name: str, value: object) -> Array | None:
    if value is None:
        return None
    if (array := arguments.instance(name, value, np.ndarray)).ndim != 1:
        raise ValueError(f"{name} must have one axis, not shape {array.shape}")
    captured: Array = capture(array)
    return captured


def _merged(pieces: Strided, count: int) -> Strided:
    """Each run of `count` rows as one, along their first axis."""
    packed = pieces.compact()
    shapes = packed.shapes[::count].copy()
    shapes[:, 0] = packed.shapes[:, 0].reshape(-1, count).sum(axis=1)
    return Strided.packed(packed.buffer, shapes)


class Concatenate(BlockTransform):
    """Join `prepend`, the input columns and `append`, which have one axis and one dtype."""

    def __init__(
        self, axis: int = 0, prepend: Array | None = None, append: Array | None = None
    ) -> None:
        self.axis = arguments.integer("axis", axis, -1, 0)
        self.prepend = _check_affix("prepend", prepend)
        self.append = _check_affix("append", append)

    def identity(self) -> Any:
        affixes = [self.prepend, self.append]
        return [
            self.name,
            [each is not None and [str(each.dtype), plain(each)] for each in affixes],
        ]

    def apply(self, columns: Sequence[Column], draws: Draws) -> Sequence[Column]:
        count = len(columns[0])
        before, after = (
            [] if each is None else [canonical(column_of_values([each])).take(np.zeros(count, int))]
            for each in (self.prepend, self.append)
        )
        pieces = [*before, *map(canonical, columns), *after]
        types = [piece.row_type(0) for piece in pieces]
        if any(len(shape) != 1 or dtype != types[0].dtype for dtype, shape in types):
            raise TypeError(f"expected one dtype and one axis, got {', '.join(map(str, types))}")
        row_by_row = np.arange(len(pieces) * count).reshape(-1, count).T.ravel()
        joined = canonical(join_columns(pieces).take(row_by_row))
        if isinstance(joined, Text):
            return [replace(joined, spans=_merged(Strided.of(joined.spans), len(pieces)))]
        return [_merged(joined, len(pieces))]
