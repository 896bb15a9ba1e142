"""Tone curves. On uint8 images they are tables, and fuse with their neighbours."""

from collections.abc import Sequence

import numpy as np

from feedline import arguments
from feedline.blocks.column import Array, Column
from feedline.blocks.listed import Listed
from feedline.draws import Draws
from feedline.transforms.pointwise import Pointwise
from feedline.vision import checks
from feedline.vision.colours import formulas
from feedline.vision.images import Picture, holds_pil, not_an_image


class ToneCurve(Pointwise):
    def apply_column(self, column: Column, draws: Draws) -> Column:
        if holds_pil(column):
            return Listed(list(map(self.apply_image, column.views())))
        dtype, shape = found = column.row_type(0)
        if len(shape) < 2 or dtype.kind not in "iuf":
            raise not_an_image(found)
        return super().apply_column(column, draws)

    def apply_image(self, image: Picture) -> Picture:
        """For one PIL image, or one uint8 array."""
        table = self.formula(formulas.EVERY_BYTE)
        if isinstance(image, np.ndarray):
            return formulas.look_up(image, table)
        if image.mode not in ("L", "LA", "RGB", "RGBA"):
            raise ValueError(f"expected a grey or RGB PIL image, got mode {image.mode}")
        tables = [formulas.EVERY_BYTE if band == "A" else table for band in image.getbands()]
        return image.point(np.concatenate(tables).tolist())


class AdjustBrightness(ToneCurve):
    """Multiply by a factor: 0 gives black, 1 the image."""

    def __init__(self, brightness_factor: float) -> None:
        self.brightness_factor = checks.finite("brightness_factor", brightness_factor, 0)

    def formula(self, values: Array) -> Array:
        result: Array = formulas.brightness(values, self.brightness_factor)
        return result

    def apply_image(self, image: Picture) -> Picture:
        return formulas.brightness(image, self.brightness_factor)


class AdjustGamma(ToneCurve):
    """`255 * gain * (x / 255) ** gamma` for uint8; `(gain * x) ** gamma`, up to 1, for floats."""

    def __init__(self, gamma: float, gain: float = 1) -> None:
        self.gamma, self.gain = checks.finite("gamma", gamma, 0), checks.finite("gain", gain)

    def formula(self, values: Array) -> Array:
        if values.dtype.kind == "f":
            curved: Array = ((values * self.gain).clip(0) ** self.gamma).clip(0, 1)
        else:
            formulas.require_bytes(values, "uint8 or float")
            curved = (255.999 * self.gain * (values / 255) ** self.gamma).clip(0, 255)
        return curved.astype(values.dtype)


class Invert(ToneCurve):
    """`255 - x`."""

    def formula(self, values: Array) -> Array:
        return (255 - values).astype(values.dtype, copy=False)


class Solarize(Invert):
    """Invert the values from `threshold` up, or those within (min, max)."""

    def __init__(self, threshold: float | Sequence[float]) -> None:
        bounds = checks.one_or_several("threshold", threshold, 2)
        self.threshold = checks.interval("threshold", bounds, 0, 255)

    def formula(self, values: Array) -> Array:
        least, most = self.threshold
        chosen = (values >= least) & ((values <= most) | (least == most))
        return np.where(chosen, super().formula(values), values)


class Posterize(ToneCurve):
    """Keep the highest `bits` of each byte."""

    def __init__(self, bits: int) -> None:
        self.bits = arguments.integer("bits", bits, 0, 8)

    def formula(self, values: Array) -> Array:
        formulas.require_bytes(values)
        return values & np.uint8(256 - (1 << (8 - self.bits)))
