"""The transforms that take an image file's bytes."""

from collections.abc import Sequence

import numpy as np

from feedline import arguments
from feedline.blocks.column import Column, RowType
from feedline.blocks.text import Text
from feedline.transforms.base import LibraryTransform, Values
from feedline.vision import checks, limits
from feedline.vision.decoding import formats
from feedline.vision.decoding.jpeg import codec
from feedline.vision.decoding.jpeg.header import header_of
from feedline.vision.geometry.resize import RandomResizedCrop, resize
from feedline.vision.images import Picture, like, to_pil
from feedline.vision.modes import Inter


def file_bytes(value: Picture) -> memoryview:
    if not isinstance(value, np.ndarray):
        raise ValueError(f"expected an image file's bytes, got a decoded {type(value).__name__}")
    if value.dtype.kind == "S" and not value.ndim:
        return memoryview(value.item())
    if value.dtype != np.uint8 or value.ndim != 1:
        raise ValueError(
            "expected an image file as bytes or 1-D uint8, "
            f"got {RowType(value.dtype, value.shape)}; is it decoded already?"
        )
    return np.ascontiguousarray(value).data


class Decode(LibraryTransform):
    """Decode to RGB uint8. The bytes decide the format.

    `unchanged` keeps the file's own channels and depth, and a palette's indices, as masks need.
    `apply_exif` turns the image upright as its EXIF orientation says.
    """

    def __init__(
        self,
        to_pil: bool = False,
        *,
        unchanged: bool = False,
        apply_exif: bool = False,
        max_pixels: int = limits.MOST_PIXELS,
    ) -> None:
        self.to_pil = arguments.flag("to_pil", to_pil)
        self.unchanged = arguments.flag("unchanged", unchanged)
        self.apply_exif = arguments.flag("apply_exif", apply_exif)
        self.max_pixels = arguments.integer("max_pixels", max_pixels, 1)

    def intake(self, column: Column) -> Column:
        # As a NumPy string, a file would lose the NUL bytes that it may end in.
        if isinstance(column, Text) and column.binary and not column.row_type(0).shape:
            return column.strings()
        return column

    def apply_row(self, values: Values, uniform: Sequence[float]) -> Values:
        return tuple([self.decode(file_bytes(value)) for value in values])

    def decode(self, data: memoryview) -> Picture:
        pixels = None
        if header := header_of(data):
            limits.check_file(header.height, header.width, self.max_pixels)
            pixels = codec.decode(data, header)
        if header is None or pixels is None:
            return self.decode_by_pillow(data)
        if self.unchanged and header.channels == 1:
            pixels = pixels[..., 0]
        if self.apply_exif:
            orientation = formats.orientation_of(formats.open_image(data, self.max_pixels))
            pixels = formats.turned(pixels, orientation)
        return to_pil(pixels) if self.to_pil else pixels

    def decode_by_pillow(self, data: memoryview) -> Picture:
        image = formats.open_image(data, self.max_pixels)
        pixels = formats.pixels_of(image, data, self.unchanged, self.apply_exif)
        if not self.to_pil:
            return pixels
        return like(image, pixels) if self.unchanged and image.mode == "P" else to_pil(pixels)


class RandomCropDecodeResize(RandomResizedCrop):
    """`Decode` then `RandomResizedCrop`, pixel for pixel, but of a JPEG only the box is decoded.

    `reduced_scale` leaves out detail that `size` is too small to show. That is faster, and changes
    pixels.
    """

    _decoder = Decode()

    def __init__(
        self,
        size: checks.Size,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: Inter = Inter.BILINEAR,
        max_attempts: int = 10,
        *,
        reduced_scale: bool = False,
    ) -> None:
        super().__init__(size, scale, ratio, interpolation, max_attempts)
        self.reduced_scale = arguments.flag("reduced_scale", reduced_scale)

    @property
    def kind(self) -> str:
        """Under one seed, both ways to write this step choose the same boxes."""
        return RandomResizedCrop.__name__

    def intake(self, column: Column) -> Column:
        return self._decoder.intake(column)

    def apply_row(self, values: Values, uniform: Sequence[float]) -> Values:
        return tuple([self._apply_file(file_bytes(value), uniform) for value in values])

    def _apply_file(self, data: memoryview, uniform: Sequence[float]) -> Picture:
        if header := header_of(data):
            limits.check_file(header.height, header.width, self._decoder.max_pixels)
            box = self.box(header.height, header.width, uniform)
            part = codec.decode_box(data, header, box, self.size if self.reduced_scale else None)
            if part is not None:
                return resize(part, self.size, self.interpolation)
        return self.apply_image(self._decoder.decode_by_pillow(data), uniform)
