"""A yardstick with no loader at all.

On every CPU, a loop made for the one workload writes batch after batch into one reused buffer,
and nothing is ordered or handed over.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import numba
import numpy as np
import recipe
import simplejpeg
from contenders.arrays import list_photos, read_cifar
from contestant import Epoch
from recipe import BATCH, CIFAR_MEAN, CIFAR_STD, CROP_SIDE, PHOTO_MEAN, PHOTO_STD, STORED_SIDE

Array = np.ndarray
THREADS = recipe.CPUS
# The loops here have a thread for each CPU already.
cv2.setNumThreads(1)


def _epochs(labels: Array, out: Array, fill: Callable[[Array, Array], None]) -> Iterator[Epoch]:
    buffers = [out.copy() for _ in range(THREADS)]

    def shuffled_batches() -> Array:
        order = np.random.permutation(len(labels))
        return order[: len(order) // len(out) * len(out)].reshape(-1, len(out))

    def epoch() -> list[tuple[Array, Array]]:
        order = shuffled_batches()
        list(threads.map(fill, np.array_split(order, THREADS), buffers))
        return [(out, batch) for batch in labels[order]]

    def batch_by_batch() -> Iterator[tuple[Array, Array]]:
        for rows in shuffled_batches():
            fill(rows[None], out)
            yield out, labels[rows]

    epoch.for_checking = batch_by_batch
    with ThreadPoolExecutor(THREADS) as threads:
        yield epoch


def _affine(mean: tuple[float, ...], std: tuple[float, ...], scale: float) -> tuple[Array, Array]:
    return scale / np.float32(std), -np.float32(mean) / np.float32(std)


@numba.njit(nogil=True, cache=True)
def _normalize(images: Array, factor: Array, shift: Array, batches: Array, out: Array) -> None:
    for rows in batches:
        for at, row in enumerate(rows):
            for channel in range(3):
                source, target = images[row, channel].ravel(), out[at, channel].ravel()
                times, plus = factor[channel], shift[channel]
                for place in range(len(source)):
                    target[place] = np.float32(source[place]) * times + plus


def cifar(folder: Path) -> Iterator[Epoch]:
    images, labels = read_cifar(folder)
    affine = _affine(CIFAR_MEAN, CIFAR_STD, 1 / 255)
    out = np.zeros((BATCH, 3, 32, 32), np.float32)
    yield from _epochs(labels, out, lambda *job: _normalize(images, *affine, *job))


@numba.njit(nogil=True, cache=True)
def _augment(images: Array, factor: Array, shift: Array, batches: Array, out: Array) -> None:
    for rows in batches:
        for at, row in enumerate(rows):
            top, left = np.random.randint(0, STORED_SIDE - CROP_SIDE + 1, 2)
            flip = np.random.random() < 0.5
            for channel in range(3):
                times, plus = factor[channel], shift[channel]
                for y in range(CROP_SIDE):
                    source, target = images[row, channel, top + y, left:], out[at, channel, y]
                    for x in range(CROP_SIDE):
                        target[x] = (
                            np.float32(source[CROP_SIDE - 1 - x if flip else x]) * times + plus
                        )


def _decode(path: str) -> Array:
    return simplejpeg.decode_jpeg(Path(path).read_bytes())


def _stored_photos(folder: Path, size: tuple[int, int]) -> tuple[Array, Array]:
    paths, labels = list_photos(folder)
    images = np.empty((len(paths), *size, 3), np.uint8)

    def load(path: str, image: Array) -> None:
        cv2.resize(_decode(path), size[::-1], image)

    with ThreadPoolExecutor(THREADS) as threads:
        list(threads.map(load, paths, images))
    return images, labels


def cached_photos(folder: Path) -> Iterator[Epoch]:
    images, labels = _stored_photos(folder, (STORED_SIDE, STORED_SIDE))
    images = images.transpose(0, 3, 1, 2).copy()
    affine = _affine(PHOTO_MEAN, PHOTO_STD, 1)
    out = np.zeros((BATCH, 3, CROP_SIDE, CROP_SIDE), np.float32)
    yield from _epochs(labels, out, lambda *job: _augment(images, *affine, *job))


@numba.njit(nogil=True, cache=True)
def _random_box(height: int, width: int, areas: Any, ratios: Any) -> tuple[int, int, int, int]:
    for _ in range(10):
        area = height * width * np.random.uniform(areas[0], areas[1])
        ratio = np.exp(np.random.uniform(np.log(ratios[0]), np.log(ratios[1])))
        down, across = round(np.sqrt(area / ratio)), round(np.sqrt(area * ratio))
        if down <= height and across <= width:
            top = np.random.randint(height - down + 1)
            return top, np.random.randint(width - across + 1), down, across
    return 0, 0, height, width


@numba.njit(nogil=True, cache=True)
def _flip_and_normalize(image: Array, factor: Array, shift: Array, out: Array) -> None:
    flip = np.random.random() < 0.5
    for channel in range(3):
        for y in range(CROP_SIDE):
            for x in range(CROP_SIDE):
                value = np.float32(image[y, CROP_SIDE - 1 - x if flip else x, channel])
                out[channel, y, x] = value * factor[channel] + shift[channel]


def photos(folder: Path) -> Iterator[Epoch]:
    paths, labels = list_photos(folder)
    affine = _affine(PHOTO_MEAN, PHOTO_STD, 1)

    def fill(batches: Array, out: Array) -> None:
        for at, row in enumerate(batches.flat):
            pixels = _decode(paths[row])
            box = _random_box(*pixels.shape[:2], recipe.CROP_AREA, recipe.CROP_RATIO)
            top, left, down, across = box
            crop = cv2.resize(pixels[top : top + down, left : left + across], out.shape[2:])
            _flip_and_normalize(crop, *affine, out[at % BATCH])

    yield from _epochs(labels, np.zeros((BATCH, 3, CROP_SIDE, CROP_SIDE), np.float32), fill)


def _gathered(images: Array, labels: Array, batch: int) -> Iterator[Epoch]:
    def gather(batches: Array, out: Array) -> None:
        for rows in batches:
            images.take(rows, axis=0, out=out, mode="clip")

    return _epochs(labels, np.zeros_like(images[:batch]), gather)


def small_rows(folder: Path) -> Iterator[Epoch]:
    images, labels = read_cifar(folder)
    yield from _gathered(images.transpose(0, 2, 3, 1).copy(), labels, BATCH)


def large_rows(folder: Path) -> Iterator[Epoch]:
    yield from _gathered(*_stored_photos(folder, recipe.LARGE_SIZE), recipe.LARGE_ROW_BATCH)
