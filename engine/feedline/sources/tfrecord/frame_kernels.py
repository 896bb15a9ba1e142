"""The compiled loops that find records and check their CRCs.

A record is a u64 length, the CRC of that length, the payload, and the CRC of the payload.
"""

import numpy as np

from feedline.blocks.column import Array, Index
from feedline.blocks.compiled import kernel
from feedline.sources.tfrecord.machine import address_of, crc_word, load8, load32, load64

HEADER_BYTES, FOOTER_BYTES = 12, 4
BAD_LENGTH = -1


def _slicing_tables() -> Index:
    """Row k holds the CRC-32C of each byte followed by k zero bytes."""
    tables, states = [], np.arange(256)
    for _ in range(8):
        for _ in range(8):
            states = states >> 1 ^ (states & 1) * 0x82F63B78
        tables.append(states)
    return np.array(tables)


_TABLES = _slicing_tables()


@kernel
def masked_crc(at: int, end: int) -> int:
    """The CRC-32C of the bytes between two addresses, in the form that TFRecord stores."""
    crc = 0xFFFFFFFF
    while at + 8 <= end:
        word = load64(at) ^ crc
        crc = crc_word(0, word)
        if crc < 0:
            crc = 0
            for place in range(8):
                crc ^= _TABLES[7 - place, word >> 8 * place & 0xFF]
        at += 8
    while at < end:
        crc = _TABLES[0, (crc ^ load8(at)) & 0xFF] ^ crc >> 8
        at += 1
    crc ^= 0xFFFFFFFF
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


@kernel
def find_records(data: Array, bounds: Index) -> tuple[int, int]:
    """Write where each whole record begins, and where the last ends, into `bounds`.

    Returns their number and the next payload's length: 0 if unknown, or BAD_LENGTH.
    `bounds` needs a place for every 16 bytes of `data`, and one more.
    """
    base = address_of(data)
    count = at = bounds[0] = 0
    while len(data) - at >= HEADER_BYTES:
        length = load64(base + at)
        if length < 0 or masked_crc(base + at, base + at + 8) != load32(base + at + 8):
            return count, BAD_LENGTH
        if length > len(data) - at - HEADER_BYTES - FOOTER_BYTES:
            return count, length
        at += HEADER_BYTES + length + FOOTER_BYTES
        count += 1
        bounds[count] = at
    return count, 0


@kernel
def are_intact(data: Array, starts: Index, ends: Index) -> bool:
    """Whether the payloads between these offsets match their CRCs."""
    base = address_of(data)
    for row in range(len(starts)):
        if masked_crc(base + starts[row], base + ends[row]) != load32(base + ends[row]):
            return False
    return True
