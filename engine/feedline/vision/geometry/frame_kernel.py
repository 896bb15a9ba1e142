"""The compiled loop that copies windows which reach beyond their images."""

from numba import uint64

from feedline.blocks.column import Array, Index
from feedline.blocks.compiled import inlined, kernel
from feedline.vision.modes import Border

_CONSTANT, _EDGE, _REFLECT, _SYMMETRIC = range(4)
BORDER_CODES = {
    Border.CONSTANT: _CONSTANT,
    Border.EDGE: _EDGE,
    Border.REFLECT: _REFLECT,
    Border.SYMMETRIC: _SYMMETRIC,
}


@inlined
def _fold(place: int, length: int, border: int) -> int:
    """The place within an axis whose value shows at `place`, or -1 for the fill."""
    if 0 <= place < length:
        return place
    if border == _CONSTANT:
        return -1
    if border == _EDGE or length == 1:
        return min(max(place, 0), length - 1)
    repeated = int(border == _SYMMETRIC)
    period = 2 * (length - 1 + repeated)
    place %= period
    return place if place < length else period - repeated - place


@inlined
def _inside(corner: int, count: int, length: int) -> tuple[int, int]:
    """The range of a frame's `count` places that lie within an axis."""
    first = min(max(-corner, 0), count)
    return first, max(min(length - corner, count), first)


@inlined
def _copy(
    source: Array, start: int, step: int, target: Array, at: int, spacing: int, count: int
) -> None:
    # Where the steps are constants, inlining lets the loop vectorise.
    for place in range(count):
        target[uint64(at + place * spacing)] = source[uint64(start + place * step)]


@kernel
def copy_frames(
    source: Array,
    starts: Index,
    shapes: Index,
    strides: Index,
    frames: Index,
    border: int,
    fill: Array,
    fill_step: int,
    target: Array,
) -> None:
    """Write each row's (top, left, height, width) frame, end to end.

    A row is (planes, height, width, channels). `fill` has a value for each channel, from
    `fill_step` times the plane.
    """
    at = 0
    for row in range(len(starts)):
        planes, height, width, channels = shapes[row]
        plane_step, line_step, pixel_step, step = strides[row]
        top, left, lines, pixels = frames[row]
        first, last = _inside(left, pixels, width)
        upper, lower = _inside(top, lines, height)
        pitch, run = pixels * channels, (last - first) * channels
        packed = pixel_step == channels and (step == 1 or channels == 1)
        # Lines as long as the source's are one run; what that puts in the margins is replaced.
        one_run = packed and line_step == pitch and run > 0 and upper < lower
        for plane in range(planes):
            origin = starts[row] + plane * plane_step
            colour = plane * fill_step
            for line in range(lines):
                y = _fold(top + line, height, border)
                start = origin + y * line_step + (left + first) * pixel_step
                to = at + line * pitch + first * channels
                if y < 0:
                    for part in range(channels):
                        _copy(fill, colour + part, 0, target, to + part, channels, last - first)
                elif one_run and upper <= line < lower:
                    if line == upper:
                        _copy(source, start, 1, target, to, 1, (lower - upper - 1) * pitch + run)
                elif packed:
                    _copy(source, start, 1, target, to, 1, run)
                else:
                    for part in range(channels):
                        begin = start + part * step
                        _copy(source, begin, pixel_step, target, to + part, channels, last - first)
            for margin in range(pixels - last + first):
                pixel = margin if margin < first else margin + last - first
                x = _fold(left + pixel, width, border)
                for part in range(channels):
                    to = at + pixel * channels + part
                    if x < 0:
                        _copy(fill, colour + part, 0, target, to, pitch, lines)
                        continue
                    start = origin + x * pixel_step + part * step
                    for line in range(lines):
                        y = _fold(top + line, height, border)
                        target[uint64(to + line * pitch)] = source[uint64(start + y * line_step)]
            at += lines * pitch
