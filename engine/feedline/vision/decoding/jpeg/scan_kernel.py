"""The compiled loop that copies some of a scan's blocks without decoding any.

Finding where a block ends takes only the lengths of its codes, several to a table lookup.
"""

import numpy as np
from numba import int64, uint64

from feedline.blocks.column import Array, Index
from feedline.blocks.compiled import moving_kernel, subroutine
from feedline.vision.decoding.jpeg.bit_kernels import (
    MOST_BITS,
    WORD,
    append,
    append_code,
    bits_at,
    stuff,
    unstuff,
)
from feedline.vision.decoding.jpeg.huffman_kernels import (
    COEFFICIENTS,
    LOOKUP_SIZE,
    code_of,
    dc_code,
    step_of,
    tabulate_codes,
    tabulate_steps,
)

# A stream's end is looked for after each block, which has at most 64 codes of 31 bits.
_OVERRUN_BYTES = 256 + WORD
# What a block's new DC code and end-of-block code take at most.
_GROWTH_BYTES = 5
_RESTART, _IMAGE_END = 0xD0, 0xD9


def buffers(size: int, blocks: int, head: int) -> tuple[tuple[Array, ...], Array]:
    """`scratch` and `out`, to cut `blocks` from `size` bytes. `out` has room for a `head` too."""
    copied = size + blocks * _GROWTH_BYTES + WORD + 1
    scratch = (
        np.empty((8, LOOKUP_SIZE), np.uint16),
        np.zeros((3, 8), np.int64),
        np.empty(size + _OVERRUN_BYTES, np.uint8),
        np.empty(copied, np.uint8),
    )
    return scratch, np.empty(head + 2 * copied, np.uint8)


@subroutine
def _read_block(
    stream: Array, position: int, dc: Array, ac: Array, kept: int
) -> tuple[int, int, int, int]:
    """The change in DC, and where AC codes start, pass `kept` coefficients, and stop (or -1)."""
    bits = bits_at(stream, position)
    code = code_of(dc, bits)
    length, size = code & 255, code >> 8
    if not length or size > 15:
        return 0, 0, 0, -1
    value = int64(bits << uint64(length) >> uint64(1) >> uint64(63 - size))
    change = value - ((1 << size) - 1) * (2 * value < 1 << size)
    start = enough = position = position + length + size
    next_bits, done = bits << uint64(length + size), 1
    while done < COEFFICIENTS:
        bits = bits_at(stream, position)
        step = step_of(ac, next_bits, bits, done)
        if not step:
            return 0, 0, 0, -1
        next_bits, position = bits << uint64(step & 63), position + (step & 63)
        enough = position if done < kept else enough
        done += step >> 6
    return change, start, enough, position


@moving_kernel
def cut(
    data: Array,
    at: int,
    tables: tuple[int, ...],
    blocks: Index,
    interval: int,
    across: int,
    units: tuple[int, int, int, int],
    kept: int,
    scratch: tuple[Array, ...],
    out: Array,
) -> int:
    """Write the (top, left, bottom, right) `units` of the scan from `at`, and an end marker.

    Return their size, or 0 for a fault. Each Huffman table must lie within `data`.
    """
    top, left, bottom, right = units
    lookups, state, stream, copied = scratch
    endings, levels, written = state[0], state[1], state[2]
    for slot in range(len(tables)):
        if tables[slot]:
            endings[slot] = tabulate_codes(data, tables[slot], lookups[slot])
            if endings[slot] < 0:
                return 0
            if slot & 1:
                tabulate_steps(lookups[slot])
    end = marker = position = filled = restarts = due = 0
    last = uint64(0)
    for line in range(bottom):
        for column in range(across):
            if not due:
                if restarts and marker != _RESTART + (restarts - 1 & 7):
                    return 0
                end, marker, at = unstuff(data, at, stream)
                position, due, restarts = 0, interval or -1, restarts + 1
                levels[0] = levels[1] = levels[2] = levels[3] = 0
            due -= 1
            wanted = line >= top and left <= column < right
            for block in range(len(blocks)):
                component = uint64(blocks[block, 0])
                dc, ac = uint64(blocks[block, 1]), uint64(blocks[block, 2])
                change, start, enough, position = _read_block(
                    stream, position, lookups[dc], lookups[ac], kept
                )
                if not 0 <= position <= end:
                    return 0
                levels[component] += change
                if not wanted:
                    continue
                code = dc_code(levels[component] - written[component])
                if not code:
                    return 0
                written[component] = levels[component]
                filled, last = append_code(copied, filled, last, code)
                stop = enough if endings[ac] else position
                while start < stop:
                    count = min(MOST_BITS, stop - start)
                    filled, last = append(copied, filled, last, bits_at(stream, start), count)
                    start += MOST_BITS
                if stop < position:
                    filled, last = append_code(copied, filled, last, endings[ac])
    while marker & 0xF8 == _RESTART:
        end, marker, at = unstuff(data, at, stream)
    if marker != _IMAGE_END:
        return 0
    filled, last = append_code(copied, filled, last, 0xFF)
    size = stuff(copied, filled >> 3, out)
    out[size], out[size + 1] = 0xFF, _IMAGE_END
    return size + 2
