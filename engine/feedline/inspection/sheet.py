"""Draws a contact sheet: for each row its pictures side by side, its boxes and a caption."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image, ImageDraw, ImageFont

from feedline.blocks.column import Array
from feedline.inspection.pictures import colour_of

SIDE, GAP = 256, 10
_LINE, _MOST_LINES, _MOST_ACROSS = 17, 3, 6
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


Font = ImageFont.FreeTypeFont | ImageFont.ImageFont


def _fitted(text: str, width: int, draw: ImageDraw.ImageDraw, font: Font) -> str:
    shown = text = text[:width]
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
    draw, labels = ImageDraw.Draw(tile), []
    for box in boxes:
        left, right = sorted(min(max(x * scale, 0), size[0] - 1) for x in (box.left, box.right))
        top, bottom = sorted(min(max(y * scale, 0), size[1] - 1) for y in (box.top, box.bottom))
        draw.rectangle((left, top, right, bottom), outline=colour_of(box.kind), width=2)
        if box.label:
            labels.append((left, top, _fitted(box.label, size[0] - 4, draw, font), box.kind))
    for left, top, text, kind in labels:
        length = draw.textlength(text, font) + 4
        left, top = max(min(left, size[0] - length), 0), top - 15 if top >= 15 else top
        draw.rectangle((left, top, left + length, top + 15), colour_of(kind))
        draw.text((left + 2, top), text, (0, 0, 0), font)
    return tile
