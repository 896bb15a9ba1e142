"""The compiled loops that walk tar headers and group members into samples.

A member is a 512-byte header, then its content, padded to a multiple of 512. A GNU or PAX header
may precede it, to give a longer name or a larger size.
"""

import numpy as np

from feedline.blocks.column import Array, Index
from feedline.blocks.compiled import kernel

BLOCK = 512
MOST_SAMPLE_BYTES = 1 << 30
MOST_EXTENDED_BYTES = 1 << 20
# A line of the table of members: places in the data, then in the names.
HEADER, START, SIZE, NAME, DOT, NAME_END = range(6)
FIELDS = 6
# Why a scan stopped.
MORE, END, BAD_CHECKSUM, BAD_SIZE, BAD_EXTENSION, TOO_LARGE, LINK, SPARSE = range(8)
# What the table of a sample's members holds in place of a member's number.
MISSING, DOUBLED = -1, -2

_PATH, _SIZE, _SPARSE, _USTAR = (
    np.frombuffer(each, np.uint8) for each in (b"path=", b"size=", b"GNU.sparse.", b"ustar\0")
)
_SLASH, _DOT, _SPACE, _UNDERSCORE, _ZERO = b"/. _0"
_MOST_DIGITS = 18


@kernel
def _begins(data: Array, start: int, stop: int, prefix: Array) -> bool:
    same = stop - start >= len(prefix)
    for step in range(len(prefix) if same else 0):
        same &= data[start + step] == prefix[step]
    return same


@kernel
def _same(data: Array, first: int, second: int, count: int) -> bool:
    same = True
    for step in range(count):
        same &= data[first + step] == data[second + step]
    return same


@kernel
def _digits(data: Array, at: int, stop: int, base: int) -> tuple[int, int]:
    """A number, and where it ends."""
    value, stop = 0, min(stop, at + _MOST_DIGITS)
    while at < stop and _ZERO <= data[at] < _ZERO + base:
        value, at = value * base + data[at] - _ZERO, at + 1
    return value, at


@kernel
def _field(data: Array, at: int, stop: int) -> int:
    """A header's number, which is octal or, after a byte 0x80, binary. Negative if neither."""
    if data[at] == 0x80:
        value = 0
        for place in range(at + 1, stop):
            value = min(value, 1 << 40) * 256 + data[place]
        return value
    while at < stop and data[at] == _SPACE:
        at += 1
    value, at = _digits(data, at, stop, 8)
    return value if at == stop or data[at] == 0 or data[at] == _SPACE else -1


@kernel
def _check(data: Array, at: int) -> int:
    """MORE if a sound header lies at `at`."""
    total = np.uint32(0)
    for step in range(BLOCK):
        total = np.uint32(total + data[np.uint64(at + step)])
    if not total:
        return END
    excess = np.int64(total) - _field(data, at + 148, at + 156)
    for place in range(at + 148, at + 156):
        excess += _SPACE - np.int64(data[place])
    if excess:
        # Some old writers summed signed bytes.
        for place in range(at, at + BLOCK):
            excess -= 256 * (data[place] >> 7)
    return BAD_CHECKSUM if excess else MORE


@kernel
def _append(data: Array, start: int, stop: int, names: Array, at: int) -> int:
    """Copy up to a NUL, and return where the copy ends."""
    while start < stop and data[start]:
        names[at] = data[start]
        start, at = start + 1, at + 1
    return at


@kernel
def _pax(data: Array, at: int, stop: int, path: int, path_end: int, size: int) -> tuple[int, ...]:
    """Apply records of the form "<length> <key>=<value>\\n" to the path and size known so far."""
    while at < stop and data[at]:
        length, key = _digits(data, at, stop, 10)
        if not key - at + 1 < length <= stop - at or data[key] != _SPACE:
            return BAD_EXTENSION, path, path_end, size
        key, at = key + 1, at + length
        if data[at - 1] != ord("\n"):
            return BAD_EXTENSION, path, path_end, size
        if _begins(data, key, at - 1, _SPARSE):
            return SPARSE, path, path_end, size
        if _begins(data, key, at - 1, _PATH):
            path, path_end = key + len(_PATH), at - 1
        elif _begins(data, key, at - 1, _SIZE):
            size, end = _digits(data, key + len(_SIZE), at - 1, 10)
            if end != at - 1:
                return BAD_SIZE, path, path_end, size
    return MORE, path, path_end, size


@kernel
def _key_end(names: Array, start: int, stop: int) -> int:
    """The first dot of the base name, or -1 for a name that belongs to no sample."""
    base, dot, top_end = start, -1, stop
    for at in range(start, stop):
        if names[at] == _SLASH:
            base, dot, top_end = at + 1, -1, min(top_end, at)
        elif names[at] == _DOT and dot < 0:
            dot = at
    if top_end - start >= 4 and names[start] == _UNDERSCORE == names[start + 1]:
        dot = -1 if names[top_end - 2] == _UNDERSCORE == names[top_end - 1] else dot
    return dot if dot > base else -1


