"""A yardstick with no loader at all.

On every CPU, a loop made for the one workload writes batch after batch into one reused buffer,
and nothing is ordered or handed over.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numba
import numpy as np
from contenders.arrays import read_cifar
from contestant import Epoch
from recipe import BATCH, CIFAR_MEAN, CIFAR_STD, CROP_SIDE, PHOTO_MEAN, PHOTO_STD, STORED_SIDE

Array = np.ndarray
THREADS = os.cpu_count() or 1


def _epochs(labels: Array, out: Array, fill: Callable[[Array, Array], None]) -> Iterator[Epoch]:
    buffers = [out.copy() for _ in range(THREADS)]

    def shuffled_batches() -> Array:
        order = np.random.permutation(len(labels))
        return order[: len(order) // BATCH * BATCH].reshape(-1, BATCH)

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


def photos(folder: Path) -> Iterator[Epoch]:
    paths = sorted(folder.glob("*/*"))
    labels = np.unique([path.parent.name for path in paths], return_inverse=True)[1]
    images = np.empty((len(paths), 3, STORED_SIDE, STORED_SIDE), np.uint8)

    def load(row: int) -> None:
        pixels = cv2.imread(str(paths[row]), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)
        images[row] = cv2.resize(pixels, (STORED_SIDE, STORED_SIDE)).transpose(2, 0, 1)

    with ThreadPoolExecutor(THREADS) as threads:
        list(threads.map(load, range(len(paths))))
    affine = _affine(PHOTO_MEAN, PHOTO_STD, 1)
    out = np.zeros((BATCH, 3, CROP_SIDE, CROP_SIDE), np.float32)
    yield from _epochs(labels, out, lambda *job: _augment(images, *affine, *job))


def cached_rows(folder: Path) -> Iterator[Epoch]:
    images, labels = read_cifar(folder)
    images = images.transpose(0, 2, 3, 1).copy()

    def gather(batches: Array, out: Array) -> None:
        for rows in batches:
            images.take(rows, axis=0, out=out, mode="clip")

    yield from _epochs(labels, np.zeros((BATCH, 32, 32, 3), np.uint8), gather)
