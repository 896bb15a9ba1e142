"""`OneHot`."""

import numpy as np

from feedline import arguments
from feedline.blocks import pool
from feedline.blocks.column import Column, Dense
from feedline.blocks.elements import for_each_shape
from feedline.blocks.strided import Strided
from feedline.draws import Draws
from feedline.transforms.base import ColumnTransform


class OneHot(ColumnTransform):
    """One label gives shape (C,) and n labels (n, C), in their dtype or, smoothed, in float64."""

    def __init__(self, num_classes: int, smoothing_rate: float = 0.0) -> None:
        self.num_classes = arguments.integer("num_classes", num_classes, 1)
        self.smoothing_rate = arguments.number("smoothing_rate", smoothing_rate, 0, 1)

    def apply_column(self, column: Column, draws: Draws) -> Column:
        return for_each_shape(column, self._encode)

    def _encode(self, column: Column) -> Column:
        row_type = column.row_type(0)
        sides = [side for side in row_type.shape if side != 1]
        if row_type.dtype.kind not in "iu" or len(sides) > 1:
            raise TypeError(f"expected an integer or a list of them, got {row_type}")
        labels = Strided.of(column).compact().buffer
        if (outside := (labels < 0) | (labels >= self.num_classes)).any():
            raise ValueError(
                f"the label {labels[outside][0]} is outside 0..{self.num_classes - 1}; "
                "is num_classes right?"
            )
        rate = self.smoothing_rate
        out = pool.empty((labels.size, self.num_classes), np.float64 if rate else row_type.dtype)
        out.fill(rate / self.num_classes)
        out[np.arange(labels.size), labels] = 1 - rate + rate / self.num_classes
        return Dense(out.reshape(len(column), *sides, self.num_classes))
