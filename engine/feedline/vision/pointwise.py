"""Arithmetic on pixel values."""

from collections.abc import Sequence

import numpy as np

from feedline import arguments
from feedline.blocks import pool
from feedline.blocks.column import Array
from feedline.transforms.pointwise import Pointwise


class Rescale(Pointwise):
    """`x * rescale + shift`, as float32."""

    def __init__(self, rescale: float, shift: float) -> None:
        self.rescale = arguments.number("rescale", rescale)
        self.shift = arguments.number("shift", shift)

    def formula(self, values: Array) -> Array:
        return values.astype(np.float32) * np.float32(self.rescale) + np.float32(self.shift)


def _per_channel(name: str, values: Sequence[float]) -> tuple[float, ...]:
    if not isinstance(values, list | tuple | np.ndarray):
        raise arguments.wrong_type(name, "a list of numbers", values)
    return tuple(arguments.number(name, value, 0, 255) for value in values)


class Normalize(Pointwise):
    """`(x - mean) / std` for each channel, as float32. A single value serves every channel."""

    def __init__(self, mean: Sequence[float], std: Sequence[float], is_hwc: bool = True) -> None:
        self.mean, self.std = _per_channel("mean", mean), _per_channel("std", std)
        self.is_hwc = arguments.flag("is_hwc", is_hwc)
        if not self.mean or len(self.mean) != len(self.std):
            raise ValueError(f"mean and std need one value for each channel, not {mean} and {std}")
        if 0 in self.std:
            raise ValueError("std must be above 0")
        self._channels = len(self.mean)
        self._channel_axis = -1 if is_hwc else -3

    def formula(self, values: Array) -> Array:
        both = np.array([self.mean, self.std], np.float32)
        if self._channels == 1:
            mean, std = both[:, 0]
        elif self.is_hwc:
            # With whole lines of them, NumPy's inner loop is not just three values long.
            mean, std = both[:, None].repeat(values.shape[-2], axis=1)
        else:
            mean, std = both[..., None, None]
        result = pool.empty(values.shape, np.float32)
        np.subtract(values, mean, out=result, dtype=np.float32, casting="unsafe")
        result /= std
        return result
