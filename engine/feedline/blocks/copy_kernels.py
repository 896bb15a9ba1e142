"""The compiled loops that write rows into a batch."""

import numpy as np
from numba import uint64

from feedline.blocks.column import Array, Index
from feedline.blocks.compiled import inlined, kernel


@inlined
def _copy(source: Array, start: int, count: int, target: Array, at: int) -> None:
    # Unsigned indices spare Numba's test for negative ones, so that the loop vectorises.
    for step in range(count):
        target[uint64(at + step)] = source[uint64(start + step)]


@kernel
def copy_runs(source: Array, starts: Index, sizes: Index, target: Array) -> None:
    at = 0
    for row in range(len(starts)):
        _copy(source, starts[row], sizes[row], target, at)
        at += sizes[row]


@kernel
def _copy_line(
    source: Array,
    start: int,
    stride: int,
    count: int,
    table: Array | None,
    channel: int,
    target: Array,
    at: int,
    spacing: int,
) -> None:
    if table is None:
        for step in range(count):
            target[uint64(at + step * spacing)] = source[uint64(start + step * stride)]
    else:
        entries = uint64(min(channel, len(table) - 1))
        for step in range(count):
            byte = source[uint64(start + step * stride)]
            target[uint64(at + step * spacing)] = table[entries, byte]


@kernel
def copy_windows(
    source: Array,
    starts: Index,
    shapes: Index,
    strides: Index,
    table: Array | None,
    channel_axis: int,
    target: Array,
) -> None:
    """Write windows of rank 3 or more end to end, through `table` if there is one."""
    at = 0
    for row in range(len(starts)):
        planes, lines, width = shapes[row, -3], shapes[row, -2], shapes[row, -1]
        plane_step, line_step, step = strides[row, -3], strides[row, -2], strides[row, -1]
        # The inner loop must be long and stay in one channel, so it cannot run along a pixel.
        by_pixel = width <= 4
        if table is not None and len(table) > 1:
            by_pixel = channel_axis == -1
        for volume in range(np.prod(shapes[row, :-3])):
            origin, rest = starts[row], volume
            for axis in range(shapes.shape[1] - 4, -1, -1):
                origin += rest % shapes[row, axis] * strides[row, axis]
                rest //= shapes[row, axis]
            for plane in range(planes):
                start = origin + plane * plane_step
                if table is None and step == 1 and line_step == width:
                    _copy(source, start, lines * width, target, at)
                elif by_pixel:
                    for part in range(width):
                        first = start + part * step
                        _copy_line(
                            source, first, line_step, lines, table, part, target, at + part, width
                        )
                else:
                    for line in range(lines):
                        first, to = start + line * line_step, at + line * width
                        channel = plane if channel_axis == -3 else line
                        _copy_line(source, first, step, width, table, channel, target, to, 1)
                at += lines * width
