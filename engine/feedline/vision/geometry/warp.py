"""Rotation and other affine maps."""

import math
from collections.abc import Sequence

import numpy as np

from feedline import arguments
from feedline.blocks.column import Array
from feedline.vision import checks, limits, opencv
from feedline.vision.geometry.resize import PILLOW_FILTERS
from feedline.vision.images import ImageTransform, Picture, per_channel, size_of
from feedline.vision.modes import Inter


def check_filter(name: str, value: Inter) -> Inter:
    if arguments.instance(name, value, Inter) == Inter.ANTIALIAS:
        raise ValueError(f"{name} cannot be Inter.ANTIALIAS, which only resizes; use BICUBIC")
    return value


def _pillow_options(image: Picture, resample: Inter, fill: Sequence[int]) -> dict[str, object]:
    from PIL import Image

    name = PILLOW_FILTERS[Inter.BILINEAR if resample == Inter.AREA else resample]
    colour = tuple(per_channel(fill, len(image.getbands())))
    return {
        "resample": Image.Resampling[name],
        "fillcolor": colour if len(colour) > 1 else colour[0],
    }


def _warped(
    image: Array, matrix: Array, size: tuple[int, int], resample: Inter, fill: Sequence[int]
) -> Array:
    import cv2

    colour = per_channel(fill, image.shape[2] if image.ndim == 3 else 1)
    if resample == Inter.NEAREST and (image.dtype != np.uint8 or len(colour) not in (1, 3, 4)):
        # OpenCV rounds coordinates differently for some types, which would part a mask from its
        # image. So the pixels' numbers are warped, as four bytes each, and then looked up.
        numbers = np.arange(1, math.prod(image.shape[:2]) + 1, dtype=np.uint32)
        as_bytes = numbers.view(np.uint8).reshape(*image.shape[:2], 4)
        numbers = _warped(as_bytes, matrix, size, resample, [0]).view(np.uint32)
        pixels = np.vstack([np.array(colour).astype(image.dtype), image.reshape(-1, len(colour))])
        return pixels.take(numbers, axis=0).reshape(*size, *image.shape[2:])
    return opencv.call(
        cv2.warpAffine,
        opencv.warmed(image),
        matrix,
        size[::-1],
        flags=getattr(cv2, opencv.FILTERS[resample]),
        borderValue=colour[:4],
    )


def affine(
    image: Picture,
    resample: Inter,
    fill: Sequence[int],
    degrees: float = 0,
    translate: Sequence[float] = (0, 0),
    scale: float = 1,
    shear: Sequence[float] = (0, 0),
) -> Picture:
    """Shear along x then y, turn clockwise and scale, all about the centre; then move."""
    height, width = size_of(image)
    cos, sin = (scale * each(math.radians(degrees)) for each in (math.cos, math.sin))
    slant_x, slant_y = (-math.tan(math.radians(each)) for each in shear)
    a, c = cos - sin * slant_y, sin + cos * slant_y
    b, d = a * slant_x - sin, c * slant_x + cos
    # OpenCV puts a pixel's middle on whole coordinates, and Pillow its corner.
    is_array = isinstance(image, np.ndarray)
    x, y = (width - is_array) / 2, (height - is_array) / 2
    matrix = np.array(
        [
            [a, b, x + translate[0] * width - a * x - b * y],
            [c, d, y + translate[1] * height - c * x - d * y],
        ]
    )
    if is_array:
        return _warped(image, matrix, (height, width), resample, fill)
    import cv2
    from PIL import Image

    inverse = cv2.invertAffineTransform(matrix).ravel().tolist()
    options = _pillow_options(image, resample, fill)
    return image.transform(image.size, Image.Transform.AFFINE, inverse, **options)


class _Rotation(ImageTransform):
    def __init__(
        self, resample: Inter, expand: bool, center: Sequence[float] | None, fill_value: checks.Fill
    ) -> None:
        self.resample = check_filter("resample", resample)
        self.expand = arguments.flag("expand", expand)
        self.center = None
        if center is not None:
            x, y = checks.several("center", center, 2)
            self.center = checks.finite("center", x), checks.finite("center", y)
        self.fill_value = checks.fill_colour(fill_value)

    def rotate(self, image: Picture, degrees: float) -> Picture:
        import cv2

        size = height, width = size_of(image)
        center = self.center or ((width - 1) / 2, (height - 1) / 2)
        matrix = cv2.getRotationMatrix2D(center, degrees % 360, 1)
        if self.expand:
            across, down = np.abs(matrix[:, :2]) @ (width, height)
            matrix[:, 2] += ((across - width) / 2, (down - height) / 2)
            size = round(down), round(across)
            limits.check_result(size, (height, width))
        if not isinstance(image, np.ndarray):
            options = _pillow_options(image, self.resample, self.fill_value)
            return image.rotate(degrees, expand=self.expand, center=self.center, **options)
        return _warped(image, matrix, size, self.resample, self.fill_value)


