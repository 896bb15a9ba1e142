"""Cutting a box out of a JPEG before it is decoded, which leaves a smaller JPEG.

libjpeg can crop as it decodes, but no maintained wheel offers that.
"""

from __future__ import annotations

import struct
from typing import NamedTuple

import numpy as np

from feedline.blocks.column import Array, Index, read_only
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


class Scan(NamedTuple):
    """The layout of a file's only scan: lines of units, each a few blocks of every component."""

    data: memoryview
    header: Header
    # Where each Huffman table starts, at twice its number, plus 1 for AC. 0 for one not in use.
    tables: Index
    # For each block of a unit: its component, and the places of its DC and AC tables.
    blocks: Index
    unit_height: int
    unit_width: int
    restart_interval: int

    @classmethod
    def of(cls, data: memoryview, header: Header) -> Scan | None:
        """None for a file with several scans, no Huffman tables, or an irregular header."""
        count = header.channels
        frame, scan = (data[start:stop] for _, start, stop in (header.frame, header.segments[-1]))
        if not header.one_scan or (len(frame), len(scan)) != (6 + 3 * count, 4 + 2 * count):
            return None
        if not 1 <= count <= 4 or frame[0] != 8 or frame[6::3] != scan[1:-3:2]:
            return None
        defined, interval = {}, 0
        for marker, start, stop in header.segments:
            if marker == RESTART_INTERVAL:
                interval = int.from_bytes(data[start:stop][:2])
            while marker == HUFFMAN and start < stop:
                defined[data[start]] = start + 1
                symbols = sum(data[start + 1 : start + 1 + _LENGTHS])
                start += 1 + _LENGTHS + symbols
                if start > stop or symbols > 256:
                    return None
        tables, blocks, down, across = [0] * 8, [], 1, 1
        for component in range(count):
            wide, tall = divmod(frame[7 + 3 * component], 16) if count > 1 else (1, 1)
            dc, ac = divmod(scan[2 + 2 * component], 16)
            if dc > 3 or ac > 3 or dc not in defined or 16 + ac not in defined or not wide * tall:
                return None
            tables[2 * dc], tables[2 * ac + 1] = defined[dc], defined[16 + ac]
            blocks += [component, 2 * dc, 2 * ac + 1] * (wide * tall)
            down, across = max(down, tall), max(across, wide)
        if len(blocks) > 3 * _MOST_BLOCKS_IN_UNIT:
            return None
        arrays = np.array(tables), np.array(blocks).reshape(-1, 3)
        return cls(data, header, *arrays, _BLOCK * down, _BLOCK * across, interval)

    def is_sound(self) -> bool:
        """Whether every block is there and well formed."""
        lines = -(-self.header.height // self.unit_height)
        return self._cut_units(b"", lines, 0, lines, 0, COEFFICIENTS) is not None

    def cut(self, box: Box, kept: int = COEFFICIENTS) -> Part | None:
        """The units that decide the box's pixels, with the first `kept` coefficients of each block.

        None if the file is incomplete, or unsound down to there.
        """
        height, width, _, frame, segments, _ = self.header
        top, bottom = _units(box.top, box.height, self.unit_height, height)
        left, right = _units(box.left, box.width, self.unit_width, width)
        y, x = top * self.unit_height, left * self.unit_width
        size = min(bottom * self.unit_height, height) - y, min(right * self.unit_width, width) - x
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

        blocks = (bottom - top) * (right - left) * len(self.blocks)
        scratch, out = scan_kernel.buffers(len(self.data), blocks, len(head))
        out.data[: len(head)] = head
        size = scan_kernel.cut(
            read_only(np.frombuffer(self.data, np.uint8)),
            self.header.segments[-1][2],
            self.tables,
            self.blocks,
            self.restart_interval,
            -(-self.header.width // self.unit_width),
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
