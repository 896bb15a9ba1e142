"""The compiled loops for uint8 images. Each takes contiguous arrays, and a target like them."""

import numpy as np
from numba import uint16, uint64

from feedline.blocks.byte_lookup import look_up_vectors
from feedline.blocks.column import Array
from feedline.blocks.compiled import kernel, moving_kernel, subroutine


@subroutine
def _look_up(source: Array, table: Array, target: Array) -> None:
    if not look_up_vectors(source, 0, len(source), table, 0, target, 0):
        for at in range(len(source)):
            target[at] = table[source[at]]


@moving_kernel
def look_up(source: Array, table: Array, target: Array) -> None:
    _look_up(source, table, target)


@subroutine
def _count(plane: Array, counts: Array) -> None:
    """Leave the histogram in `counts[0]`. Neighbours are often equal, so each has its own."""
    for level in range(256):
        counts[0, level] = counts[1, level] = counts[2, level] = counts[3, level] = 0
    for group in range(len(plane) >> 2):
        for part in range(4):
            counts[part, plane[uint64(4 * group + part)]] += 1
    for at in range(len(plane) & ~3, len(plane)):
        counts[0, plane[at]] += 1
    for level in range(256):
        counts[0, level] += counts[1, level] + counts[2, level] + counts[3, level]


@kernel
def equalize(planes: Array, target: Array) -> None:
    """As OpenCV's `equalizeHist` on each plane."""
    counts, table = np.empty((4, 256), np.int64), np.empty(256, np.uint8)
    for channel in range(len(planes)):
        plane = planes[channel]
        _count(plane, counts)
        darkest = 0
        while not counts[0, darkest]:
            darkest += 1
        others, below = len(plane) - counts[0, darkest], 0
        scale = np.float32(255) / np.float32(max(others, 1))
        table[darkest] = 0 if others else darkest
        for level in range(darkest + 1, 256):
            below += counts[0, level]
            table[level] = min(np.rint(np.float32(below) * scale), 255)
        _look_up(plane, table, target[channel])


@subroutine
def _range_within(counts: Array, cutoff: float) -> tuple[int, int]:
    total = 0
    for level in range(256):
        total += counts[level]
    dropped = int(total * cutoff / 100)
    low = high = below = 0
    for level in range(256):
        below += counts[level]
        low, high = low + (below <= dropped), high + (below < total - dropped)
    return low, high


@kernel
def stretch(planes: Array, cutoff: float, ignored: Array, target: Array) -> None:
    """Stretch each plane to 0..255, leaving out `cutoff` percent at each end and some levels."""
    counts, table = np.empty((4, 256), np.int64), np.empty(256, np.uint8)
    for channel in range(len(planes)):
        plane = planes[channel]
        if cutoff or len(ignored):
            _count(plane, counts)
            for level in ignored:
                counts[0, level] = 0
            low, high = _range_within(counts[0], cutoff)
        else:
            least, most = np.uint8(255), np.uint8(0)
            for at in range(len(plane)):
                least, most = min(least, plane[at]), max(most, plane[at])
            low, high = int(least), int(most)
        if high <= low:
            low, high = 0, 255
        scale = np.float32(255 / (high - low))
        for level in range(256):
            stretched = float(np.float32(level) * scale - np.float32(low) * scale)
            table[level] = int(min(max(stretched, 0.0), 255.0))
        _look_up(plane, table, target[channel])


@moving_kernel
def smooth(lines: Array, channels: int, target: Array) -> None:
    """Average each pixel, five times over, with its eight neighbours. The edges stay."""
    height, width = lines.shape
    left, middle, right = uint64(0), uint64(channels), uint64(2 * channels)
    for line in range(height):
        if line == 0 or line == height - 1:
            for at in range(width):
                target[line, at] = lines[line, at]
            continue
        above, here, below, out = lines[line - 1], lines[line], lines[line + 1], target[line]
        for at in range(channels):
            out[at], out[width - 1 - at] = here[at], here[width - 1 - at]
        for at in range(uint64(max(width - 2 * channels, 0))):
            x, y, z = at + left, at + middle, at + right
            total = above[x] + above[y] + above[z] + below[x] + below[y] + below[z]
            total += here[x] + uint16(5) * here[y] + here[z] + uint16(6)
            out[y] = uint16(total) // uint16(13)


@moving_kernel
def turn_hues(pixels: Array, step: int) -> None:
    """Add to the first of every three bytes."""
    for pixel in range(len(pixels) // 3):
        pixels[uint64(3 * pixel)] += step
        # Writing the others too lets the loop vectorise.
        pixels[uint64(3 * pixel + 1)] += step >> 8
        pixels[uint64(3 * pixel + 2)] += step >> 8
