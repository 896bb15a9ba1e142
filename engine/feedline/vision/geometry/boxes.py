"""Transforms of an image together with its boxes.

A row's boxes have shape (n, 4 or more): x, y, width and height in pixels, then anything.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from feedline.blocks.block import join_columns
from feedline.blocks.column import Array, Column, Index
from feedline.blocks.strided import Strided
from feedline.draws import Draws
from feedline.transforms.base import Values
from feedline.vision.geometry.crop import RandomCrop
from feedline.vision.geometry.resize import RandomResizedCrop, Resize
from feedline.vision.geometry.windows import (
    HEIGHT,
    WIDTH,
    RandomFlip,
    WindowTransform,
    images_of,
    same_kind,
    sizes_of,
)
from feedline.vision.images import size_of

T = TypeVar("T")

# Annotations are often rounded a little past the edge.
_SLACK_PIXELS = 1


def _image_and_boxes(inputs: Sequence[T]) -> tuple[T, T]:
    if len(inputs) != 2:
        raise ValueError(f"expected two input columns, an image and its boxes; got {len(inputs)}")
    return inputs[0], inputs[1]


def _not_boxes(shape: tuple[int, ...]) -> ValueError:
    return ValueError(f"expected boxes of shape (n, 4 or more), got {shape}")


def _checked(boxes: Array, sizes: ArrayLike) -> Array:
    """A copy in floats. `sizes` is the (height, width) of the image, or of each box's image."""
    if boxes.ndim != 2 or boxes.shape[1] < 4:
        raise _not_boxes(boxes.shape)
    boxes = boxes.astype(boxes.dtype if boxes.dtype.kind == "f" else np.float32)
    starts, extents = boxes[:, :2], boxes[:, 2:4]
    limits = np.asarray(sizes)[..., ::-1] + _SLACK_PIXELS
    fits = (starts >= -_SLACK_PIXELS) & (extents >= 0) & (starts + extents <= limits)
    if not fits.all():
        raise ValueError(
            f"box {boxes[fits.all(axis=1).argmin(), :4].tolist()} is out of the image's bounds; "
            "boxes are (x, y, width, height) in pixels"
        )
    return boxes


def _cropped(boxes: Array, corners: ArrayLike, size: Sequence[int]) -> Array:
    """Clip boxes to a crop, in place, and return which of them still show."""
    starts = boxes[:, :2] - np.asarray(corners)[..., ::-1]
    stops = (starts + boxes[:, 2:4]).clip(0, size[::-1])
    starts = starts.clip(0, size[::-1])
    boxes[:, :2], boxes[:, 2:4] = starts, stops - starts
    showing: Array = np.all(stops > starts, axis=1)
    return showing


def _scaled(boxes: Array, before: Sequence[int], after: Sequence[int]) -> Array:
    boxes[:, :4] *= np.array([after[1] / before[1], after[0] / before[0]] * 2, boxes.dtype)
    return boxes


class _WindowWithBoxes(WindowTransform):
    @abstractmethod
    def move(self, boxes: Array, owners: Index, images: Strided, draws: Draws) -> Array:
        """Move boxes in place as their images move, and return which of them to keep."""

    def apply(self, columns: Sequence[Column], draws: Draws) -> Sequence[Column]:
        column, box_column = _image_and_boxes(columns)
        images, packed = images_of(column), Strided.of(box_column).compact()
        if packed.rank != 2:
            raise _not_boxes(packed.row_type(0).shape)
        counts, fields = packed.shapes.T
        if (fields != fields[0]).any():
            rows = [slice(row, row + 1) for row in range(len(images))]
            done = [self.apply([each.take(at) for each in columns], draws.take(at)) for at in rows]
            return list(map(join_columns, zip(*done, strict=True)))
        owners = np.arange(len(images)).repeat(counts)
        boxes = _checked(packed.buffer.reshape(len(owners), fields[0]), sizes_of(images)[owners])
        kept = self.move(boxes, owners, images, draws)
        shapes = np.column_stack([np.bincount(owners[kept], minlength=len(images)), fields])
        moved = Strided.packed(boxes[kept].ravel(), shapes)
        return same_kind(column, self.apply_images(images, draws)), moved


class _FlipWithBoxes(RandomFlip, _WindowWithBoxes):
    def move(self, boxes: Array, owners: Index, images: Strided, draws: Draws) -> Array:
        field = 0 if self.direction == WIDTH else 1
        mirrored = sizes_of(images)[owners, self.direction] - boxes[:, field] - boxes[:, field + 2]
        boxes[:, field] = np.where(self.chosen(draws)[owners], mirrored, boxes[:, field])
        return np.ones(len(boxes), bool)


class RandomHorizontalFlipWithBBox(_FlipWithBoxes):
    """`RandomHorizontalFlip` of an image and its boxes."""

    direction = WIDTH


class RandomVerticalFlipWithBBox(_FlipWithBoxes):
    """`RandomVerticalFlip` of an image and its boxes."""

    direction = HEIGHT


class RandomCropWithBBox(RandomCrop, _WindowWithBoxes):
    """`RandomCrop` of an image and its boxes, which are clipped, or dropped if outside."""

    def move(self, boxes: Array, owners: Index, images: Strided, draws: Draws) -> Array:
        return _cropped(boxes, self.frames(sizes_of(images), draws)[owners, :2], self.size)


class ResizeWithBBox(Resize):
    """`Resize` of an image and its boxes."""

    def changes_nothing(self, columns: Sequence[Column]) -> bool:
        return False

    def apply_row(self, values: Values, uniform: Sequence[float]) -> Values:
        image, boxes = _image_and_boxes(values)
        (resized,) = super().apply_row((image,), uniform)
        size = size_of(image)
        return resized, _scaled(_checked(boxes, size), size, size_of(resized))


class RandomResizedCropWithBBox(RandomResizedCrop):
    """`RandomResizedCrop` of an image and its boxes, which are clipped, or dropped if outside."""

    def apply_row(self, values: Values, uniform: Sequence[float]) -> Values:
        image, boxes = _image_and_boxes(values)
        (resized,) = super().apply_row((image,), uniform)
        top, left, *size = self.box(*size_of(image), uniform)
        boxes = _checked(boxes, size_of(image))
        kept = _cropped(boxes, (top, left), size)
        return resized, _scaled(boxes[kept], size, self.size)
