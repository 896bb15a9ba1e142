"""From an image file's bytes to pixels."""

import io
from collections.abc import Sequence

import numpy as np

from feedline.blocks.column import Array
from feedline.transforms.base import LibraryTransform, Values


class Decode(LibraryTransform):
    """Decode to RGB uint8. The bytes decide the format."""

    def apply_row(self, values: Values, uniform: Sequence[float]) -> Values:
        (data,) = values
        if data[:2].tobytes() == b"\xff\xd8":
            import simplejpeg

            pixels: Array = simplejpeg.decode_jpeg(data, fastdct=False, fastupsample=False)
            return (pixels,)
        from PIL import Image

        with Image.open(io.BytesIO(data)) as image:
            return (np.asarray(image.convert("RGB")),)
