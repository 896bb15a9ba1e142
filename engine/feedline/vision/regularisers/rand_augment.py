"""RandAugment (Cubuk et al., 2020)."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from feedline import arguments
from feedline.vision import checks
from feedline.vision.colours import formulas
from feedline.vision.colours.tones import Posterize, Solarize
from feedline.vision.geometry.warp import affine, check_filter
from feedline.vision.images import ImageTransform, Picture
from feedline.vision.modes import Inter

Operation = Callable[[Picture], Picture]

_MOST_OPERATIONS = 100


def _unchanged(image: Picture) -> Picture:
    return image


class RandAugment(ImageTransform):
    """Apply `num_ops` of 14 operations, each at `magnitude` and in a random direction."""

    random = True

    def __init__(
        self,
        num_ops: int = 2,
        magnitude: int = 9,
        num_magnitude_bins: int = 31,
        interpolation: Inter = Inter.NEAREST,
        fill_value: checks.Fill = 0,
    ) -> None:
        self.num_ops = arguments.integer("num_ops", num_ops, 0, _MOST_OPERATIONS)
        self.num_magnitude_bins = arguments.integer("num_magnitude_bins", num_magnitude_bins, 2)
        self.magnitude = arguments.integer("magnitude", magnitude, 0, num_magnitude_bins - 1)
        self.interpolation = check_filter("interpolation", interpolation)
        self.fill_value = checks.fill_colour(fill_value)
        strength = self.magnitude / (self.num_magnitude_bins - 1)
        self._operations = self._operations_at(strength) + self._operations_at(-strength)

    def _operations_at(self, strength: float) -> list[Operation]:
        warp = partial(affine, resample=self.interpolation, fill=self.fill_value)
        shear, move, factor = math.degrees(0.3 * strength), 150 / 331 * strength, 1 + 0.9 * strength
        enhancers = formulas.brightness, formulas.saturation, formulas.contrast, formulas.sharpness
        return [
            _unchanged,
            partial(warp, shear=(shear, 0)),
            partial(warp, shear=(0, shear)),
            partial(warp, translate=(move, 0)),
            partial(warp, translate=(0, move)),
            partial(warp, degrees=30 * strength),
            *(partial(enhance, factor=factor) for enhance in enhancers),
            Posterize(8 - round(4 * abs(strength))).apply_image,
            Solarize(255 * (1 - abs(strength))).apply_image,
            formulas.auto_contrast,
            formulas.equalize,
        ]

    @property
    def draw_count(self) -> int:  # type: ignore[override]
        return self.num_ops

    def apply_image(self, image: Picture, uniform: Sequence[float]) -> Picture:
        # Refused on every row, and not just on those that draw an operation that minds.
        if isinstance(image, np.ndarray):
            if image.dtype != np.uint8 or image.shape[2:] not in ((), (1,), (3,)):
                raise ValueError(
                    f"expected a uint8 image of 1 or 3 channels, got {image.dtype} {image.shape}"
                )
        elif image.mode not in ("L", "RGB"):
            raise ValueError(f"expected a PIL image of mode L or RGB, got {image.mode}")
        for choice in uniform:
            image = self._operations[int(choice * len(self._operations))](image)
        return image
