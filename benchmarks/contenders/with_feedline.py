"""feedline, in ordinary code with default settings."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from contestant import Epoch
from recipe import BATCH, CIFAR_MEAN, CIFAR_STD, CROP_SIDE, PHOTO_MEAN, PHOTO_STD, STORED_SIDE
from servers import cache_server

import feedline as ds
from feedline import transforms, vision


@contextmanager
def _cache() -> Iterator[ds.DatasetCache]:
    with cache_server("feedline-cache") as (port, admin):
        yield ds.DatasetCache(int(admin("-g").split()[-1]), port=port)


def cifar_batches(folder: Path) -> ds.Dataset:
    steps = [
        vision.Resize(32),
        vision.Rescale(1 / 255, 0),
        vision.Normalize(CIFAR_MEAN, CIFAR_STD),
        vision.HWC2CHW(),
    ]
    data = ds.Cifar10Dataset(folder).map(transforms.TypeCast(np.int32), "label")
    return data.map(steps, "image").batch(BATCH, drop_remainder=True)


def cifar(folder: Path) -> Iterator[Epoch]:
    yield cifar_batches(folder).__iter__


def photo_batches(folder: Path, cache: ds.DatasetCache | None) -> ds.Dataset:
    stored = [vision.Decode(), vision.Resize((STORED_SIDE, STORED_SIDE))]
    augment = [
        vision.RandomCrop(CROP_SIDE),
        vision.RandomHorizontalFlip(),
        vision.Normalize(PHOTO_MEAN, PHOTO_STD),
        vision.HWC2CHW(),
    ]
    data = ds.ImageFolderDataset(folder).map(stored, "image", cache=cache)
    return data.map(augment, "image").batch(BATCH, drop_remainder=True)


def photos(folder: Path) -> Iterator[Epoch]:
    with _cache() as cache:
        yield photo_batches(folder, cache).__iter__


def photos_uncached(folder: Path) -> Iterator[Epoch]:
    yield photo_batches(folder, None).__iter__


def photos_filling(folder: Path) -> Iterator[Epoch]:
    with cache_server("feedline-cache") as (port, admin):
        session = admin("-g").split()[-1]

        def start_empty() -> None:
            nonlocal session
            # Freed last: a virtual machine soon returns free memory to its host, and touching
            # that again is seven times slower.
            old, session = session, admin("-g").split()[-1]
            admin("-d", old)

        def epoch() -> Iterator[Any]:
            return iter(photo_batches(folder, ds.DatasetCache(int(session), port=port)))

        epoch.prepare = start_empty
        yield epoch


def cached_rows(folder: Path) -> Iterator[Epoch]:
    with _cache() as cache:
        yield ds.Cifar10Dataset(folder, cache=cache).batch(BATCH, drop_remainder=True).__iter__


def text(folder: Path, cached: bool) -> Iterator[Epoch]:
    with _cache() as cache:
        yield ds.TextFileDataset(folder / "lines.txt", cache=cache if cached else None).__iter__
