"""The compiled loops that find, read and unpack rows.

They call the C library's `pread`: a mapped file that shrinks would kill the process, and a Python
call for each shuffled row would cost more than the read.
"""

from typing import Any

import numpy as np
from numba import types

from feedline.blocks.column import Array, Index
from feedline.blocks.compiled import kernel

PREFIX_BYTES = 8
_pread: Any = types.ExternalFunction(
    "pread", types.intp(types.intc, types.uintp, types.uintp, types.int64)
)


@kernel
def _read(descriptor: int, offset: int, out: Array) -> int:
    filled = 0
    while filled < len(out):
        to = out[filled:].ctypes.data
        count = _pread(descriptor, to, len(out) - filled, offset + filled)
        if count <= 0:
            break
        filled += count
    return filled


@kernel
def _little_endian(data: Array, at: int, width: int) -> int:
    """A signed integer."""
    value = 0
    for place in range(width):
        value |= np.int64(data[at + place]) << 8 * place  # type: ignore[assignment]
    return value << 64 - 8 * width >> 64 - 8 * width


@kernel
def find_rows(
    descriptor: int, at: int, end: int, starts: Index, sizes: Index, window: Array
) -> bool:
    """Note where each row of a group lies, with its length prefix. False if one passes `end`."""
    window_start = window_end = 0
    for row in range(len(starts)):
        if at + PREFIX_BYTES > window_end:
            window_start, window_end = at, at + _read(descriptor, at, window)
        if at + PREFIX_BYTES > min(end, window_end):
            return False
        length = _little_endian(window, at - window_start, PREFIX_BYTES)
        if not 0 <= length <= end - at - PREFIX_BYTES:
            return False
        starts[row], sizes[row] = at, PREFIX_BYTES + length
        at += PREFIX_BYTES + length
    return True


@kernel
def read_rows(descriptor: int, starts: Index, sizes: Index, places: Index, out: Array) -> bool:
    """Read each row to its place in `out`, neighbours in one call. False if the file changed."""
    first = 0
    for row in range(len(starts)):
        size = places[row] + sizes[row] - places[first]
        following = row + 1 < len(starts) and starts[row + 1] == starts[first] + size
        if not (following and places[row + 1] == places[first] + size):
            if _read(descriptor, starts[first], out[places[first] : places[first] + size]) < size:
                return False
            first = row + 1
    return _prefixes_fit(sizes, places, out)


@kernel
def copy_rows(data: Array, starts: Index, sizes: Index, places: Index, out: Array) -> bool:
    """As `read_rows`, from bytes in memory."""
    for row in range(len(starts)):
        out[places[row] : places[row] + sizes[row]] = data[starts[row] : starts[row] + sizes[row]]
    return _prefixes_fit(sizes, places, out)


@kernel
def _prefixes_fit(sizes: Index, places: Index, out: Array) -> bool:
    for row in range(len(sizes)):
        if _little_endian(out, places[row], PREFIX_BYTES) != sizes[row] - PREFIX_BYTES:
            return False
    return True


@kernel
def unpack_integers(data: Array, starts: Index, sizes: Index, counts: Index, out: Index) -> bool:
    """Expand rows of 2-bit width codes followed by values. False if they do not fill their row.

    Each row must have room for its codes.
    """
    to = 0
    for row in range(len(starts)):
        at, end = starts[row] + (counts[row] + 3) // 4, starts[row] + sizes[row]
        for value in range(counts[row]):
            width = 1 << (data[starts[row] + (value >> 2)] >> 6 - 2 * (value & 3) & 3)
            if at + width > end:
                return False
            out[to] = _little_endian(data, at, width)
            at += width
            to += 1
        if at != end:
            return False
    return True
