"""Huffman tables as lookups, for use inside kernels.

A code is its length plus its symbol times 256, or 0 for bits that begin with none. A step is what
some AC codes take of a block: their bits, with those of their values, plus 64 for each coefficient.
"""

from numba import int64, uint64
from numba.cpython.unsafe.numbers import leading_zeros

from feedline.blocks.column import Array
from feedline.blocks.compiled import subroutine

COEFFICIENTS = 64
_LONGEST, _PEEK = 16, 12
_REST = _LONGEST - _PEEK
_END_OF_BLOCK = 512 << 6
# No block has room for this step, which stands for a code of more than `_PEEK` bits.
_TOO_LONG = COEFFICIENTS << 6
# A lookup's parts. First come the codes for each `_PEEK` bits, where one of length 0 gives the
# page of `_PAGES` on which it goes on. The steps for w bits are at `_STEPS + (1 << w)`.
_STEPS, _PAGES, LOOKUP_SIZE = 1 << _PEEK, 3 << _PEEK, 4 << _PEEK


@subroutine
def _fill(lookup: Array, start: int, count: int, value: int) -> None:
    for at in range(count):
        lookup[uint64(start + at)] = value


@subroutine
def _step(code: int) -> int:
    length, size, zeros = code & 255, code >> 8 & 15, code >> 12
    return length + (size + (zeros + 1 << 6) if size or zeros == 15 else _END_OF_BLOCK)


@subroutine
def tabulate_codes(data: Array, table: int, lookup: Array) -> int:
    """Return the end-of-block code behind a leading 1; 0 for none, or -1 for an impossible table.

    The table has 256 symbols at most, which fit the pages.
    """
    _fill(lookup, 0, _STEPS, 0)
    _fill(lookup, _PAGES, LOOKUP_SIZE - _PAGES, 0)
    bits, at, pages, ending = 0, table + _LONGEST, 0, 0
    for length in range(1, _LONGEST + 1):
        for _ in range(data[table + length - 1]):
            if bits >> _LONGEST:
                return -1
            code, span = length + (int64(data[at]) << 8), 1 << _LONGEST - length
            if not data[at]:
                ending = (bits | 1 << _LONGEST) >> _LONGEST - length
            start, count, place = bits >> _REST, span >> _REST, bits & (1 << _REST) - 1
            if length > _PEEK:
                pages += not place
                lookup[start] = pages << 8
                start, count = _PAGES + (pages << _REST) + place, span
            _fill(lookup, start, count, code)
            bits, at = bits + span, at + 1
    return ending


@subroutine
def tabulate_steps(lookup: Array) -> None:
    """The step of all the codes in some bits is that of the first, plus that of the other bits."""
    for width in range(_PEEK + 1):
        steps, peek = _STEPS + (1 << width), 0
        while peek < 1 << width:
            code = int64(lookup[peek << _PEEK - width])
            if not 0 < code & 255 <= width:
                break
            step, span = _step(code), 1 << width - (code & 255)
            others = 1 << (max(width - (step & 63), 0) if step < _END_OF_BLOCK else 0)
            for at in range(span):
                rest = lookup[uint64(_STEPS + others + (at & others - 1))]
                lookup[uint64(steps + peek + at)] = step + rest
            peek += span
        _fill(lookup, steps + peek, (1 << width) - peek, _TOO_LONG if width == _PEEK else 0)


@subroutine
def code_of(lookup: Array, bits: int) -> int:
    code: int = int64(lookup[bits >> uint64(64 - _PEEK)])
    if not code & 255:
        place = int64(bits >> uint64(64 - _LONGEST)) & (1 << _REST) - 1
        code = int64(lookup[uint64(_PAGES + (code >> 8 << _REST) + place)])
    return code


@subroutine
def step_of(lookup: Array, bits: int, more_bits: int, done: int) -> int:
    """The longest known step that stays in a block with `done` coefficients, or 0.

    `bits` need hold only `_PEEK` of `more_bits`, and so can be ready sooner.
    """
    step: int = int64(lookup[uint64(2 * _STEPS) + (bits >> uint64(64 - _PEEK))])
    if done + (step >> 6 & 511) < COEFFICIENTS:
        return step
    code = code_of(lookup, more_bits)
    step = _step(code)
    return step if code and done + (step >> 6 & 511) <= COEFFICIENTS else 0


@subroutine
def dc_code(change: int) -> int:
    """Behind a leading 1: the size of a change in four bits, then its value. 0 if too large."""
    size = 64 - leading_zeros(abs(change))
    code: int = (16 + size) << size | change - (change < 0) & (1 << size) - 1
    return code if size < 15 else 0
