"""Transforms that make several columns of one."""

from collections.abc import Sequence

import numpy as np

from feedline.blocks.column import Column
from feedline.blocks.elements import in_rows
from feedline.blocks.strided import Strided
from feedline.draws import Draws
from feedline.transforms.base import BlockTransform, only_column


class Duplicate(BlockTransform):
    """The column twice. Changing one leaves the other as it was."""

    def apply(self, columns: Sequence[Column], draws: Draws) -> Sequence[Column]:
        column = only_column(columns)
        return column.frozen(), column.frozen()


class Unique(BlockTransform):
    """A row's distinct numbers in order, each element's place among them, and their counts."""

    def apply(self, columns: Sequence[Column], draws: Draws) -> Sequence[Column]:
        from feedline.transforms.kernels import group_rows

        packed = Strided.of(only_column(columns)).compact()
        values, sizes = packed.buffer, packed.sizes
        # Floats can be equal and differ in their bits, as zeros and NaNs do.
        keys = values if values.dtype.kind in "biu" else np.unique(values, return_inverse=True)[1]
        lengths, firsts, places, counts = group_rows(keys.astype(np.int64), sizes)
        return (
            in_rows(values[firsts], lengths[:, None]),
            in_rows(places, sizes[:, None]),
            in_rows(counts, lengths[:, None]),
        )