@kernel
def scan(data: Array, members: Index, firsts: Index, names: Array) -> tuple[int, int, int, int]:
    """Fill `members`, and `firsts` with each sample's first member and then their number.

    Returns the number of samples begun, why and where the scan stopped, and how long `data` must
    be to go on. The last sample is whole only if no member follows it.
    `members` and `firsts` need a line for each block and one more, `names` a byte for each byte.
    """
    count, samples, at, header, named, path, path_end = 0, 0, 0, 0, 0, 0, 0
    long_size, status, needed = -1, MORE, 0
    while at + BLOCK <= len(data):
        status = _check(data, at)
        if status != MORE:
            status = BAD_EXTENSION if status == END and header < at else status
            break
        kind, size, start = data[at + 156], _field(data, at + 124, at + 136), at + BLOCK
        extends = kind == ord("x") or kind == ord("X") or kind == ord("L") or kind == ord("K")
        if long_size >= 0 and not extends:
            size = long_size
        if ord("1") <= kind <= ord("6"):
            size = 0
        if not 0 <= size <= (MOST_EXTENDED_BYTES if extends else MOST_SAMPLE_BYTES):
            status = BAD_SIZE if size < 0 else BAD_EXTENSION if extends else TOO_LARGE
            break
        needed = start + (size + BLOCK - 1) // BLOCK * BLOCK
        linked = kind == ord("1") or kind == ord("2")
        if linked or kind == 0 or kind == ord("0") or kind == ord("7") or kind == ord("S"):
            end = named
            if path == path_end:
                path, path_end = at, at + 100
                if data[at + 345] and _begins(data, at + 257, start, _USTAR):
                    end = _append(data, at + 345, at + 500, names, end) + 1
                    names[end - 1] = _SLASH
            end = _append(data, path, path_end, names, end)
            dot = _key_end(names, named, end)
            if dot >= 0:
                if linked or kind == ord("S"):
                    status = LINK if linked else SPARSE
                    break
                before = members[count - 1, NAME] if count else 0
                same_length = count > 0 and members[count - 1, DOT] - before == dot - named
                if not (same_length and _same(names, before, named, dot - named)):
                    firsts[samples] = count
                    samples += 1
                for place, value in enumerate((header, start, size, named, dot, end)):
                    members[count, place] = value
                count, named = count + 1, end
        if needed > len(data):
            break
        if kind == ord("L"):
            path, path_end = start, start + size
        elif kind == ord("x") or kind == ord("X"):
            status, path, path_end, long_size = _pax(
                data, start, start + size, path, path_end, long_size
            )
            if status != MORE:
                break
        elif not extends:
            header, path, path_end, long_size = needed, 0, 0, -1
        at = needed
    firsts[samples] = count
    return samples, status, at, max(needed, at + BLOCK)


@kernel
def assign(
    members: Index, firsts: Index, names: Array, extensions: Array, bounds: Index
) -> tuple[Index, Index]:
    """Each sample's member for each lower-case extension, and one that has none of them."""
    found = np.full((len(firsts) - 1, len(bounds) - 1), MISSING, np.int64)
    others = np.full(len(firsts) - 1, MISSING, np.int64)
    for sample in range(len(firsts) - 1):
        for member in range(firsts[sample], firsts[sample + 1]):
            start, known = members[member, DOT] + 1, False
            length = members[member, NAME_END] - start
            for place in range(len(bounds) - 1):
                same = bounds[place + 1] - bounds[place] == length
                for step in range(length if same else 0):
                    letter = names[start + step]
                    lower = letter + 32 * (ord("A") <= letter <= ord("Z"))
                    same &= lower == extensions[bounds[place] + step]
                if same:
                    found[sample, place] = member if found[sample, place] == MISSING else DOUBLED
                    known = True
            if not known:
                others[sample] = member
    return found, others


@kernel
def parse_integers(data: Array, starts: Index, sizes: Index, out: Index) -> bool:
    """Read decimal integers, which may have a sign and white space round them."""
    for row in range(len(starts)):
        at, stop = starts[row], starts[row] + sizes[row]
        while at < stop and (data[at] == _SPACE or 9 <= data[at] <= 13):
            at += 1
        while at < stop and (data[stop - 1] == _SPACE or 9 <= data[stop - 1] <= 13):
            stop -= 1
        negative = at < stop and data[at] == ord("-")
        at += negative or (at < stop and data[at] == ord("+"))
        if at == stop:
            return False
        # Summed below zero, where int64 reaches one further.
        value, least = 0, -(2**63 - 1) - negative
        for place in range(at, stop):
            digit = data[place] - _ZERO
            if not 0 <= digit <= 9 or value < (least + digit + 9) // 10:
                return False
            value = value * 10 - digit
        out[row] = value if negative else -value
    return True
