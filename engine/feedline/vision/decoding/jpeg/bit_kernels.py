"""Reading and writing a scan's bits, for use inside kernels.

In a file, a zero follows each coded 0xFF. A stream is coded data without those.
Up to `WORD` bytes are read or written beyond the place that is asked for.
"""

from numba import int64, uint64
from numba.cpython.unsafe.numbers import leading_zeros

from feedline.blocks.column import Array
from feedline.blocks.compiled import subroutine

WORD = 8
MOST_BITS = 56


@subroutine
def _word(data: Array, at: int) -> int:
    # The compiler makes one load of this.
    word: int = uint64(0)
    for step in range(WORD):
        word = word << uint64(8) | data[uint64(at + step)]
    return word


@subroutine
def _put_word(data: Array, at: int, word: int) -> None:
    for step in range(WORD):
        data[uint64(at + step)] = word >> uint64(56 - 8 * step)


@subroutine
def bits_at(stream: Array, position: int) -> int:
    """A word that begins with the next `MOST_BITS` bits or more."""
    bits: int = _word(stream, position >> 3) << uint64(position & 7)
    return bits


@subroutine
def append(stream: Array, position: int, last: int, bits: int, count: int) -> tuple[int, int]:
    """Write the top `count` of `bits`. Return the new position and `last`, its unfinished byte."""
    used = position & 7
    last |= (bits & ~(~uint64(0) >> uint64(count))) >> uint64(used)
    _put_word(stream, position >> 3, last)
    return position + count, last << uint64(used + count & MOST_BITS)


@subroutine
def append_code(stream: Array, position: int, last: int, code: int) -> tuple[int, int]:
    """`append` the bits behind a number's leading 1."""
    spare = leading_zeros(code) + 1
    return append(stream, position, last, uint64(code) << uint64(spare), 64 - spare)


@subroutine
def _ff_marks(word: int) -> int:
    """The top bit of each byte that is 0xFF."""
    ones = uint64(0x0101010101010101)
    marks: int = ((word & ones * uint64(0x7F)) + ones) & word & ones << uint64(7)
    return marks


@subroutine
def unstuff(data: Array, at: int, stream: Array) -> tuple[int, int, int]:
    """Copy coded data up to a marker. Return its bits, the marker or 0, and where that ends."""
    size = 0
    while at + 1 < len(data):
        if at + WORD < len(data):
            word = _word(data, at)
            _put_word(stream, size, word)
            if not _ff_marks(word):
                at, size = at + WORD, size + WORD
                continue
            plain = int64(leading_zeros(_ff_marks(word))) >> 3
            at, size = at + plain, size + plain
        byte, following = data[uint64(at)], int64(data[uint64(at + 1)])
        if byte != 0xFF or not following:
            stream[uint64(size)] = byte
            at, size = at + 1 + (byte == 0xFF), size + 1
        elif following == 0xFF:
            at += 1
        else:
            return 8 * size, following, at + 2
    return 8 * size, 0, at


@subroutine
def stuff(stream: Array, size: int, out: Array) -> int:
    """Write `size` bytes as a file holds them, and return how many that makes."""
    at = to = 0
    while at < size:
        word = _word(stream, at)
        _put_word(out, to, word)
        if not _ff_marks(word):
            at, to = at + WORD, to + WORD
            continue
        count = (int64(leading_zeros(_ff_marks(word))) >> 3) + 1
        out[uint64(to + count)] = 0
        at, to = at + count, to + count + (at + count <= size)
    return to - (at - size)
