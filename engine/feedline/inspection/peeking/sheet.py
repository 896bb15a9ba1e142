"""Draws a contact sheet: for each row its pictures side by side, its boxes and a caption."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image, ImageDraw, ImageFont

from feedline.blocks.column import Array
from feedline.inspection.peeking.pictures import colour_of

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont
# Left, top, right and bottom.
Rectangle = tuple[float, float, float, float]

SIDE, GAP = 256, 10
_LINE, _TAG, _MOST_LINES, _MOST_ACROSS = 17, 16, 3, 6
_BACKGROUND, _INK = (32, 33, 36), (232, 234, 237)


@dataclass(frozen=True)
class Box:
    """In the first picture's pixels."""

    left: float
    top: float
    right: float
    bottom: float
    kind: int
    label: str


@dataclass(frozen=True)
class Cell:
    pictures: Sequence[Array]
    boxes: Sequence[Box]
    caption: Sequence[str]


def draw_sheet(cells: Sequence[Cell]) -> Image.Image:
    font = ImageFont.load_default(13)
    tiles = [
        [_tile(each, cell.boxes if not at else (), font) for at, each in enumerate(cell.pictures)]
        for cell in cells
    ]
    widest = max(map(len, tiles))
    across = min(math.ceil(math.sqrt(len(cells) / widest)), max(_MOST_ACROSS // widest, 1))
    width = widest * (SIDE + 2) - 2
    caption = _LINE * min(max(len(cell.caption) for cell in cells), _MOST_LINES) + 4
    starts = range(0, len(cells), across)
    heights = [max(t.height for row in tiles[at : at + across] for t in row) for at in starts]
    size = GAP + across * (width + GAP), GAP + sum(each + caption + GAP for each in heights)
    sheet = Image.new("RGB", size, _BACKGROUND)
    draw, top = ImageDraw.Draw(sheet), GAP
    for start, height in zip(starts, heights, strict=True):
        for column, cell in enumerate(cells[start : start + across]):
            left = GAP + column * (width + GAP)
            for at, tile in enumerate(tiles[start + column]):
                sheet.paste(tile, (left + at * (tile.width + 2), top + height - tile.height))
            for at, text in enumerate(cell.caption[:_MOST_LINES]):
                place = left, top + height + 3 + at * _LINE
                draw.text(place, _fitted(text, width, draw, font), _INK, font)
        top += height + caption + GAP
    return sheet


def _fitted(text: str, width: int, draw: ImageDraw.ImageDraw, font: Font) -> str:
    # Pillow's own font draws every character beyond ASCII as the same box.
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text[:width]))
    shown = text = unicodedata.normalize("NFC", bare).encode("ascii", "backslashreplace").decode()
    while draw.textlength(shown, font) > width:
        text = text[:-1]
        shown = text + "..."
    return shown


def _tile(pixels: Array, boxes: Sequence[Box], font: Font) -> Image.Image:
    image = Image.fromarray(pixels.copy())
    scale = SIDE / max(image.size)
    size = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
    # Small pictures keep their pixels distinct.
    tile = image.resize(size, Image.Resampling.NEAREST if scale > 2 else Image.Resampling.BICUBIC)
    draw, frames = ImageDraw.Draw(tile), []
    for box in boxes:
        left, right = sorted(min(max(x * scale, 0), size[0] - 1) for x in (box.left, box.right))
        top, bottom = sorted(min(max(y * scale, 0), size[1] - 1) for y in (box.top, box.bottom))
        frames.append((left, top, right, bottom))
        draw.rectangle(frames[-1], outline=colour_of(box.kind), width=2)
    taken = [each for each in frames if min(each[2] - each[0], each[3] - each[1]) < 2 * _TAG]
    for box, frame in zip(boxes, frames, strict=True):
        text = _fitted(box.label, size[0] - 4, draw, font)
        if text and (tag := _free_place(frame, draw.textlength(text, font) + 4, size, taken)):
            taken.append(tag)
            draw.rectangle(tag, colour_of(box.kind))
            draw.text((tag[0] + 2, tag[1]), text, (0, 0, 0), font)
    return tile


def _free_place(
    frame: Rectangle, length: float, size: tuple[int, int], taken: Sequence[Rectangle]
) -> Rectangle | None:
    """A place by a box for its label that hides no other label and no small box."""
    left, top, right, bottom = frame
    corners = (left, top - _TAG), (left, top), (left, bottom), (right, top), (left, bottom + _TAG)
    for x, y in corners:
        x = max(min(x, size[0] - length), 0)
        hides = (x < a[2] and a[0] < x + length and y < a[3] and a[1] < y + _TAG for a in taken)
        if 0 <= y <= size[1] - _TAG and not any(hides):
            return x, y, x + length, y + _TAG
    return None
