"""Decoding by Pillow: every format but the usual JPEGs. Also EXIF orientation."""

import io
import re

import numpy as np

from feedline.blocks.column import Array
from feedline.vision import limits
from feedline.vision.images import Picture

# Pillow knows more, but some of those run other programs.
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "PPM")
_WEBP = re.compile(b"RIFF....WEBP", re.DOTALL)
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


def _webp_size(data: memoryview) -> tuple[int, int]:
    """From the first chunk's header, as RFC 9649 lays it out."""
    kind = bytes(data[12:16])
    if kind == b"VP8X":
        at, bits, step, least = 24, 24, 24, 1
    else:
        at, bits, step, least = (21, 14, 14, 1) if kind == b"VP8L" else (26, 14, 16, 0)
    sizes = int.from_bytes(data[at : at + 6], "little")
    return (sizes >> step) % (1 << bits) + least, sizes % (1 << bits) + least


def open_image(data: memoryview, most_pixels: int) -> Picture:
    """An image of which only the header has been read."""
    from PIL import Image, UnidentifiedImageError

    if _WEBP.match(data):
        # Opening a WebP takes the memory for its pixels.
        limits.check_file(*_webp_size(data), most_pixels)
    try:
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
    except UnidentifiedImageError:
        raise ValueError(
            f"not a readable {', '.join(_FORMATS)} image: "
            f"its {len(data)} bytes begin with {bytes(data[:16])!r}"
        ) from None
    limits.check_file(image.height, image.width, most_pixels)
    return image


def turned(pixels: Array, orientation: int) -> Array:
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


def _plain_bitmap(image: Picture, data: memoryview) -> Array | None:
    """The pixels of a whole 24-bit BMP, which Pillow would widen to 32 bits and narrow again."""
    import cv2

    codec, _, start, options = image.tile[0]
    if (codec, options[0]) != ("raw", "BGR"):
        return None
    _, pitch, direction = options
    lines = np.asarray(data)[start:][: image.height * pitch]
    if len(lines) < image.height * pitch:
        return None
    stored = lines.reshape(-1, pitch)[:, : 3 * image.width].reshape(image.height, -1, 3)
    pixels = cv2.cvtColor(stored, cv2.COLOR_BGR2RGB)
    return cv2.flip(pixels, 0, pixels) if direction < 0 else pixels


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


def orientation_of(image: Picture) -> int:
    orientation: int = image.getexif().get(_ORIENTATION_TAG, 1)
    return orientation


def pixels_of(image: Picture, data: memoryview, unchanged: bool, apply_exif: bool) -> Array:
    """Decode an image that `open_image` made of `data`."""
    if image.format == "BMP" and (pixels := _plain_bitmap(image, data)) is not None:
        return pixels
    orientation = 1
    if image.format == "TIFF":
        # Both libraries turn a TIFF upright unasked, so that is what must be undone.
        if not apply_exif:
            applied = image.tag_v2.get(_ORIENTATION_TAG, 1)
            orientation = {6: 8, 8: 6}.get(applied, applied)
    elif apply_exif:
        orientation = orientation_of(image)
    return turned(_stored(image, data) if unchanged else _rgb(image), orientation)
