"""Transforms that make several columns of one."""

from collections.abc import Sequence

import numpy as np

from feedline.blocks.column import Column, starts_of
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
        packed = Strided.of(only_column(columns)).compact()
        values, sizes = packed.buffer, packed.sizes
        rows = np.repeat(np.arange(len(packed)), sizes)
        distinct, codes = np.unique(values, return_inverse=True)
        # A group is one value within one row.
        _, firsts, groups, counts = np.unique(
            rows * len(distinct) + codes, return_index=True, return_inverse=True, return_counts=True
        )
        order = firsts.argsort()
        lengths = np.bincount(rows[firsts], minlength=len(packed))
        places = order.argsort()[groups] - starts_of(lengths)[rows]
        return (
            in_rows(values[firsts[order]], lengths[:, None]),
            in_rows(places.astype(np.int32), sizes[:, None]),
            in_rows(counts[order].astype(np.int32), lengths[:, None]),
        )
