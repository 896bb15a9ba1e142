"""`Decode`, and the formats that Pillow reads for it."""

import io
from collections.abc import Sequence

import numpy as np

from feedline import arguments
from feedline.blocks.column import Array, Column, RowType
from feedline.blocks.text import Text
from feedline.transforms.base import LibraryTransform, Values
from feedline.vision.decoding import jpeg
from feedline.vision.images import Picture, like, to_pil

MOST_PIXELS = 1 << 27
# Pillow knows more, but some of those run other programs.
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "PPM")
_ORIENTATION_TAG, _BITS_TAG, _PNG_BITS_AT = 0x0112, 0x0102, 24
# For each EXIF orientation: whether to transpose, then the steps down and across.
_TURNS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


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


def check_pixels(height: int, width: int, most: int) -> None:
    if height * width > most:
        raise ValueError(
            f"the image has {height}x{width} pixels, above the limit of {most}; "
            "Decode(max_pixels=...) raises it"
        )


def _open(data: memoryview) -> Picture:
    from PIL import Image, UnidentifiedImageError

    try:
        return Image.open(io.BytesIO(data), formats=_FORMATS)
    except UnidentifiedImageError:
        raise ValueError(
            f"not a readable {', '.join(_FORMATS)} image: "
            f"its {len(data)} bytes begin with {bytes(data[:16])!r}"
        ) from None


def _turned(pixels: Array, orientation: int) -> Array:
    transpose, down, across = _TURNS.get(orientation, (False, 1, 1))
    return (pixels.swapaxes(0, 1) if transpose else pixels)[::down, ::across]


def _has_16_bit_grey(image: Picture) -> bool:
    return bool(image.mode.startswith("I;16") or (image.mode, image.format) == ("I", "PPM"))


def _has_16_bit_colour(image: Picture, data: memoryview) -> bool:
    if image.mode not in ("RGB", "RGBA"):
        return False
    if image.format == "TIFF":
        return 16 in image.tag_v2.get(_BITS_TAG, ())
    return bool(image.format == "PNG" and data[_PNG_BITS_AT] == 16)


def _rgb(image: Picture) -> Array:
    if _has_16_bit_grey(image):
        return np.dstack([(np.asarray(image) >> 8).astype(np.uint8)] * 3)
    if image.mode in ("I", "F"):
        raise ValueError(
            "its signed or 32-bit values have no RGB scale; use Decode(unchanged=True)"
        )
    if image.mode == "CMYK" and image.format != "TIFF":
        # Pillow inverts the stored values, which only Adobe's convention calls for.
        light = np.asarray(image).astype(np.uint16)
        light = 255 - light if "adobe" in image.info else light
        return (light[..., :3] * light[..., 3:] // 255).astype(np.uint8)
    image.load()
    # Alpha is dropped, and Pillow would warn of that for a palette.
    image.info.pop("transparency", None)
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _stored(image: Picture, data: memoryview) -> Array:
    if _has_16_bit_colour(image, data):
        import cv2

        # Pillow would keep only 8 of the bits.
        pixels = cv2.imdecode(np.asarray(data), cv2.IMREAD_UNCHANGED)
        if pixels is None:
            raise ValueError(f"the {image.format} is truncated or damaged")
        return pixels[..., [2, 1, 0, 3][: len(image.mode)]]
    if image.mode == "CMYK":
        return _rgb(image)
    if _has_16_bit_grey(image):
        return np.asarray(image).astype(np.uint16)
    values = np.asarray(image)
    return values.astype(np.uint8) if image.mode == "1" else values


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
        max_pixels: int = MOST_PIXELS,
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
        if header := jpeg.header_of(data):
            check_pixels(header.height, header.width, self.max_pixels)
            pixels = jpeg.decode(data, header)
        if header is None or pixels is None:
            return self._decode_by_pillow(data)
        if self.unchanged and header.channels == 1:
            pixels = pixels[..., 0]
        if self.apply_exif:
            pixels = _turned(pixels, _open(data).getexif().get(_ORIENTATION_TAG, 1))
        return to_pil(pixels) if self.to_pil else pixels

    def _decode_by_pillow(self, data: memoryview) -> Picture:
        image = _open(data)
        check_pixels(image.height, image.width, self.max_pixels)
        orientation = 1
        if image.format == "TIFF":
            # Both libraries turn a TIFF upright unasked, so that is what must be undone.
            if not self.apply_exif:
                applied = image.tag_v2.get(_ORIENTATION_TAG, 1)
                orientation = {6: 8, 8: 6}.get(applied, applied)
        elif self.apply_exif:
            orientation = image.getexif().get(_ORIENTATION_TAG, 1)
        pixels = _turned(_stored(image, data) if self.unchanged else _rgb(image), orientation)
        if not self.to_pil:
            return pixels
        return like(image, pixels) if self.unchanged and image.mode == "P" else to_pil(pixels)
