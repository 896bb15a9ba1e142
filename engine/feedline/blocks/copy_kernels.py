"""The compiled loops that write rows into a batch."""

import numpy as np
from numba import uint64

from feedline.blocks.byte_lookup import look_up_vectors
from feedline.blocks.column import Array, Index
from feedline.blocks.compiled import inlined, moving_kernel
from feedline.blocks.memory_hints import (
    CACHE_LINE,
    end_streaming,
    item_bytes,
    prefetch,
    stream_copy,
    stream_lookup,
)

# Past this much of a row, the CPU's own prefetcher has taken over.
_PREFETCH_BYTES = 4096
_LINES_AHEAD = 8
# A larger target would leave the core's cache before it is read, and take the interpreter's data
# with it, which makes a task's Python three times slower. So it is written past the caches.
STREAMED_BYTES = 2 << 20


@inlined
def _prefetch_run(source: Array, start: int, size: int) -> None:
    """Shuffled rows and flipped lines defeat the CPU's prefetcher; this saves a third."""
    address = np.int64(source.ctypes.data) + start * item_bytes(source)
    for offset in range(0, min(size * item_bytes(source), _PREFETCH_BYTES), CACHE_LINE):
        prefetch(address + offset)


@inlined
def _streamed(target: Array, at: int, count: int) -> tuple[int, int]:
    """Where the whole cache lines to stream begin and end, among `count` elements from `at`."""
    address, size = np.int64(target.ctypes.data), item_bytes(target)
    if len(target) * size < STREAMED_BYTES or address % size:
        return count, count
    first = min(-(address + at * size) % CACHE_LINE // size, count)
    return first, count - (count - first) % (CACHE_LINE // size)


@inlined
def _copy(source: Array, start: int, count: int, target: Array, at: int) -> None:
    first, stop = _streamed(target, at, count)
    # Unsigned indices spare Numba's test for negative ones, so that the loop vectorises.
    for step in range(first):
        target[uint64(at + step)] = source[uint64(start + step)]
    for step in range(first, stop, CACHE_LINE // item_bytes(target)):
        stream_copy(source, start + step, target, at + step)
    for step in range(stop, count):
        target[uint64(at + step)] = source[uint64(start + step)]


@moving_kernel
def copy_runs(source: Array, starts: Index, sizes: Index, target: Array) -> None:
    """Write runs of bytes end to end."""
    at = 0
    for row in range(len(starts)):
        if row + 1 < len(starts):
            _prefetch_run(source, starts[row + 1], sizes[row + 1])
        _copy(source, starts[row], sizes[row], target, at)
        at += sizes[row]
    end_streaming()


@moving_kernel
def copy_runs_apart(source: Array, starts: Index, sizes: Index, target: Array) -> None:
    """Write runs of bytes at even distances, cutting short those that would overlap."""
    room = len(target) // len(starts)
    for row in range(len(starts)):
        _copy(source, starts[row], min(sizes[row], room), target, row * room)
    end_streaming()


@moving_kernel
def copy_windows(
    source: Array,
    starts: Index,
    shapes: Index,
    strides: Index,
    table: Array | None,
    channel_axis: int,
    target: Array,
) -> None:
    """Write windows of rank 3 or more end to end, through a flat `table` if there is one.

    A single line of `shapes` or `strides` serves every row.
    """
    at, last_channel = 0, 0
    if table is not None:
        last_channel = len(table) // 256 - 1
    for row in range(len(starts)):
        shape, steps = shapes[min(row, len(shapes) - 1)], strides[min(row, len(strides) - 1)]
        planes, lines, width = shape[-3], shape[-2], shape[-1]
        plane_step, line_step, step = steps[-3], steps[-2], steps[-1]
        if row + 1 < len(starts):
            _prefetch_run(source, starts[row + 1], planes * lines * width)
        # The inner loop must be long and stay in one channel, so it cannot run along a pixel.
        if line_step == width * step and (channel_axis == -3 or not last_channel):
            lines, width = 1, lines * width
        by_pixel = channel_axis == -1 if last_channel else width <= 4
        volumes = 1
        for axis in range(len(shape) - 3):
            volumes *= shape[axis]
        for volume in range(volumes):
            origin, rest = starts[row], volume
            for axis in range(len(shape) - 4, -1, -1):
                origin += rest % shape[axis] * steps[axis]
                rest //= shape[axis]
            for plane in range(planes):
                start = origin + plane * plane_step
                if table is None and width == 3 and step == 1 and line_step == -3:
                    _mirror(source, start, lines, target, at)
                    at += lines * width
                    continue
                if by_pixel:
                    for part in range(width):
                        first, entries = start + part * step, 256 * min(part, last_channel)
                        _gather(
                            source,
                            first,
                            line_step,
                            lines,
                            table,
                            entries,
                            target,
                            at + part,
                            width,
                        )
                    at += lines * width
                    continue
                for line in range(lines):
                    first = start + line * line_step
                    if plane == 0 and lines > 1:
                        leftmost = first + min(0, (width - 1) * step)
                        _prefetch_run(
                            source, leftmost + _LINES_AHEAD * line_step, width * abs(step)
                        )
                    entries = 256 * min(plane if channel_axis == -3 else line, last_channel)
                    _copy_line(source, first, step, width, table, entries, target, at)
                    at += width
    end_streaming()


@inlined
def _mirror(source: Array, start: int, count: int, target: Array, at: int) -> None:
    """A flipped line of RGB pixels. With constant strides the loop vectorises."""
    for pixel in range(count):
        for part in range(3):
            target[uint64(at + 3 * pixel + part)] = source[uint64(start - 3 * pixel + part)]


@inlined
def _copy_line(
    source: Array,
    start: int,
    stride: int,
    count: int,
    table: Array | None,
    entries: int,
    target: Array,
    at: int,
) -> None:
    if table is None:
        if stride == 1:
            _copy(source, start, count, target, at)
        else:
            _gather(source, start, stride, count, table, entries, target, at, 1)
    elif stride != 1 or not look_up_vectors(source, start, count, table, entries, target, at):
        first, stop = _streamed(target, at, count)
        _gather(source, start, stride, first, table, entries, target, at, 1)
        for step in range(first, stop, CACHE_LINE // item_bytes(target)):
            stream_lookup(source, start + step * stride, stride, table, entries, target, at + step)
        rest = start + stop * stride
        _gather(source, rest, stride, count - stop, table, entries, target, at + stop, 1)


@inlined
def _gather(
    source: Array,
    start: int,
    stride: int,
    count: int,
    table: Array | None,
    entries: int,
    target: Array,
    at: int,
    spacing: int,
) -> None:
    if table is None:
        for step in range(count):
            target[uint64(at + step * spacing)] = source[uint64(start + step * stride)]
    else:
        for step in range(count):
            byte = source[uint64(start + step * stride)]
            target[uint64(at + step * spacing)] = table[uint64(entries) + byte]
