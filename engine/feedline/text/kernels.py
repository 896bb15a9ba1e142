"""The compiled loops that split and look up strings where they lie.

Arrow's kernels would copy each token, give no offsets, and hash the vocabulary on every call.
"""

import numpy as np
from numba import uint64

from feedline.blocks.column import Array, Index
from feedline.blocks.compiled import inlined, kernel


@kernel
def _wide_space(data: Array, at: int, stop: int) -> int:
    """The bytes of the White_Space character beyond ASCII that begins here, or 0."""
    first = data[at]
    if first == 0xC2 and at + 1 < stop:
        return 2 if data[at + 1] == 0x85 or data[at + 1] == 0xA0 else 0
    if 0xE1 <= first <= 0xE3 and at + 2 < stop:
        code = (first & 0x0F) << 12 | (data[at + 1] & 0x3F) << 6 | data[at + 2] & 0x3F
        if 0x2000 <= code <= 0x200A or code in (0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000):
            return 3
    return 0


@kernel
def split_at_spaces(data: Array, starts: Index, lengths: Index, spans: Index) -> Index:
    """Write each token's start and length, and return how many each string has.

    A string with no token gets an empty one, so each needs `length // 2 + 1` spans at most.
    """
    counts = np.empty(len(starts), np.int64)
    token = 0
    for row in range(len(starts)):
        begin, stop, first = starts[row], starts[row] + lengths[row], token
        for at in range(starts[row], stop):
            byte = data[uint64(at)]
            if byte > 0x20 and byte != 0xC2 and not 0xE1 <= byte <= 0xE3:
                continue
            width = 1 if byte == 0x20 or 0x09 <= byte <= 0x0D else _wide_space(data, at, stop)
            if width:
                if at > begin:
                    spans[token, 0], spans[token, 1] = begin, at - begin
                    token += 1
                begin = at + width
        if stop > begin:
            spans[token, 0], spans[token, 1] = begin, stop - begin
            token += 1
        if token == first:
            spans[token, 0], spans[token, 1] = starts[row], 0
            token += 1
        counts[row] = token - first
    return counts


@inlined
def _first_slot(data: Array, start: int, length: int, slot_count: int) -> int:
    """FNV-1a, with its high bits folded in. `slot_count` is a power of two."""
    bits = uint64(0xCBF29CE484222325)
    for at in range(start, start + length):
        bits = (bits ^ uint64(data[uint64(at)])) * uint64(0x100000001B3)
    return int((bits ^ bits >> uint64(32)) & uint64(slot_count - 1))


@kernel
def fill_slots(words: Array, bounds: Index, slots: Array) -> None:
    """Make a hash table of distinct words in `slots`, which holds -1 and outnumbers them."""
    for word in range(len(bounds) - 1):
        length = bounds[word + 1] - bounds[word]
        slot = np.int64(_first_slot(words, bounds[word], length, len(slots)))
        while slots[slot] >= 0:
            slot = (slot + 1) & (len(slots) - 1)
        slots[slot] = word


@kernel
def find_words(words: Array, bounds: Index, slots: Array, data: Array, spans: Index) -> Array:
    """Each string's place among the words, or -1."""
    places = np.empty(len(spans), np.int32)
    for string in range(len(spans)):
        start, length = spans[string, 0], spans[string, 1]
        slot = np.int64(_first_slot(data, start, length, len(slots)))
        while slots[slot] >= 0:
            word = slots[slot]
            begin, same = bounds[word], 0
            if bounds[word + 1] - begin == length:
                while same < length and words[uint64(begin + same)] == data[uint64(start + same)]:
                    same += 1
                if same == length:
                    break
            slot = (slot + 1) & (len(slots) - 1)
        places[string] = slots[slot]
    return places
