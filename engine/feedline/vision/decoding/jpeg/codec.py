"""Decoding by libjpeg-turbo, and telling its harmless complaints from damage."""

import math
import re
from contextlib import suppress

from feedline.blocks.column import Array
from feedline.vision.decoding.jpeg import header as syntax
from feedline.vision.decoding.jpeg.header import Header, damaged
from feedline.vision.decoding.jpeg.scan import COEFFICIENTS, Part, Scan
from feedline.vision.images import Box

# The warnings after which libjpeg makes up pixels.
_DAMAGE = re.compile("premature end|bad (huffman|arithmetic) code|instead of rst", re.IGNORECASE)
_STRAY_BYTES = re.compile(r"(\d+) extraneous bytes before marker 0x(..)")
_NEEDED = syntax.FRAMES | {
    syntax.QUANTISATION,
    syntax.HUFFMAN,
    syntax.CONDITIONING,
    syntax.RESTART_INTERVAL,
}
# A cut costs about as much as decoding this share of the lines that it reads, and some pixels more.
_CUT_SHARE, _CUT_PIXELS = 0.33, 4096


def _pixels(
    data: Array | memoryview | bytearray, height: int, width: int, shrink: int, rough: bool
) -> Array:
    """RGB at 1/`shrink` of the size. libjpeg's first complaint is raised."""
    import simplejpeg

    least = (-(-height // shrink), -(-width // shrink)) if shrink > 1 else (0, 0)
    pixels: Array = simplejpeg.decode_jpeg(data, "RGB", rough, rough, *least)
    return pixels


def decode(data: memoryview, header: Header, shrink: int = 1, rough: bool = False) -> Array | None:
    """RGB pixels, or None for a sound file that is unusual and needs a lenient decoder."""
    if header.channels in (1, 3):
        try:
            return _pixels(data, header.height, header.width, shrink, rough)
        except ValueError as complaint:
            if _DAMAGE.search(str(complaint)):
                raise damaged(complaint) from None
    # libjpeg stops at its first complaint, however harmless, and Pillow passes on none.
    scan = Scan.of(data, header)
    end = syntax.next_marker(data, header.segments[-1][2])
    if scan is None or data[end : end + 2] != syntax.IMAGE_END:
        _check_scans(data)
    elif not scan.is_sound():
        raise damaged("its blocks are incomplete or malformed")
    return None


def _complaint(data: bytearray) -> str:
    import simplejpeg

    try:
        simplejpeg.decode_jpeg(data + syntax.IMAGE_END, min_height=1, min_width=1)
    except ValueError as complaint:
        return str(complaint)
    return ""


def _check_scans(data: memoryview) -> None:
    """Decode a copy of the file that lacks whatever libjpeg complains of harmlessly."""
    scans, segments, end = [], bytearray(syntax.IMAGE_START), 0
    for marker, start, stop in syntax.segments_of(data):
        end = syntax.next_marker(data, stop)
        if marker == syntax.SCAN:
            scans.append(segments + data[start - 4 : end])
            segments.clear()
        elif marker in _NEEDED:
            segments += data[start - 4 : stop]
    if data[end : end + 2] != syntax.IMAGE_END:
        raise damaged("it has no end marker")
    complaint = _complaint(bytearray().join(scans))
    if _STRAY_BYTES.search(complaint):
        complaint = _complaint_past_padding(scans)
    if _DAMAGE.search(complaint):
        raise damaged(complaint)


def _complaint_past_padding(scans: list[bytearray]) -> str:
    """libjpeg does not say which scan stray bytes follow, so it is given one more at a time."""
    trimmed = bytearray()
    for scan in scans:
        trimmed += scan
        complaint = _complaint(trimmed)
        if stray := _STRAY_BYTES.search(complaint):
            if int(stray[2], 16) != syntax.IMAGE_END[1]:
                # A restart interval is longer than its blocks, and hides all that follows.
                raise damaged(complaint)
            del trimmed[-int(stray[1]) :]
        elif complaint:
            return complaint
    return ""


def decode_box(
    data: memoryview, header: Header, box: Box, least: tuple[int, int] | None = None
) -> Array | None:
    """A box of what `decode` gives. With `least`, only the detail that such a size shows."""
    shrink, kept = (1, COEFFICIENTS) if least is None else _reduction(box, least)
    part = _worthwhile_part(data, header, box, kept)
    pixels, rough = None, least is not None
    if part:
        with suppress(ValueError):
            pixels = _pixels(part.data, part.box.height, part.box.width, shrink, rough)
            box = Box(box.top - part.box.top, box.left - part.box.left, box.height, box.width)
    if pixels is None and (pixels := decode(data, header, shrink, rough)) is None:
        return None
    top, left, height, width = box
    down = slice(round(top / shrink), round((top + height) / shrink))
    return pixels[down, round(left / shrink) : round((left + width) / shrink)]


def _reduction(box: Box, least: tuple[int, int]) -> tuple[int, int]:
    """The factor by which to shrink, and how many of each block's coefficients still matter."""
    # The decoder is told a size, and below 8 pixels a size may fit several scales.
    spare = min(box.height / max(least[0], 8), box.width / max(least[1], 8))
    # libjpeg's other scales lack SIMD, and are slower than none.
    shrink = 8 if spare >= 8 else 4 if spare >= 4 else 2 if spare >= 2 else 1
    return shrink, min(math.ceil(COEFFICIENTS / spare**2), COEFFICIENTS)


def _worthwhile_part(data: memoryview, header: Header, box: Box, kept: int) -> Part | None:
    cutting = (box.top + box.height) * header.width * _CUT_SHARE + _CUT_PIXELS
    decoding = box.height * box.width * kept / COEFFICIENTS
    if header.channels not in (1, 3) or cutting + decoding > header.height * header.width:
        return None
    scan = Scan.of(data, header)
    return scan.cut(box, kept) if scan else None
