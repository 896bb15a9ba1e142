"""Mixing the images of a batch with each other, and their labels to match."""

import math
from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from feedline import arguments
from feedline.blocks import pool
from feedline.blocks.column import Array, Index, RowType
from feedline.transforms.base import Values
from feedline.vision import checks, opencv
from feedline.vision.images import OpenCVTransform
from feedline.vision.modes import ImageBatchFormat

# Copying a smaller image costs less than a call of its own.
_SMALL_BYTES = 1 << 15


class _Mixer(OpenCVTransform):
    random = True
    draw_count = 1

    @abstractmethod
    def mix(self, images: Array, partners: Index, rng: np.random.Generator, out: Array) -> Array:
        """Fill `out`, and return the share of each image that is still its own."""

    def apply_row(self, values: Values, uniform: Sequence[float]) -> Values:
        if len(values) != 2:
            raise ValueError(f"expected two input columns, images and labels; got {len(values)}")
        images, labels = map(np.asarray, values)
        if images.ndim != 4 or not images.size:
            raise ValueError(
                f"expected a batch of images, got {RowType(images.dtype, images.shape)}; "
                "put this step after batch"
            )
        if labels.ndim not in (2, 3) or len(labels) != len(images) or labels.shape[-1] < 2:
            raise ValueError(
                f"expected one-hot labels for {len(images)} images, got shape {labels.shape}; "
                "apply OneHot before batch"
            )
        rng = np.random.default_rng(int(uniform[0] * 2**53))
        partners, out = rng.permutation(len(images)), pool.empty(images.shape, images.dtype)
        own = self.mix(images, partners, rng, out).reshape(-1, *[1] * (labels.ndim - 1))
        return out, (own * labels + (1 - own) * labels[partners]).astype(np.float32)


class MixUpBatch(_Mixer):
    """Blend each image with another, by one Beta(alpha, alpha) weight for the whole batch."""

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = checks.positive("alpha", alpha)

    def mix(self, images: Array, partners: Index, rng: np.random.Generator, out: Array) -> Array:
        weight = rng.beta(self.alpha, self.alpha)
        if images[0].nbytes < _SMALL_BYTES:
            opencv.blend(images, images[partners], weight, out)
        else:
            for at, partner in enumerate(partners.tolist()):
                opencv.blend(images[at], images[partner], weight, out[at])
        return np.full(len(images), weight)


class CutMixBatch(_Mixer):
    """With probability `prob`, paste into each image a box from another."""

    def __init__(
        self, image_batch_format: ImageBatchFormat, alpha: float = 1.0, prob: float = 1.0
    ) -> None:
        self.image_batch_format = arguments.instance(
            "image_batch_format", image_batch_format, ImageBatchFormat
        )
        self.alpha, self.prob = checks.positive("alpha", alpha), checks.probability(prob)

    def mix(self, images: Array, partners: Index, rng: np.random.Generator, out: Array) -> Array:
        out[...] = images
        if self.image_batch_format == ImageBatchFormat.NCHW:
            images, out = np.moveaxis(images, 1, 3), np.moveaxis(out, 1, 3)
        count, *size, channels = images.shape
        if channels > 4 >= min(size):
            raise ValueError(
                f"as {self.image_batch_format.name}, these images would have {channels} channels "
                f"and size {tuple(size)}; is image_batch_format right?"
            )
        sides = np.sqrt(1 - rng.beta(self.alpha, self.alpha, (count, 1)))
        reach = (sides * size).astype(np.int64) // 2 * (rng.random((count, 1)) < self.prob)
        centres = rng.integers(0, size, (count, 2))
        starts, stops = (centres - reach).clip(0), (centres + reach).clip(0, size)
        boxes = np.column_stack([partners, starts, stops]).tolist()
        for at, (partner, top, left, bottom, right) in enumerate(boxes):
            out[at, top:bottom, left:right] = images[partner, top:bottom, left:right]
        own: Array = 1 - (stops - starts).prod(axis=1) / math.prod(size)
        return own
