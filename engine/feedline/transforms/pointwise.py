"""Transforms in which each value depends on one input value and, at most, its channel."""

import operator
import weakref
from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np

from feedline import arguments
from feedline.blocks.column import Array, Column, Dense, NumericColumn
from feedline.blocks.convert import column_of_values
from feedline.blocks.listed import Listed
from feedline.blocks.strided import Strided
from feedline.draws import Draws
from feedline.transforms.base import ColumnTransform

_EVERY_BYTE = np.arange(256, dtype=np.uint8)[None]
# Each transform's latest table, with all that it was made from. Every block needs the same one.
_latest: weakref.WeakKeyDictionary["Pointwise", tuple[list[Any], Array]]
_latest = weakref.WeakKeyDictionary()


class Pointwise(ColumnTransform):
    """On uint8 images the formula is run on the 256 possible bytes, and makes a table."""

    # The channels that the formula tells apart, and their axis, counted from the last.
    _channels = 1
    _channel_axis = -1

    @abstractmethod
    def formula(self, values: Array) -> Array:
        """A new array. `values` may have any leading axes."""

    def apply_column(self, column: Column, draws: Draws) -> Column:
        # Packing also refuses what is no array, such as a sparse value.
        if isinstance(column, Listed) and column.row_type(0).dtype.kind not in "SU":
            column = Strided.of(column)
        dtype, shape = column.row_type(0)
        if len(shape) >= 2 and dtype.kind in "biuf":
            tabled = isinstance(column, Strided) and column.table is not None
            if tabled or dtype == np.uint8:
                return self._tabulate(Strided.of(column), draws)
        if dtype.kind not in "SU" and isinstance(column, NumericColumn) and column.is_uniform():
            self._check_channels(np.array([shape], np.int64))
            return Dense(self.formula(column.array()))
        if dtype.kind in "SU" or self._channels > 1:
            return column_of_values([self._apply_row(row) for row in column.views()])
        packed = Strided.of(column).compact()
        return replace(packed, buffer=self.formula(packed.buffer))

    def _apply_row(self, row: Array) -> Array:
        self._check_channels(np.array([row.shape], np.int64))
        return np.asarray(self.formula(row))

    def _check_channels(self, shapes: Array) -> None:
        if self._channels > 1 and (
            shapes.shape[1] < 3 or (shapes[:, self._channel_axis] != self._channels).any()
        ):
            shape = tuple(shapes[-1].tolist())
            first = len(shape) >= 3 and shape[-3] == self._channels != shape[self._channel_axis]
            remedy = (
                ". If channels come first, as after ToTensor, pass is_hwc=False" if first else ""
            )
            raise ValueError(
                f"expected {self._channels} channels along axis {self._channel_axis}, "
                f"got shape {shape}{remedy}"
            )

    def _tabulate(self, view: Strided, draws: Draws) -> Column:
        self._check_channels(view.shapes[:1] if view.is_uniform() else view.shapes)
        table = _EVERY_BYTE if view.table is None else view.table
        axis = view.channel_axis if self._channels == 1 else self._channel_axis
        if len(table) > 1 and view.channel_axis != axis:
            return self.apply_column(view.compact(), draws)
        origin, latest = [table, *vars(self).values()], _latest.get(self)
        if not latest or not all(map(operator.is_, origin, latest[0])):
            _latest[self] = latest = origin, self._next_table(table)
        return view.through(latest[1], axis)

    def _next_table(self, table: Array) -> Array:
        if self._channels == 1:
            return self.formula(table)
        # A tiny image that holds every byte in every channel.
        axis = self._channel_axis
        image = np.moveaxis(np.broadcast_to(table, (self._channels, 256))[:, None], 0, axis)
        return np.moveaxis(self.formula(image), axis, 0)[:, 0]


class TypeCast(Pointwise):
    """Convert values as NumPy's `astype` does."""

    def __init__(self, data_type: Any) -> None:
        self.data_type = arguments.dtype("data_type", data_type)

    def formula(self, values: Array) -> Array:
        return values.astype(self.data_type)

    def apply_column(self, column: Column, draws: Draws) -> Column:
        if self.data_type.kind in "SU":
            return column_of_values([self._apply_row(np.asarray(row)) for row in column.views()])
        return super().apply_column(column, draws)
