"""Pillow's antialiasing filters for bytes, to the bit, but in loops that vectorise."""

import math

import numpy as np
from numba import int32, uint64

from feedline.blocks.column import Array
from feedline.blocks.compiled import kernel, subroutine

_FRACTION_BITS = 22
# The weights of so many lines are applied in one pass over the sums.
_TAPS = 3


@subroutine
def _filter(x: float, lanczos: bool) -> float:
    if lanczos:
        if not -3 <= x < 3:
            return 0.0
        turn, third = x * math.pi, x / 3 * math.pi
        return math.sin(turn) / turn * (math.sin(third) / third) if x else 1.0
    x = abs(x)
    if x < 1:
        return (1.5 * x - 2.5) * x * x + 1
    return (((x - 5) * x + 8) * x - 4) * -0.5 if x < 2 else 0.0


@kernel
def resize_lines(source: Array, lanczos: bool, target: Array) -> None:
    """Resample by Lanczos, or else bicubic, to the number of lines that `target` has."""
    lines, width = source.shape
    scale = lines / len(target)
    spread = max(scale, 1.0)
    reach = spread * (3 if lanczos else 2)
    weights = np.empty(int(2 * reach) + 2 + _TAPS, np.float64)
    sums = np.empty(width, np.int32)
    for line in range(len(target)):
        centre = (line + 0.5) * scale
        first = max(int(centre - reach + 0.5), 0)
        count = min(int(centre + reach + 0.5), lines) - first
        total = 0.0
        for tap in range(count + _TAPS):
            offset = (tap + first - centre + 0.5) * (1 / spread)
            weights[tap] = _filter(offset, lanczos) if tap < count else 0.0
            total += weights[tap]
        for tap in range(count):
            weight = weights[tap] / total * (1 << _FRACTION_BITS)
            weights[tap] = int(weight + (0.5 if weight >= 0 else -0.5))
        for at in range(width):
            sums[at] = 1 << _FRACTION_BITS - 1
        for tap in range(0, count, _TAPS):
            a, b, c = int32(weights[tap]), int32(weights[tap + 1]), int32(weights[tap + 2])
            x = uint64(first + tap)
            y, z = uint64(min(first + tap + 1, lines - 1)), uint64(min(first + tap + 2, lines - 1))
            for at in range(width):
                sums[at] += a * source[x, at] + b * source[y, at] + c * source[z, at]
        for at in range(width):
            target[line, at] = min(max(sums[at] >> _FRACTION_BITS, 0), 255)
