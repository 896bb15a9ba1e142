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


@kernel
def copy_frames(
    source: Array,
    starts: Index,
    shapes: Index,
    strides: Index,
    frames: Index,
    border: int,
    fill: Array,
    target: Array,
) -> None:
    """Write each row's (top, left, height, width) frame, end to end.

    A row is (planes, height, width, channels), and `fill` is indexed by plane and channel.
    """
    at = 0
    for row in range(len(starts)):
        planes, height, width, channels = shapes[row]
        plane_step, line_step, pixel_step, step = strides[row]
        top, left, lines, pixels = frames[row]
        first = min(max(-left, 0), pixels)
        last = max(min(width - left, pixels), first)
        if pixel_step != channels or (step != 1 and channels > 1):
            last = first
        for plane in range(planes):
            colour = uint64(min(plane, len(fill) - 1))
            for line in range(lines):
                y = _fold(top + line, height, border)
                start = starts[row] + plane * plane_step + y * line_step
                # The pixels from `first` to `copied` lie in one run of the source.
                copied = last if y >= 0 else first
                run, to = start + (left + first) * channels, at + first * channels
                for part in range((copied - first) * channels):
                    target[uint64(to + part)] = source[uint64(run + part)]
                for other in range(pixels - copied + first):
                    pixel = other if other < first else other + copied - first
                    x = _fold(left + pixel, width, border)
                    for channel in range(channels):
                        if y < 0 or x < 0:
                            value = fill[colour, uint64(channel)]
                        else:
                            value = source[uint64(start + x * pixel_step + channel * step)]
                        target[uint64(at + pixel * channels + channel)] = value
                at += pixels * channels
