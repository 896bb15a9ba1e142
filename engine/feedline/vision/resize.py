"""Resizing."""

import enum
from collections.abc import Sequence

import numpy as np

from feedline import arguments
from feedline.blocks.column import Array, Column
from feedline.transforms.base import LibraryTransform, Values
from feedline.vision.sizes import Size, height_and_width


class Inter(enum.Enum):
    """Resampling filters, by OpenCV's names for them."""

    NEAREST = "INTER_NEAREST"
    BILINEAR = LINEAR = "INTER_LINEAR"
    BICUBIC = CUBIC = "INTER_CUBIC"
    AREA = "INTER_AREA"


class Resize(LibraryTransform):
    """Resize to (height, width), or so that the short side is `size`."""

    def __init__(self, size: Size, interpolation: Inter = Inter.BILINEAR) -> None:
        checked = height_and_width("size", size)
        self.size: int | tuple[int, int] = checked if isinstance(size, Sequence) else checked[0]
        self.interpolation = arguments.instance("interpolation", interpolation, Inter)

    def _target(self, height: int, width: int) -> tuple[int, int]:
        if isinstance(self.size, tuple):
            return self.size
        ratio = np.float32(max(height, width)) / np.float32(min(height, width))
        long = int(ratio * np.float32(self.size))
        return (self.size, long) if height < width else (long, self.size)

    def changes_nothing(self, columns: Sequence[Column]) -> bool:
        shapes = [column.row_type(0).shape for column in columns]
        return all(
            len(shape) in (2, 3) and all(shape) and self._target(*shape[:2]) == shape[:2]
            for shape in shapes
        ) and all(column.is_uniform() for column in columns)

    def apply_row(self, values: Values, uniform: Sequence[float]) -> Values:
        return tuple(map(self._resize, values))

    def _resize(self, image: Array) -> Array:
        import cv2

        if image.ndim not in (2, 3):
            raise ValueError(f"expected an image, got shape {image.shape}; is Decode missing?")
        height, width = self._target(*image.shape[:2])
        resized = cv2.resize(
            image, (width, height), interpolation=getattr(cv2, self.interpolation.value)
        )
        return resized.reshape(height, width, *image.shape[2:])
