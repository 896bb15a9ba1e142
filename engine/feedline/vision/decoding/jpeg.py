"""JPEG files, decoded by libjpeg-turbo with its accurate transform and smooth upsampling."""

import re
import struct
from typing import NamedTuple

import numpy as np

from feedline.blocks.column import Array

_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_END = re.compile(rb"\xff\xd9")
_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SEQUENTIAL_FRAMES = (0xC0, 0xC1)
_IMAGE_END, _SCAN, _RESTART_INTERVAL = 0xD9, 0xDA, 0xDD
# The warnings after which libjpeg makes up pixels.
_DAMAGE = re.compile("premature end|bad (huffman|arithmetic) code|instead of rst", re.IGNORECASE)
_UNREAD_ROWS = "extraneous bytes before marker 0xd9"
# Upsampling blends each line of colour with the next, which may be two pixels further down.
_CONTEXT_ROWS = 2


class Header(NamedTuple):
    height: int
    width: int
    channels: int
    height_at: int
    scan_at: int
    # One scan with no restart markers, so that decoding can simply stop part of the way down.
    can_stop: bool


def _damaged(reason: object) -> ValueError:
    return ValueError(f"the JPEG is truncated or damaged ({reason})")


def header_of(data: memoryview) -> Header | None:
    """None unless the data begins as a JPEG does."""
    if bytes(data[:2]) != b"\xff\xd8":
        return None
    at, frame_at, can_stop = 2, 0, True
    while (found := _MARKER.search(data, at)) and (at := found.end()) + 8 <= len(data):
        marker = data[at - 1]
        if marker == _IMAGE_END:
            break
        if marker in _FRAMES:
            frame_at = at + 3
            can_stop &= marker in _SEQUENTIAL_FRAMES
        elif marker == _RESTART_INTERVAL:
            can_stop &= not any(data[at + 2 : at + 4])
        elif marker == _SCAN and frame_at:
            height, width, channels = struct.unpack_from(">HHB", data, frame_at)
            if not height or not width:
                raise _damaged("its size is zero")
            can_stop &= data[at + 2] == channels
            return Header(height, width, channels, frame_at, at, can_stop)
        at += data[at] << 8 | data[at + 1]
    raise _damaged("it ends within its header")


def _decode_into(
    data: memoryview | bytearray, height: int, width: int, shrink: int
) -> tuple[Array, str]:
    """The pixels, and the first complaint, at which decoding stopped."""
    import simplejpeg

    height, width = -(-height // shrink), -(-width // shrink)
    pixels = np.empty((height, width, 3), np.uint8)
    least = {"min_height": height, "min_width": width} if shrink > 1 else {}
    try:
        pixels = simplejpeg.decode_jpeg(
            data, fastdct=False, fastupsample=False, buffer=pixels, **least
        )
    except ValueError as error:
        return pixels, str(error)
    return pixels, ""


def decode(data: memoryview, header: Header, shrink: int = 1) -> Array | None:
    """RGB pixels, or None for a whole file that is unusual and needs a lenient decoder."""
    if header.channels in (1, 3):
        pixels, complaint = _decode_into(data, header.height, header.width, shrink)
        if not complaint:
            return pixels
        if _DAMAGE.search(complaint):
            raise _damaged(complaint)
    # A harmless complaint may have hidden a later one, and Pillow can be set to pad short files.
    if not _END.search(data, header.scan_at):
        raise _damaged("it has no end marker")
    return None


def decode_top(data: memoryview, header: Header, rows: int, shrink: int = 1) -> Array | None:
    """As `decode`, but what lies below the first `rows` of the full-size image may be missing."""
    height = rows + _CONTEXT_ROWS * shrink
    if header.can_stop and header.channels in (1, 3) and height < header.height:
        shortened = bytearray(data)
        struct.pack_into(">H", shortened, header.height_at, height)
        pixels, complaint = _decode_into(shortened, height, header.width, shrink)
        # With every row written, libjpeg skips to the end marker: so the file is complete, too.
        if not complaint or complaint.endswith(_UNREAD_ROWS):
            return pixels
    return decode(data, header, shrink)
