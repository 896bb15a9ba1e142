"""What an image is: an array of shape (H, W) or (..., H, W, C), or a PIL image."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np

from feedline.blocks.column import Array, Column, RowType, read_only
from feedline.blocks.convert import is_pil_image
from feedline.blocks.listed import Listed
from feedline.transforms.base import LibraryTransform, Values
from feedline.vision import opencv

# An array or a PIL image. Pillow is imported only when it is needed.
Picture = Any


class Box(NamedTuple):
    top: int
    left: int
    height: int
    width: int


def not_an_image(found: object) -> ValueError:
    return ValueError(f"expected an image, got {found}; is Decode missing?")


def check_image(image: Picture) -> None:
    if isinstance(image, np.ndarray):
        if image.ndim < 2 or image.dtype.kind not in "biuf" or not image.size:
            raise not_an_image(RowType(image.dtype, image.shape))
    elif not is_pil_image(image):
        raise not_an_image(type(image).__name__)


def holds_pil(column: Column) -> bool:
    """For a column whose rows are of one kind."""
    return isinstance(column, Listed) and is_pil_image(column.views()[0])


def size_of(image: Picture) -> tuple[int, int]:
    if not isinstance(image, np.ndarray):
        return image.height, image.width
    height, width = image.shape if image.ndim == 2 else image.shape[-3:-1]
    return height, width


def cut(image: Picture, top: int, left: int, height: int, width: int) -> Picture:
    if isinstance(image, np.ndarray):
        return image[top : top + height, left : left + width]
    return image.crop((left, top, left + width, top + height))


def lines_of(image: Array) -> Array:
    """Contiguous, read-only and of rank 2: the one form for which kernels are compiled."""
    return read_only(np.ascontiguousarray(image).reshape(len(image), -1))


def to_pil(image: Picture) -> Picture:
    from PIL import Image

    if not isinstance(image, np.ndarray):
        return image
    if image.ndim == 3 and image.shape[2] == 1:
        image = image[..., 0]
    if image.ndim != 2 and (image.ndim != 3 or image.shape[2] > 4 or image.dtype != np.uint8):
        raise ValueError(
            "a PIL image has one channel, or up to four of uint8; "
            f"got {RowType(image.dtype, image.shape)}"
        )
    if image.shape[2:] == (3,):
        return Image.frombytes("RGB", image.shape[1::-1], np.ascontiguousarray(image).data)
    # Pillow would share the memory of the other modes.
    return Image.fromarray(np.array(image, order="C"))


def like(original: Picture, pixels: Array) -> Picture:
    """Rearranged pixels of a PIL image, as an image with its mode and palette."""
    from PIL import Image

    if original.mode == "1":
        return to_pil(pixels)
    image = Image.frombytes(original.mode, size_of(pixels)[::-1], pixels.tobytes())
    if original.palette:
        image.putpalette(original.getpalette())
    image.info.update(original.info)
    return image


def per_channel(fill: Sequence[float], channels: int) -> Sequence[float]:
    """An RGB fill for this many channels. A single channel takes the first value."""
    if channels == 1 or len(set(fill)) == 1:
        return [fill[0]] * channels
    if channels != len(fill):
        raise ValueError(f"cannot fill {channels} channels with the colour {tuple(fill)}")
    return fill


def each_frame(function: Callable[..., Picture], image: Picture, *options: Any) -> Picture:
    """Call a function of one image on an image, or on each of a batch or clip."""
    check_image(image)
    if isinstance(image, np.ndarray) and image.ndim > 3:
        return np.stack([each_frame(function, frame, *options) for frame in image])
    return function(image, *options)


class OpenCVTransform(LibraryTransform):
    def scope(self) -> AbstractContextManager[None]:
        return opencv.single_threaded


class ImageTransform(OpenCVTransform):
    """A library call for each image. All columns and frames of a row get the same draws."""

    @abstractmethod
    def apply_image(self, image: Picture, uniform: Sequence[float]) -> Picture:
        """`image` is a PIL image, or a non-empty array of rank 2 or 3."""

    def apply_row(self, values: Values, uniform: Sequence[float]) -> Values:
        return tuple([each_frame(self.apply_image, image, uniform) for image in values])
