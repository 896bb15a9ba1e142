"""Transforms that only change which pixel lies where, and so move no data until the batch."""

import numpy as np

from feedline import arguments
from feedline.blocks.column import Column
from feedline.blocks.strided import Strided
from feedline.draws import Draws
from feedline.transforms.base import ColumnTransform
from feedline.vision.sizes import Size, height_and_width


def _images(column: Column) -> tuple[Strided, int, int]:
    """The column as windows, with its height and width axes."""
    view = Strided.of(column)
    if view.rank < 2:
        raise ValueError(f"expected an image, got {view.row_type(0)}; is Decode missing?")
    return (view, -2, -1) if view.rank == 2 else (view, -3, -2)


class HWC2CHW(ColumnTransform):
    """Move the channel axis before height and width. A 2-D image is unchanged."""

    def apply_column(self, column: Column, draws: Draws) -> Column:
        view, _, _ = _images(column)
        return view if view.rank == 2 else view.transpose((-1, -3, -2))


class RandomHorizontalFlip(ColumnTransform):
    """Reverse the width axis with probability `prob`."""

    random = True

    def __init__(self, prob: float = 0.5) -> None:
        self.prob = arguments.number("prob", prob, 0, 1)

    def apply_column(self, column: Column, draws: Draws) -> Column:
        view, _, width = _images(column)
        return view.flip(width, draws.uniform(1)[:, 0] < self.prob)


class RandomCrop(ColumnTransform):
    """Cut out a window of `size` at a uniformly chosen place."""

    random = True

    def __init__(self, size: Size) -> None:
        self.size = height_and_width("size", size)

    def apply_column(self, column: Column, draws: Draws) -> Column:
        view, *axes = _images(column)
        room = view.shapes[:, axes] - self.size
        if (room < 0).any():
            raise ValueError(f"crop size {self.size} exceeds the image, {view.row_type(-1)}")
        offsets = (draws.uniform(2) * (room + 1)).astype(np.int64)
        for axis, offset, length in zip(axes, offsets.T, self.size, strict=True):
            view = view.crop(axis, offset, length)
        return view
