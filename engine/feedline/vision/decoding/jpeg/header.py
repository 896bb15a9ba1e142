"""A JPEG's segments, and what they say of its pixels."""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

QUANTISATION, HUFFMAN, CONDITIONING, RESTART_INTERVAL, SCAN = 0xDB, 0xC4, 0xCC, 0xDD, 0xDA
FRAMES = frozenset(range(0xC0, 0xD0)) - {HUFFMAN, 0xC8, CONDITIONING}
IMAGE_START, IMAGE_END = b"\xff\xd8", b"\xff\xd9"
# Each scan takes a pass over the whole image. Encoders write about ten.
MOST_SCANS = 500

_SEQUENTIAL_FRAMES = (0xC0, 0xC1)
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_SEGMENT_MARKS = frozenset(range(0xFF02, 0xFFFF)) - set(range(0xFFD0, 0xFFDA))
_SEGMENT, _SIZE = struct.Struct(">HH"), struct.Struct(">HHB")
# A marker, and where its contents start and stop.
Segment = tuple[int, int, int]


class Header(NamedTuple):
    height: int
    width: int
    channels: int
    frame: Segment
    # Up to and including the first scan's.
    segments: list[Segment]
    # Whether that scan holds the whole image, in Huffman codes.
    one_scan: bool


def damaged(reason: object) -> ValueError:
    return ValueError(f"the JPEG is truncated or damaged ({reason})")


def next_marker(data: memoryview, at: int) -> int:
    """Where the next segment begins, past coded data and stray bytes; or the file's length."""
    found = _MARKER.search(data, at)
    return found.start() if found else len(data)


def segments_of(data: memoryview) -> Iterator[Segment]:
    """Every whole segment before the end marker."""
    at, size = 2, len(data)
    while at + 4 <= size:
        mark, length = _SEGMENT.unpack_from(data, at)
        if mark not in _SEGMENT_MARKS:
            if data[at : at + 2] == IMAGE_END:
                return
            at = next_marker(data, at)
        elif (stop := at + 2 + length) > size:
            return
        else:
            yield mark & 0xFF, at + 4, stop
            at = stop


def header_of(data: memoryview) -> Header | None:
    """None unless the data begins as a JPEG does."""
    if data[:2] != IMAGE_START:
        return None
    segments, frame = [], None
    for segment in segments_of(data):
        segments.append(segment)
        marker, start, stop = segment
        if marker in FRAMES:
            if frame or stop - start < 6:
                raise damaged("its frame header is wrong")
            frame = segment
        elif marker == SCAN and frame and start < stop:
            height, width, channels = _SIZE.unpack_from(data, frame[1] + 1)
            if not height or not width:
                raise damaged("its size is zero")
            one_scan = frame[0] in _SEQUENTIAL_FRAMES and data[start] == channels
            if not one_scan:
                _check_scan_count(data)
            return Header(height, width, channels, frame, segments, one_scan)
    raise damaged("it ends within its header")


def _check_scan_count(data: memoryview) -> None:
    # The quick count takes in thumbnails, and whatever follows the image.
    if bytes(data).count(b"\xff\xda") > MOST_SCANS:
        scans = sum(marker == SCAN for marker, _, _ in segments_of(data))
        if scans > MOST_SCANS:
            raise ValueError(f"the JPEG has {scans} scans, above the limit of {MOST_SCANS}")
