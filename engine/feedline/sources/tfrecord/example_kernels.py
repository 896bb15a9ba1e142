"""The compiled loops that read protobuf `Example` messages.

Positions are addresses, and every length is checked against the enclosing message before use.
Loads are up to 64 bytes wide, so `SLACK_BYTES` must be readable after the last message.
"""

from typing import Any

import numpy as np

from feedline.blocks.column import Array, Index
from feedline.blocks.compiled import kernel
from feedline.sources.tfrecord.frame_kernels import masked_crc
from feedline.sources.tfrecord.machine import (
    address_of,
    count_ones,
    load8,
    load32,
    load64,
    store32,
    store64,
    top_bits,
    trailing_zeros,
    without_lowest_one,
)

SLACK_BYTES = 64
MALFORMED = -1
# Not a plain 0, for which Numba would compile each function again.
_NOWHERE: Any = np.int64(0)
# What a feature holds. The three lists go by their field numbers in `Feature`.
ABSENT, UNSET, BYTES, FLOATS, INTEGERS = -2, 0, 1, 2, 3
# The planes that `locate` fills: a feature's kind, its number of values, the offsets of its map
# entry, and the offset from which that entry's lists count.
KIND, COUNT, START, END, FIRST = range(5)

_VARINT, _FIXED64, _SIZED, _GROUP, _GROUP_END, _FIXED32 = range(6)
SIZED_FIELD_1, _SIZED_FIELD_2 = 1 << 3 | _SIZED, 2 << 3 | _SIZED


@kernel
def _varint(at: int, end: int) -> tuple[int, int]:
    """A varint's value and the address after it, which is past `end` if it is malformed."""
    value = shift = 0
    while at < end and shift < 70:
        byte = load8(at)
        at += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, at
        shift += 7
    return 0, end + 1


@kernel
def _long_field(at: int, end: int) -> tuple[int, int, int]:
    """`field`, for any encoding. A group is passed over whole."""
    depth = 0
    while True:
        tag, body = _varint(at, end)
        wire, at = tag & 7, body
        if wire == _SIZED:
            length, body = _varint(at, end)
            at = body + length if 0 <= length <= end - body else end + 1
        elif wire == _VARINT:
            at = _varint(at, end)[1]
        at += 8 * (wire == _FIXED64) + 4 * (wire == _FIXED32)
        depth += (wire == _GROUP) - (wire == _GROUP_END)
        if at > end or depth < 0 or wire > _FIXED32 or not 8 <= tag < 1 << 32:
            return MALFORMED, end, end
        if depth == 0:
            return tag, body, at


@kernel
def field(at: int, end: int) -> tuple[int, int, int]:
    """The tag of the field at `at` (or MALFORMED), where its value begins, and where it ends."""
    tag, length = load8(at), load8(at + 1)
    if tag & 0x87 == _SIZED and tag >= 8 and length < 0x80 and at + 2 + length <= end:
        return tag, at + 2, at + 2 + length
    return _long_field(at, end)


@kernel
def _integers(at: int, end: int, out: int) -> int:
    """Count a run of varints, or write them to a non-zero `out`."""
    if at < end and load8(end - 1) >= 0x80:
        return MALFORMED
    count, start = 0, at
    # Finding 64 bytes' ends at once spares a branch on each length, which would be unpredictable.
    while at < end:
        ends = ~top_bits(at) & (-1 if end - at >= 64 else ~(-1 << end - at))
        count += count_ones(ends)
        while out and ends:
            stop = at + trailing_zeros(ends) + 1
            ends = without_lowest_one(ends)
            size = stop - start
            value = load64(start) & 0x7F7F7F7F7F7F7F7F >> 64 - 8 * min(size, 8)
            value = value & 0x007F007F007F007F | (value & 0x7F007F007F007F00) >> 1
            value = value & 0x00003FFF00003FFF | (value & 0x3FFF00003FFF0000) >> 2
            value = value & 0x000000000FFFFFFF | (value & 0x0FFFFFFF00000000) >> 4
            if size > 8:
                if size > 10:
                    return MALFORMED
                value |= (load8(start + 8) & 0x7F) << 56 | load8(start + 9) * (size - 9) << 63
            out = store64(out, value)
            start = stop
        at += 64
    return count


@kernel
def _list(kind: int, at: int, end: int, base: int, out: int) -> tuple[int, int]:
    """Count a list's values, packed or not, and write them if `out` is not zero.

    Returns the count and the next `out`. Bytes are written as an offset and a length.
    """
    count = 0
    while at < end:
        tag, body, at = field(at, end)
        packed = tag == SIZED_FIELD_1
        if tag == MALFORMED:
            return MALFORMED, out
        if kind == BYTES and packed:
            count += 1
            if out:
                out = store64(store64(out, body - base), at - body)
        elif kind == FLOATS and (packed or tag == 1 << 3 | _FIXED32):
            if (at - body) % 4:
                return MALFORMED, out
            count += (at - body) // 4
            while out and body < at:
                out = store32(out, load32(body))
                body += 4
        elif kind == INTEGERS and (packed or tag == 1 << 3 | _VARINT):
            found = _integers(body, at, out)
            if found == MALFORMED:
                return MALFORMED, out
            count += found
            if out:
                out += 8 * found
    return count, out


