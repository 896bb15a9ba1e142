"""Rows in memory. Each contender makes the same ones from the same seed."""

import io
from functools import cache
from typing import Any

import numpy as np
from PIL import Image

from .case import ROWS, Size

CLASSES = 10
WORDS = [f"{stem}{number}" for stem in ("a", "word", "naïve", "lengthier") for number in range(250)]


def labels(count: int) -> np.ndarray:
    return np.arange(count, dtype=np.int32) % CLASSES


@cache
def numbers(size: Size) -> np.ndarray:
    return np.random.default_rng(0).integers(0, 1000, (ROWS, size.values), np.int32)


def _shortened(rows: Any) -> list[Any]:
    """Each row cut to between half and all of its length."""
    shares = np.random.default_rng(1).uniform(0.5, 1, len(rows))
    return [row[: round(len(row) * share)] for row, share in zip(rows, shares, strict=True)]


@cache
def ragged_numbers(size: Size) -> list[np.ndarray]:
    return _shortened(numbers(size))


@cache
def tokens(size: Size) -> np.ndarray:
    return np.array(WORDS)[np.random.default_rng(0).integers(0, len(WORDS), (ROWS, size.words))]


@cache
def sentences(size: Size) -> np.ndarray:
    return np.array([" ".join(row) for row in _shortened(tokens(size))])


@cache
def images(size: Size) -> np.ndarray:
    """Windows on one picture of waves and grain, which compresses about as a photo does."""
    draws, side = np.random.default_rng(0), size.side
    y, x = np.mgrid[: 2 * side, : 2 * side, :1][:2] / side
    waves = 50 * np.sin(x * [9, 14, 5] + y * [4, -6, 11]) + 30 * np.sin(23 * x * y + [0, 1, 2])
    picture = (120 + waves + draws.integers(-12, 13, x.shape)).astype(np.uint8)
    corners = draws.integers(0, side, (size.images, 2))
    return np.array([picture[top : top + side, left : left + side] for top, left in corners])


@cache
def ragged_images(size: Size) -> list[np.ndarray]:
    # Even sides, since the libraries round the centre of an odd one differently.
    draws = np.random.default_rng(1)
    sides = 2 * draws.integers(size.side * 3 // 8, size.side // 2 + 1, (size.images, 2))
    return [image[:h, :w].copy() for image, (h, w) in zip(images(size), sides, strict=True)]


@cache
def float_images(size: Size) -> np.ndarray:
    return images(size) / np.float32(255)


@cache
def planar_images(size: Size) -> np.ndarray:
    return images(size).transpose(0, 3, 1, 2).copy()


@cache
def jpegs(size: Size) -> list[np.ndarray]:
    files = [io.BytesIO() for _ in range(size.images)]
    for image, file in zip(images(size), files, strict=True):
        Image.fromarray(image).save(file, "JPEG", quality=90)
    return [np.frombuffer(file.getvalue(), np.uint8).copy() for file in files]


@cache
def boxes(size: Size) -> np.ndarray:
    """Four (x, y, width, height) for each image, each over most of it."""
    shares = np.random.default_rng(0).uniform(
        [0, 0, 0.8, 0.8], [0.1, 0.1, 0.9, 0.9], (size.images, 4, 4)
    )
    return (shares * size.side).astype(np.int32).astype(np.float32)


def source(ds: Any, **columns: Any) -> Any:
    """Columns as a dataset, in order. MindSpore slices only arrays, so lists are indexed."""
    if all(isinstance(each, np.ndarray) for each in columns.values()):
        return ds.NumpySlicesDataset(tuple(columns.values()), list(columns), shuffle=False)
    rows = list(zip(*columns.values(), strict=True))
    return ds.GeneratorDataset(rows, list(columns), shuffle=False)


def labelled(ds: Any, values: Any) -> Any:
    return source(ds, x=values, label=labels(len(values)))
