"""Between arrays, PIL images and the layout that networks take."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from feedline import arguments
from feedline.blocks.column import Array, Column
from feedline.draws import Draws
from feedline.transforms.base import LibraryTransform, Values
from feedline.transforms.pointwise import Pointwise
from feedline.vision.geometry.windows import channels_first, images_of
from feedline.vision.images import check_image, to_pil


class ToTensor(Pointwise):
    """`x / 255`, channels first. A 2-D image gains a channel axis."""

    def __init__(self, output_type: Any = np.float32) -> None:
        self.output_type = arguments.dtype("output_type", output_type)
        if self.output_type.kind not in "biuf":
            raise arguments.wrong_type("output_type", "a real dtype", output_type)

    def formula(self, values: Array) -> Array:
        exact = np.float64 if self.output_type == np.float64 else np.float32
        scaled: Array = np.divide(values, 255, dtype=exact)
        return scaled.astype(self.output_type, copy=False)

    def apply_column(self, column: Column, draws: Draws) -> Column:
        view = images_of(column)
        if view.rank > 2:
            return super().apply_column(channels_first(view), draws)
        shapes, strides = (np.insert(each, 0, 1, axis=1) for each in (view.shapes, view.steps()))
        return super().apply_column(replace(view, shapes=shapes, strides=strides), draws)


class ToPIL(LibraryTransform):
    """Turn an array into a PIL image."""

    def apply_row(self, values: Values, uniform: Sequence[float]) -> Values:
        for image in values:
            check_image(image)
        return tuple(map(to_pil, values))


class ToNumpy(LibraryTransform):
    """Turn a PIL image into an array."""

    def apply_row(self, values: Values, uniform: Sequence[float]) -> Values:
        return tuple(map(np.asarray, values))
