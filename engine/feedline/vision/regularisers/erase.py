"""Painting over rectangles."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from feedline import arguments
from feedline.blocks.column import Array, Column, Index
from feedline.blocks.strided import Strided
from feedline.draws import Draws
from feedline.transforms.base import ColumnTransform
from feedline.vision import checks
from feedline.vision.geometry.windows import images_of, same_kind
from feedline.vision.images import holds_pil, per_channel

_MOST_PATCHES = 1000


class _Eraser(ColumnTransform):
    is_hwc = True
    # One number for each channel, or "random".
    value: Sequence[float] | str = (0,)

    @abstractmethod
    def rectangles(self, sizes: Index, draws: Draws) -> tuple[ArrayLike, ArrayLike]:
        """Corners and sizes that broadcast to (rows, patches, 2). They may cross the edges."""

    def apply_column(self, column: Column, draws: Draws) -> Column:
        # Frozen rows are copied, and the copy is ours to paint on.
        view = images_of(column).frozen().compact()
        channels_last = view.rank > 2 and (self.is_hwc or holds_pil(column))
        if view.rank > 2 and not channels_last:
            _check_channels_first(view)
        sizes = view.shapes[:, -3:-1] if channels_last else view.shapes[:, -2:]
        corners, extents, _ = np.broadcast_arrays(*self.rectangles(sizes, draws), sizes[:, None])
        starts, stops = (each.clip(0, sizes[:, None]) for each in (corners, corners + extents))
        rows, patches = np.nonzero((starts < stops).all(axis=2))
        bounds = np.column_stack([rows, starts[rows, patches], stops[rows, patches]])
        images = view.views()
        for row, top, left, bottom, right in bounds.tolist():
            if channels_last:
                patch = images[row][..., top:bottom, left:right, :]
            else:
                patch = images[row][..., top:bottom, left:right]
            self._paint(patch, channels_last, draws, row)
        return same_kind(column, view)

    def _paint(self, patch: Array, channels_last: bool, draws: Draws, row: int) -> None:
        if isinstance(self.value, str):
            noise = draws.generator(row)
            if patch.dtype.kind == "f":
                patch[...] = noise.standard_normal(patch.shape, np.float32)
            else:
                patch[...] = noise.integers(0, 256, patch.shape, np.uint8)
        elif len(self.value) == 1 or patch.ndim == 2:
            patch[...] = self.value[0]
        else:
            pixels = patch if channels_last else np.moveaxis(patch, -3, -1)
            pixels[...] = per_channel(self.value, pixels.shape[-1])


def _check_channels_first(view: Strided) -> None:
    if ((view.shapes[:, -1] <= 4) & (view.shapes[:, -3] > 4)).any():
        raise ValueError(
            f"expected channels first, got {view.row_type(-1)}; "
            "put this step after ToTensor or HWC2CHW, or pass is_hwc=True"
        )


def _colour(value: object) -> list[float]:
    parts = checks.one_or_several("value", value, 1, 3)
    return [arguments.number("value", each, 0, 255) for each in parts]


class Erase(_Eraser):
    """Paint one rectangle. The input is never changed, whatever `inplace` says."""

    def __init__(
        self,
        top: int,
        left: int,
        height: int,
        width: int,
        value: float | Sequence[float] = 0,
        inplace: bool = False,
    ) -> None:
        self.top, self.left = checks.pixels("top", top), checks.pixels("left", left)
        self.height = checks.pixels("height", height, 1)
        self.width = checks.pixels("width", width, 1)
        self.value = _colour(value)
        self.inplace = arguments.flag("inplace", inplace)

    def rectangles(self, sizes: Index, draws: Draws) -> tuple[ArrayLike, ArrayLike]:
        return (self.top, self.left), (self.height, self.width)


class CutOut(_Eraser):
    """Zero `num_patches` squares, placed so that every pixel is as likely to be covered."""

    random = True

    def __init__(self, length: int, num_patches: int = 1, is_hwc: bool = True) -> None:
        self.length = checks.pixels("length", length, 1)
        self.num_patches = arguments.integer("num_patches", num_patches, 1, _MOST_PATCHES)
        self.is_hwc = arguments.flag("is_hwc", is_hwc)

    def rectangles(self, sizes: Index, draws: Draws) -> tuple[ArrayLike, ArrayLike]:
        if (sizes < self.length).any():
            raise ValueError(
                f"length {self.length} exceeds the image's size, {tuple(sizes[-1].tolist())}; "
                "is is_hwc right?"
            )
        uniform = draws.uniform(2 * self.num_patches).reshape(len(sizes), -1, 2)
        overhang = self.length - 1
        return (uniform * (sizes[:, None] + overhang)).astype(np.int64) - overhang, self.length


class RandomErasing(_Eraser):
    """With probability `prob`, paint a rectangle of random area and width over height.

    It takes channels first unless `is_hwc`. `value="random"` paints noise.
    """

    random = True

    def __init__(
        self,
        prob: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: float | Sequence[float] | str = 0,
        inplace: bool = False,
        max_attempts: int = 10,
        *,
        is_hwc: bool = False,
    ) -> None:
        self.prob = checks.probability(prob)
        self.scale = checks.interval("scale", scale, 0)
        self.ratio = checks.positive_interval("ratio", ratio)
        is_text = isinstance(value, str)
        self.value = arguments.choice("value", value, ["random"]) if is_text else _colour(value)
        self.inplace = arguments.flag("inplace", inplace)
        self.max_attempts = checks.attempts(max_attempts)
        self.is_hwc = arguments.flag("is_hwc", is_hwc)

    def rectangles(self, sizes: Index, draws: Draws) -> tuple[ArrayLike, ArrayLike]:
        uniform = draws.uniform(3 + 2 * self.max_attempts)
        areas = np.interp(uniform[:, 3::2], (0, 1), self.scale) * sizes.prod(axis=1)[:, None]
        ratios = np.interp(uniform[:, 4::2], (0, 1), self.ratio)
        widths = np.rint(np.sqrt(areas * ratios))
        tried = np.stack([np.rint(widths / ratios), widths], axis=2).astype(np.int64)
        fits: Array = np.all(tried < sizes[:, None], axis=2)
        chosen = (uniform[:, 0] < self.prob) & fits.any(axis=1)
        extents = tried[np.arange(len(sizes)), fits.argmax(axis=1)] * chosen[:, None]
        corners = (uniform[:, 1:3] * (sizes - extents + 1)).astype(np.int64)
        return corners[:, None], extents[:, None]