@kernel
def _feature(at: int, end: int, first: int, base: int, out: int) -> tuple[int, int, int]:
    """The kind and count of a map entry's lists from `first` on, and where that kind begins.

    As in any protobuf, repeated lists of one kind add up, and one of another kind replaces them.
    """
    kind, count = UNSET, 0
    while at < end:
        tag, inner, at = field(at, end)
        while tag == _SIZED_FIELD_2 and inner < at:
            list_tag, body, inner = field(inner, at)
            if list_tag == MALFORMED:
                return MALFORMED, 0, first
            if list_tag & 7 == _SIZED and list_tag >> 3 <= INTEGERS and body >= first:
                if list_tag >> 3 != kind:
                    kind, count, first = list_tag >> 3, 0, body
                found, out = _list(kind, body, inner, base, out)
                if found == MALFORMED:
                    return MALFORMED, 0, first
                count += found
    return kind, count, first


@kernel
def entry_name(at: int, end: int) -> tuple[int, int]:
    """Where a map entry's name begins (or MALFORMED) and ends."""
    start = stop = at
    while at < end:
        tag, body, at = field(at, end)
        if tag == MALFORMED:
            return MALFORMED, MALFORMED
        if tag == SIZED_FIELD_1:
            start, stop = body, at
    return start, stop


@kernel
def _slot(start: int, stop: int, names: int, table: Index) -> int:
    """A name's place in a hash table with a free place, whose rows are (column, offset, length)."""
    slot = masked_crc(start, stop) & len(table) - 1
    while table[slot, 0] >= 0:
        if table[slot, 2] == stop - start:
            shift, at = names + table[slot, 1] - start, start
            while at < stop and load8(at) == load8(at + shift):
                at += 1
            if at == stop:
                break
        slot = slot + 1 & len(table) - 1
    return slot


@kernel
def fill_table(names: Array, lengths: Index, table: Index) -> None:
    """Enter names that lie end to end in a table of -1s, whose length is a power of two."""
    base, offset = address_of(names), 0
    for column in range(len(lengths)):
        slot = _slot(base + offset, base + offset + lengths[column], base, table)
        table[slot, 0], table[slot, 1], table[slot, 2] = column, offset, lengths[column]
        offset += lengths[column]


@kernel
def locate(data: Array, starts: Index, ends: Index, names: Array, table: Index, out: Index) -> bool:
    """Fill `out[column, plane, row]` for the named features. False if a message is malformed."""
    base, spelling = address_of(data), address_of(names)
    for row in range(len(starts)):
        for column in range(len(out)):
            out[column, KIND, row] = ABSENT
        at, end = base + starts[row], base + ends[row]
        while at < end:
            tag, inner, at = field(at, end)
            if tag == MALFORMED:
                return False
            while tag == SIZED_FIELD_1 and inner < at:
                entry_tag, entry, inner = field(inner, at)
                if entry_tag == MALFORMED:
                    return False
                if entry_tag != SIZED_FIELD_1:
                    continue
                start, stop = entry_name(entry, inner)
                if start == MALFORMED:
                    return False
                column = int(table[_slot(start, stop, spelling, table), 0])
                if column >= 0:
                    kind, count, first = _feature(entry, inner, entry, base, _NOWHERE)
                    if kind == MALFORMED:
                        return False
                    out[column, KIND, row], out[column, COUNT, row] = kind, count
                    out[column, START, row], out[column, END, row] = entry - base, inner - base
                    out[column, FIRST, row] = first - base
    return True


@kernel
def write_values(data: Array, found: Index, width: int, out: Array) -> bool:
    """Write one located column's values, each `width` bytes, end to end. False if malformed."""
    base, to = address_of(data), address_of(out)
    for row in range(found.shape[1]):
        start, end, first = found[START, row], found[END, row], found[FIRST, row]
        if _feature(base + start, base + end, base + first, base, to)[0] == MALFORMED:
            return False
        to += width * found[COUNT, row]
    return True


@kernel
def write_padded(data: Array, spans: Index, widths: Index, out: Array) -> None:
    """Write each span of `data` at the start of a slot of its width."""
    to = 0
    for value in range(len(spans)):
        for step in range(spans[value, 1]):
            out[to + step] = data[spans[value, 0] + step]
        to += widths[value]
