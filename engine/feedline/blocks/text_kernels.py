"""The compiled loops that turn UTF-8 spans into NumPy's fixed-width strings."""

import numpy as np
from numba import uint64

from feedline.blocks.column import Array, Index
from feedline.blocks.compiled import inlined, kernel


@inlined
def _continues_character(byte: int) -> bool:
    return byte & 0xC0 == 0x80


@kernel
def row_widths(data: Array, starts: Index, lengths: Index, counts: Index, binary: bool) -> Index:
    """Each row's longest string, in characters; NumPy has no width below 1."""
    widths = np.ones(len(counts), np.int64)
    string = 0
    for row in range(len(counts)):
        for _ in range(counts[row]):
            width = lengths[string]
            # A string has no more characters than bytes, so most cannot be the longest.
            if not binary and width > widths[row]:
                # Unsigned indices spare Numba's test for negative ones, so the loop vectorises.
                for at in range(starts[string], starts[string] + lengths[string]):
                    width -= _continues_character(data[uint64(at)])
            widths[row] = max(widths[row], width)
            string += 1
    return widths


@kernel
def spread(
    data: Array,
    starts: Index,
    lengths: Index,
    counts: Index,
    widths: Index,
    binary: bool,
    out: Array,
) -> None:
    """Write each string's code points into its slot of the zeroed `out`."""
    string = slot = 0
    for row in range(len(counts)):
        for _ in range(counts[row]):
            at = slot - 1
            for byte in data[starts[string] : starts[string] + lengths[string]]:
                if binary or byte < 0x80:
                    at += 1
                    out[at] = byte
                elif not _continues_character(byte):
                    at += 1
                    out[at] = byte & (0x1F if byte < 0xE0 else 0x0F if byte < 0xF0 else 0x07)
                elif at >= slot:
                    out[at] = out[at] << 6 | byte & 0x3F
            string += 1
            slot += widths[row]
