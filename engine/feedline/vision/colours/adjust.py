"""Colour and blur transforms that look at more than one value at a time."""

import itertools
from collections.abc import Sequence

import numpy as np

from feedline import arguments
from feedline.vision import checks, opencv
from feedline.vision.colours import formulas
from feedline.vision.images import ImageTransform, Picture, like

_ORDERS = list(itertools.permutations(range(4)))
_LARGEST_KERNEL = 1023


class AdjustContrast(ImageTransform):
    """Blend with the mean grey level: 0 gives that level, 1 the image."""

    def __init__(self, contrast_factor: float) -> None:
        self.contrast_factor = checks.finite("contrast_factor", contrast_factor, 0)

    def apply_image(self, image: Picture, uniform: Sequence[float]) -> Picture:
        return formulas.contrast(image, self.contrast_factor)


class AdjustSaturation(ImageTransform):
    """Blend with the grey image: 0 gives grey, 1 the image."""

    def __init__(self, saturation_factor: float) -> None:
        self.saturation_factor = checks.finite("saturation_factor", saturation_factor, 0)

    def apply_image(self, image: Picture, uniform: Sequence[float]) -> Picture:
        return formulas.saturation(image, self.saturation_factor)


class AdjustSharpness(ImageTransform):
    """Blend with a smoothed image: 0 gives that, 1 the image, 2 a sharper one."""

    def __init__(self, sharpness_factor: float) -> None:
        self.sharpness_factor = checks.finite("sharpness_factor", sharpness_factor, 0)

    def apply_image(self, image: Picture, uniform: Sequence[float]) -> Picture:
        return formulas.sharpness(image, self.sharpness_factor)


class AdjustHue(ImageTransform):
    """Move each hue round the colour wheel, by up to half a turn either way."""

    def __init__(self, hue_factor: float) -> None:
        self.hue_factor = arguments.number("hue_factor", hue_factor, -0.5, 0.5)

    def apply_image(self, image: Picture, uniform: Sequence[float]) -> Picture:
        return formulas.hue(image, self.hue_factor)


class RandomColorAdjust(ImageTransform):
    """Adjust four qualities by random factors, in random order.

    Each argument is (min, max), or how far the factor may lie from no change.
    """

    random = True
    draw_count = 5

    def __init__(
        self,
        brightness: checks.Range = (1, 1),
        contrast: checks.Range = (1, 1),
        saturation: checks.Range = (1, 1),
        hue: checks.Range = (0, 0),
    ) -> None:
        self.brightness = checks.spread("brightness", brightness, 1, 0)
        self.contrast = checks.spread("contrast", contrast, 1, 0)
        self.saturation = checks.spread("saturation", saturation, 1, 0)
        self.hue = checks.spread("hue", hue, 0, -0.5, 0.5)

    def apply_image(self, image: Picture, uniform: Sequence[float]) -> Picture:
        steps = (
            (formulas.brightness, self.brightness, 1),
            (formulas.contrast, self.contrast, 1),
            (formulas.saturation, self.saturation, 1),
            (formulas.hue, self.hue, 0),
        )
        for at in _ORDERS[int(uniform[4] * len(_ORDERS))]:
            adjust, bounds, neutral = steps[at]
            if (factor := checks.between(bounds, uniform[at])) != neutral:
                image = adjust(image, factor)
        return image


class Grayscale(ImageTransform):
    """The luma, in 1 or 3 channels."""

    def __init__(self, num_output_channels: int = 1) -> None:
        self.num_output_channels = arguments.integer("num_output_channels", num_output_channels)
        if self.num_output_channels not in (1, 3):
            raise ValueError(f"num_output_channels must be 1 or 3, not {num_output_channels}")

    def apply_image(self, image: Picture, uniform: Sequence[float]) -> Picture:
        return formulas.grey(image, self.num_output_channels)


class RandomGrayscale(ImageTransform):
    """Turn grey with probability `prob`, keeping the number of channels."""

    random = True
    draw_count = 1

    def __init__(self, prob: float = 0.1) -> None:
        self.prob = checks.probability(prob)

    def apply_image(self, image: Picture, uniform: Sequence[float]) -> Picture:
        return formulas.saturation(image, 0) if uniform[0] < self.prob else image


class AutoContrast(ImageTransform):
    """Stretch each channel to 0..255, leaving out `cutoff` percent at each end and `ignore`."""

    def __init__(self, cutoff: float = 0.0, ignore: int | Sequence[int] | None = None) -> None:
        self.cutoff = arguments.number("cutoff", cutoff, 0)
        if self.cutoff >= 50:
            raise ValueError(f"cutoff must be below 50, not {cutoff}")
        levels = ignore if isinstance(ignore, list | tuple) else [] if ignore is None else [ignore]
        self.ignore = [arguments.integer("ignore", level, 0, 255) for level in levels]

    def apply_image(self, image: Picture, uniform: Sequence[float]) -> Picture:
        return formulas.auto_contrast(image, self.cutoff, self.ignore)


class Equalize(ImageTransform):
    """Flatten each channel's histogram."""

    def apply_image(self, image: Picture, uniform: Sequence[float]) -> Picture:
        return formulas.equalize(image)


class GaussianBlur(ImageTransform):
    """Blur with an odd kernel. Pairs are (width, height); `sigma` defaults to suit the kernel."""

    def __init__(self, kernel_size: checks.Size, sigma: checks.Range | None = None) -> None:
        self.kernel_size = checks.height_and_width("kernel_size", kernel_size)
        if any(side % 2 == 0 or side > _LARGEST_KERNEL for side in self.kernel_size):
            raise ValueError(
                f"kernel_size must be odd and at most {_LARGEST_KERNEL}, not {kernel_size}"
            )
        given = checks.one_or_several("sigma", 0 if sigma is None else sigma, 2)
        self.sigma = [
            checks.finite("sigma", each, 0) or 0.15 * side + 0.35
            for each, side in zip(given, self.kernel_size, strict=True)
        ]

    def apply_image(self, image: Picture, uniform: Sequence[float]) -> Picture:
        import cv2

        if not isinstance(image, np.ndarray):
            return like(image, self.apply_image(np.asarray(image), uniform))
        across, down = self.sigma
        return opencv.call(cv2.GaussianBlur, image, self.kernel_size, across, sigmaY=down)
