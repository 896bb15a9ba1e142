"""The compiled loops that write rows into a batch."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types, uint64
from numba.core import cgutils
from numba.extending import intrinsic

from feedline.blocks.column import Array, Index
from feedline.blocks.compiled import inlined, kernel

_CACHE_LINE = 64
# Past this much of a row, the CPU's own prefetcher has taken over.
_PREFETCH_BYTES = 4096
_LINES_AHEAD = 8


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(typing_context: Any, address: Any) -> Any:
    """Hint that an address will be read. Any address is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        word, pointer = ir.IntType(32), cgutils.voidptr_t
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        for_reading, keep_close, as_data = word(0), word(2), word(1)
        builder.call(
            function, [builder.inttoptr(arguments[0], pointer), for_reading, keep_close, as_data]
        )

    return types.void(types.int64), generate


@inlined
def _prefetch_run(source: Array, start: int, size: int) -> None:
    """Shuffled rows and flipped lines defeat the CPU's prefetcher; this saves a third."""
    address = np.int64(source.ctypes.data) + start * source.itemsize
    for offset in range(0, min(size * source.itemsize, _PREFETCH_BYTES), _CACHE_LINE):
        _prefetch(address + offset)


@inlined
def _copy(source: Array, start: int, count: int, target: Array, at: int) -> None:
    # Unsigned indices spare Numba's test for negative ones, so that the loop vectorises.
    for step in range(count):
        target[uint64(at + step)] = source[uint64(start + step)]


@kernel
def copy_runs(source: Array, starts: Index, sizes: Index, target: Array) -> None:
    at = 0
    for row in range(len(starts)):
        if row + 1 < len(starts):
            _prefetch_run(source, starts[row + 1], sizes[row + 1])
        _copy(source, starts[row], sizes[row], target, at)
        at += sizes[row]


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
        if row + 1 < len(starts):
            _prefetch_run(source, starts[row + 1], planes * lines * width)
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
                        if plane == 0:
                            leftmost = first + min(0, (width - 1) * step)
                            ahead = leftmost + _LINES_AHEAD * line_step
                            _prefetch_run(source, ahead, width * abs(step))
                        channel = plane if channel_axis == -3 else line
                        _copy_line(source, first, step, width, table, channel, target, to, 1)
                at += lines * width


@inlined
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
