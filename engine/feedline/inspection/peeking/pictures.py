"""Finds the picture in a value, whatever form a pipeline has left it in."""

from __future__ import annotations

import colorsys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline.blocks.column import Array
from feedline.vision.decoding.decode import Decode, file_bytes

_SMALLEST_SIDE, _MOST_ASPECT = 8, 20
_CHANNELS = (1, 3, 4)
_MOST_CLASSES = 64
_IGNORED_CLASS, _IGNORED_COLOUR = 255, (224, 224, 192)
_MASK_WORDS = ("mask", "seg", "target", "label")
_PICTURE_WORDS = ("im", "pic", "photo", "pixel", "frame", "mask", "depth", "spec", "mel")
_GOLDEN = 0.618034


@dataclass(frozen=True)
class Picture:
    """(H, W, C) values, and what they were found as."""

    values: Array
    form: str
    is_mask: bool = False


def colour_of(number: int) -> tuple[int, int, int]:
    """Bright colours, far apart for neighbouring numbers."""
    red, green, blue = colorsys.hsv_to_rgb(number * _GOLDEN % 1, 0.7, 1)
    return round(red * 255), round(green * 255), round(blue * 255)


def picture_in(name: str, value: Any, beside_image: bool) -> Picture | None:
    if not isinstance(value, np.ndarray):
        return None
    mask_name = any(word in name.lower() for word in _MASK_WORDS)
    if (decoded := _decoded(value, mask_name)) is not None:
        pixels, form = np.atleast_3d(decoded), "image files"
    elif value.dtype.kind not in "biuf":
        return None
    elif value.ndim == 2 and _is_plane(name, value, mask_name and beside_image):
        pixels, form = value[..., None], "grey images"
    elif value.ndim == 3 and value.shape[2] in _CHANNELS and _is_sized(value.shape[:2]):
        pixels, form = value, "HWC images"
    elif value.ndim == 3 and value.shape[0] in _CHANNELS and _is_sized(value.shape[1:]):
        pixels, form = np.moveaxis(value, 0, -1), "CHW images"
    else:
        return None
    discrete = pixels.shape[2] == 1 and pixels.dtype.kind in "biu"
    if discrete and (mask_name or (beside_image and len(np.unique(pixels)) <= _MOST_CLASSES)):
        return Picture(pixels, "mask files" if decoded is not None else "masks", is_mask=True)
    return Picture(pixels, form)


def _decoded(value: Array, unchanged: bool) -> Array | None:
    with suppress(ValueError, OSError, SyntaxError):
        pixels: Array = Decode(unchanged=unchanged).decode(file_bytes(value))
        return pixels
    return None


def _is_sized(shape: Sequence[int]) -> bool:
    return min(shape) >= _SMALLEST_SIDE and max(shape) <= _MOST_ASPECT * min(shape)


def _is_plane(name: str, value: Array, is_mask: bool) -> bool:
    """Two axes may as well be tokens, polygons or features, so more must speak for a picture."""
    named = any(word.startswith(_PICTURE_WORDS) for word in name.lower().split("_"))
    if value.dtype.kind == "f":
        return _is_sized(value.shape) and (named or value.shape[0] == value.shape[1])
    return _is_sized(value.shape) and (named or is_mask or value.dtype.itemsize == 1)


def as_rgb(pictures: Sequence[Picture]) -> list[Array]:
    """One column's pictures as RGB bytes, on one scale so that they can be compared."""
    low, high = _value_range([each.values for each in pictures])
    return [
        _coloured(each.values[..., 0]) if each.is_mask else _scaled(each.values, low, high)
        for each in pictures
    ]


def _colours(values: Array) -> Array:
    return values[..., :3] if values.shape[2] > 2 else values[..., :1].repeat(3, axis=2)


def _value_range(images: Sequence[Array]) -> tuple[Array, Array]:
    """For each channel, the values to show as black and as white."""
    lows, highs = [], []
    for values in map(_colours, images):
        if values.dtype == np.uint8:
            return np.zeros(3), np.full(3, 255.0)
        planes = values.astype(np.float32).reshape(-1, 3).T
        finite = np.isfinite(planes)
        lows.append(planes.min(axis=1, where=finite, initial=np.inf))
        highs.append(planes.max(axis=1, where=finite, initial=-np.inf))
    low, high = np.min(lows, axis=0), np.max(highs, axis=0)
    if low.min() >= 0 and not 1 < high.max() < 32 and high.max() <= 255:
        return np.zeros(3), np.full(3, 1.0 if high.max() <= 1 else 255.0)
    # Photos reach both ends in every channel, so this undoes a normalisation by channel.
    return low, high


def _scaled(values: Array, low: Array, high: Array) -> Array:
    if values.dtype == np.uint8:
        return _colours(values)
    with np.errstate(all="ignore"):
        shares = np.nan_to_num((_colours(values).astype(np.float32) - low) / (high - low))
    scaled: Array = np.rint(shares.clip(0, 1) * 255).astype(np.uint8)
    return scaled


def _coloured(classes: Array) -> Array:
    present, places = np.unique(classes, return_inverse=True)
    special = {0: (0, 0, 0), _IGNORED_CLASS: _IGNORED_COLOUR}
    palette = [special.get(each) or colour_of(each) for each in map(int, present)]
    return np.array(palette, np.uint8)[places.reshape(classes.shape)]