class Rotate(_Rotation):
    """Turn anticlockwise about the (x, y) `center`. `expand` makes room for the corners."""

    def __init__(
        self,
        degrees: float,
        resample: Inter = Inter.NEAREST,
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill_value: checks.Fill = 0,
    ) -> None:
        self.degrees = checks.finite("degrees", degrees)
        super().__init__(resample, expand, center, fill_value)

    def apply_image(self, image: Picture, uniform: Sequence[float]) -> Picture:
        return self.rotate(image, self.degrees)


class RandomRotation(_Rotation):
    """`Rotate` by an angle from (min, max), or from (-degrees, degrees)."""

    random = True
    draw_count = 1

    def __init__(
        self,
        degrees: checks.Range,
        resample: Inter = Inter.NEAREST,
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill_value: checks.Fill = 0,
    ) -> None:
        super().__init__(resample, expand, center, fill_value)
        self.degrees = checks.spread("degrees", degrees)

    def apply_image(self, image: Picture, uniform: Sequence[float]) -> Picture:
        return self.rotate(image, checks.between(self.degrees, uniform[0]))


class Affine(ImageTransform):
    """Turn clockwise, move by (x, y) fractions of the size, scale, and shear by degrees."""

    def __init__(
        self,
        degrees: float,
        translate: Sequence[float],
        scale: float,
        shear: checks.Range,
        resample: Inter = Inter.NEAREST,
        fill_value: checks.Fill = 0,
    ) -> None:
        self.degrees = arguments.number("degrees", degrees, -180, 180)
        moves = checks.several("translate", translate, 2)
        self.translate = [arguments.number("translate", each, -1, 1) for each in moves]
        self.scale = checks.positive("scale", scale)
        angles = checks.several("shear", shear, 2) if isinstance(shear, Sequence) else (shear, 0)
        self.shear = [arguments.number("shear", each, -180, 180) for each in angles]
        self.resample = check_filter("resample", resample)
        self.fill_value = checks.fill_colour(fill_value)

    def apply_image(self, image: Picture, uniform: Sequence[float]) -> Picture:
        motion = self.degrees, self.translate, self.scale, self.shear
        return affine(image, self.resample, self.fill_value, *motion)


def _x_and_y(name: str, value: object, limit: float) -> list[tuple[float, float]]:
    """Two intervals from (x min, x max) or (x min, x max, y min, y max)."""
    bounds = [*checks.several(name, (0, 0) if value is None else value, 2, 4), 0, 0]
    return [checks.interval(name, bounds[at : at + 2], -limit, limit) for at in (0, 2)]


class RandomAffine(ImageTransform):
    """`Affine` with each parameter drawn from an interval.

    `translate` and `shear` are (x min, x max) or (x min, x max, y min, y max).
    """

    random = True
    draw_count = 6

    def __init__(
        self,
        degrees: checks.Range,
        translate: Sequence[float] | None = None,
        scale: Sequence[float] | None = None,
        shear: checks.Range | None = None,
        resample: Inter = Inter.NEAREST,
        fill_value: checks.Fill = 0,
    ) -> None:
        self.degrees = checks.spread("degrees", degrees)
        self.translate = _x_and_y("translate", translate, 1)
        self.scale = checks.interval("scale", (1, 1) if scale is None else scale, 0)
        checks.positive("the largest scale", self.scale[1])
        if not isinstance(shear, Sequence | None):
            shear = checks.spread("shear", shear)
        self.shear = _x_and_y("shear", shear, 180)
        self.resample = check_filter("resample", resample)
        self.fill_value = checks.fill_colour(fill_value)

    def apply_image(self, image: Picture, uniform: Sequence[float]) -> Picture:
        intervals = self.degrees, self.scale, *self.translate, *self.shear
        degrees, scale, *rest = map(checks.between, intervals, uniform)
        return affine(image, self.resample, self.fill_value, degrees, rest[:2], scale, rest[2:])
