"""Resizing, of a whole image or of a random part."""

import math
from collections.abc import Sequence

import numpy as np

from feedline import arguments
from feedline.blocks.column import Array, Column
from feedline.vision import checks, limits, opencv
from feedline.vision.images import (
    Box,
    ImageTransform,
    Picture,
    cut,
    holds_pil,
    lines_of,
    size_of,
    to_pil,
)
from feedline.vision.modes import Inter

PILLOW_FILTERS = {
    Inter.NEAREST: "NEAREST",
    Inter.ANTIALIAS: "LANCZOS",
    Inter.BILINEAR: "BILINEAR",
    Inter.BICUBIC: "BICUBIC",
    Inter.AREA: "BOX",
    Inter.PILCUBIC: "BICUBIC",
}
_ANTIALIASING = (Inter.ANTIALIAS, Inter.PILCUBIC)


def resize(image: Picture, size: tuple[int, int], interpolation: Inter) -> Picture:
    limits.check_result(size, size_of(image))
    if not isinstance(image, np.ndarray):
        from PIL import Image

        return image.resize(size[::-1], Image.Resampling[PILLOW_FILTERS[interpolation]])
    if image.shape[:2] == size:
        return image
    if interpolation in _ANTIALIASING:
        return _antialiased(image, size, interpolation)
    import cv2

    flag = getattr(cv2, opencv.FILTERS[interpolation])
    return opencv.call(cv2.resize, image, size[::-1], interpolation=flag)


def _antialiased(image: Array, size: tuple[int, int], interpolation: Inter) -> Array:
    if image.dtype != np.uint8:
        planes = map(to_pil, opencv.split(image.astype(np.float32, copy=False)))
        resized = np.dstack([resize(plane, size, interpolation) for plane in planes])
        return opencv.rounded_to(resized, image.dtype).reshape(*size, *image.shape[2:])
    import cv2

    from feedline.vision.geometry.antialias_kernel import resize_lines

    def down(pixels: Array, length: int) -> Array:
        out = np.empty((length, *pixels.shape[1:]), np.uint8)
        resize_lines(lines_of(pixels), interpolation == Inter.ANTIALIAS, out.reshape(length, -1))
        return out

    def across(pixels: Array) -> Array:
        return opencv.call(cv2.transpose, down(opencv.call(cv2.transpose, pixels), size[1]))

    # Each pass rounds, so their order shows. This is Pillow 13's.
    if image.shape[0] - size[0] > max(2 * (image.shape[1] - size[1]), 0):
        return across(down(image, size[0]))
    return down(across(opencv.warmed(image)), size[0])


class Resize(ImageTransform):
    """Resize to (height, width), or so that the short side is `size`."""

    def __init__(self, size: checks.Size, interpolation: Inter = Inter.BILINEAR) -> None:
        checked = checks.height_and_width("size", size)
        self.size: int | tuple[int, int] = checked if isinstance(size, Sequence) else checked[0]
        self.interpolation = arguments.instance("interpolation", interpolation, Inter)

    def _target(self, height: int, width: int, pil: bool = False) -> tuple[int, int]:
        if isinstance(self.size, tuple):
            return self.size
        # Each of MindSpore's two ways to round can give a pixel less than the other.
        if pil:
            long = self.size / (width / height) if width < height else self.size * (width / height)
        else:
            ratio = np.float32(max(height, width)) / np.float32(min(height, width))
            long = float(ratio * np.float32(self.size))
        return (self.size, int(long)) if height < width else (int(long), self.size)

    def changes_nothing(self, columns: Sequence[Column]) -> bool:
        if any(map(holds_pil, columns)):
            return False
        shapes = [column.row_type(0).shape for column in columns]
        return all(
            len(shape) in (2, 3) and all(shape) and self._target(shape[0], shape[1]) == shape[:2]
            for shape in shapes
        ) and all(column.is_uniform() for column in columns)

    def apply_image(self, image: Picture, uniform: Sequence[float]) -> Picture:
        size = self._target(*size_of(image), pil=not isinstance(image, np.ndarray))
        return resize(image, size, self.interpolation)


class RandomResizedCrop(ImageTransform):
    """Cut out a box of random area (`scale`) and width over height (`ratio`), and resize it."""

    random = True

    def __init__(
        self,
        size: checks.Size,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: Inter = Inter.BILINEAR,
        max_attempts: int = 10,
    ) -> None:
        self.size = checks.height_and_width("size", size)
        self.scale = checks.interval("scale", scale, 0)
        checks.positive("the largest scale", self.scale[1])
        self.ratio = checks.positive_interval("ratio", ratio)
        self.interpolation = arguments.instance("interpolation", interpolation, Inter)
        self.max_attempts = checks.attempts(max_attempts)

    @property
    def draw_count(self) -> int:  # type: ignore[override]
        return 2 + 2 * self.max_attempts

    def box(self, height: int, width: int, uniform: Sequence[float]) -> Box:
        narrowest, widest = self.ratio
        for at in range(2, len(uniform), 2):
            area = height * width * checks.between(self.scale, uniform[at])
            ratio = narrowest * (widest / narrowest) ** uniform[at + 1]
            across = round(math.sqrt(area * ratio))
            down = round(across / ratio)
            if 0 < down <= height and 0 < across <= width:
                top, left = uniform[0] * (height - down + 1), uniform[1] * (width - across + 1)
                return Box(int(top), int(left), down, across)
        down = min(height, max(1, round(width / narrowest)))
        across = min(width, max(1, round(height * widest)))
        return Box((height - down) // 2, (width - across) // 2, down, across)

    def apply_image(self, image: Picture, uniform: Sequence[float]) -> Picture:
        part = cut(image, *self.box(*size_of(image), uniform))
        return resize(part, self.size, self.interpolation)
