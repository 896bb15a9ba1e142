"""Transforms that only change which pixel lies where, and so move no data until the batch."""

from abc import abstractmethod

import numpy as np

from feedline.blocks.column import Array, Column, Index
from feedline.blocks.listed import Listed
from feedline.blocks.strided import Strided
from feedline.draws import Draws
from feedline.transforms.base import ColumnTransform
from feedline.vision import checks
from feedline.vision.images import holds_pil, like, not_an_image

HEIGHT, WIDTH = 0, 1


def images_of(column: Column) -> Strided:
    if not holds_pil(column):
        dtype, shape = found = column.row_type(0)
        if len(shape) < 2 or dtype.kind not in "biuf":
            raise not_an_image(found)
    return Strided.of(column)


def image_axes(view: Strided) -> list[int]:
    """The height and width axes."""
    return [-2, -1] if view.rank == 2 else [-3, -2]


def sizes_of(view: Strided) -> Index:
    """Each row's height and width."""
    return view.shapes[:, image_axes(view)]


def same_kind(column: Column, result: Strided) -> Column:
    """The result as PIL images, if that is what the column held."""
    if not holds_pil(column):
        return result
    return Listed(list(map(like, column.views(), result.views())))


def channels_first(view: Strided) -> Strided:
    return view if view.rank == 2 else view.transpose((-1, -3, -2))


class HWC2CHW(ColumnTransform):
    """Move the channel axis before height and width. A 2-D image is unchanged."""

    def apply_column(self, column: Column, draws: Draws) -> Column:
        return channels_first(images_of(column))


class WindowTransform(ColumnTransform):
    @abstractmethod
    def apply_images(self, view: Strided, draws: Draws) -> Strided: ...

    def apply_column(self, column: Column, draws: Draws) -> Column:
        return same_kind(column, self.apply_images(images_of(column), draws))


class Flip(WindowTransform):
    direction: int

    def chosen(self, draws: Draws) -> Array:
        return np.ones(len(draws.positions), bool)

    def apply_images(self, view: Strided, draws: Draws) -> Strided:
        return view.flip(image_axes(view)[self.direction], self.chosen(draws))


class RandomFlip(Flip):
    random = True

    def __init__(self, prob: float = 0.5) -> None:
        self.prob = checks.probability(prob)

    def chosen(self, draws: Draws) -> Array:
        return draws.uniform(1)[:, 0] < self.prob


class HorizontalFlip(Flip):
    """Reverse the width axis."""

    direction = WIDTH


class VerticalFlip(Flip):
    """Reverse the height axis."""

    direction = HEIGHT


class RandomHorizontalFlip(RandomFlip):
    """Reverse the width axis with probability `prob`."""

    direction = WIDTH


class RandomVerticalFlip(RandomFlip):
    """Reverse the height axis with probability `prob`."""

    direction = HEIGHT
