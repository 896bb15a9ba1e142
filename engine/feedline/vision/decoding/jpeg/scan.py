"""Cutting a box out of a JPEG before it is decoded, which leaves a smaller JPEG.

libjpeg can crop as it decodes, but no maintained wheel offers that.
"""

from __future__ import annotations

import struct
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from feedline.blocks.column import Array, Index
from feedline.vision.decoding.jpeg.header import HUFFMAN, RESTART_INTERVAL, Header
from feedline.vision.images import Box

COEFFICIENTS = 64

_BLOCK = 8
_MOST_BLOCKS_IN_UNIT = 10
_LENGTHS = 16
# A cut changes DC differences, for which the file's tables may have no codes. In these, the code
# of each size is that size in four bits. Restart markers are left out.
_CUT_SEGMENTS = (
    b"\xff\xc4\x00\x82"
    + b"".join(bytes([table, 0, 0, 0, 15, *[0] * 12, *range(15)]) for table in range(4))
    + b"\xff\xdd\x00\x04\x00\x00"
)


class Part(NamedTuple):
    """A JPEG, and the box of the original that it shows."""

    data: Array
    box: Box


class _Unit(NamedTuple):
    """What a scan repeats, line by line: a few blocks of every component."""

    height: int
    width: int
    # For each block: its component, and the places in `tables` of its DC and AC tables.
    blocks: Index
    # The Huffman tables in use, by class and number. DC and AC alternate; -1 fills a gap.
    tables: list[int]


@lru_cache(maxsize=64)
def _unit_of(frame: bytes, scan: bytes) -> _Unit | None:
    """From the two headers' lists of components, each behind its length. None if irregular."""
    count = frame[0]
    if not 1 <= count <= 4 or (len(frame), len(scan)) != (1 + 3 * count, 4 + 2 * count):
        return None
    if frame[1::3] != scan[1:-3:2]:
        return None
    tables, blocks, down, across = [-1] * 8, [], 1, 1
    for component in range(count):
        wide, tall = divmod(frame[2 + 3 * component], 16) if count > 1 else (1, 1)
        dc, ac = divmod(scan[2 + 2 * component], 16)
        if dc > 3 or ac > 3 or not wide * tall:
            return None
        tables[2 * dc], tables[2 * ac + 1] = dc, 16 + ac
        blocks += [(component, 2 * dc, 2 * ac + 1)] * (wide * tall)
        down, across = max(down, tall), max(across, wide)
    if len(blocks) > _MOST_BLOCKS_IN_UNIT:
        return None
    return _Unit(_BLOCK * down, _BLOCK * across, np.array(blocks), tables)


class Scan(NamedTuple):
    """The layout of a file's only scan."""

    data: memoryview
    header: Header
    unit: _Unit
    # Where each of the unit's tables starts, or 0.
    tables: tuple[int, ...]
    restart_interval: int

    @classmethod
    def of(cls, data: memoryview, header: Header) -> Scan | None:
        """None for a file with several scans, no Huffman tables, or an irregular header."""
        (_, frame, frame_end), (_, scan, scan_end) = header.frame, header.segments[-1]
        unit = _unit_of(bytes(data[frame + 5 : frame_end]), bytes(data[scan:scan_end]))
        if not header.one_scan or data[frame] != 8 or unit is None:
            return None
        defined, interval = {-1: 0}, 0
        for marker, start, stop in header.segments:
            if marker == RESTART_INTERVAL:
                interval = int.from_bytes(data[start:stop][:2])
            while marker == HUFFMAN and start < stop:
                defined[data[start]] = start + 1
                symbols = sum(data[start + 1 : start + 1 + _LENGTHS].tolist())
                start += 1 + _LENGTHS + symbols
                if start > stop or symbols > 256:
                    return None
        try:
            return cls(data, header, unit, tuple([defined[each] for each in unit.tables]), interval)
        except KeyError:
            return None

    def is_sound(self) -> bool:
        """Whether every block is there and well formed."""
        lines = -(-self.header.height // self.unit.height)
        return self._cut_units(b"", lines, 0, lines, 0, COEFFICIENTS) is not None

    def cut(self, box: Box, kept: int = COEFFICIENTS) -> Part | None:
        """The units that decide the box's pixels, with the first `kept` coefficients of each block.

        None if the file is incomplete, or unsound down to there.
        """
        height, width, _, frame, segments, _ = self.header
        top, bottom = _units(box.top, box.height, self.unit.height, height)
        left, right = _units(box.left, box.width, self.unit.width, width)
        y, x = top * self.unit.height, left * self.unit.width
        size = min(bottom * self.unit.height, height) - y, min(right * self.unit.width, width) - x
        _, start, stop = segments[-1]
        head = bytearray(self.data[:stop])
        head[start - 4 : start - 4] = _CUT_SEGMENTS
        struct.pack_into(">HH", head, frame[1] + 1, *size)
        data = self._cut_units(head, top, left, bottom, right, kept)
        return None if data is None else Part(data, Box(y, x, *size))

    def _cut_units(
        self, head: bytes | bytearray, top: int, left: int, bottom: int, right: int, kept: int
    ) -> Array | None:
        from feedline.vision.decoding.jpeg import scan_kernel

        blocks = (bottom - top) * (right - left) * len(self.unit.blocks)
        scratch, out = scan_kernel.buffers(len(self.data), blocks, len(head))
        out.data[: len(head)] = head
        size = scan_kernel.cut(
            np.frombuffer(self.data.toreadonly(), np.uint8),
            self.header.segments[-1][2],
            self.tables,
            self.unit.blocks,
            self.restart_interval,
            -(-self.header.width // self.unit.width),
            (top, left, bottom, right),
            kept,
            scratch,
            out[len(head) :],
        )
        return out[: len(head) + size] if size else None


def _units(start: int, length: int, unit: int, whole: int) -> tuple[int, int]:
    """The range of units along an axis on which these pixels depend."""
    stop = start + length
    if unit > _BLOCK:
        # Upsampling blends each colour sample with its neighbours, unless there are only two.
        reach = unit // _BLOCK
        start, stop = max(min(start - reach, whole - _BLOCK), 0), min(stop + reach, whole)
    return start // unit, -(-stop // unit)
