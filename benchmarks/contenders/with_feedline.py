"""feedline, in ordinary code with default settings."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import recipe
from contenders.arrays import read_numbers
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


def _augmented(data: ds.Dataset, crop: Any) -> ds.Dataset:
    flip, normalize = vision.RandomHorizontalFlip(), vision.Normalize(PHOTO_MEAN, PHOTO_STD)
    data = data.map([crop, flip, normalize, vision.HWC2CHW()], "image")
    return data.batch(BATCH, drop_remainder=True)


def photos(folder: Path, reduced_scale: bool = False) -> Iterator[Epoch]:
    crop = vision.RandomCropDecodeResize(CROP_SIDE, reduced_scale=reduced_scale)
    yield _augmented(ds.ImageFolderDataset(folder), crop).__iter__


def _stored(folder: Path, size: tuple[int, int], cache: ds.DatasetCache | None) -> ds.Dataset:
    steps = [vision.Decode(), vision.Resize(size)]
    return ds.ImageFolderDataset(folder).map(steps, "image", cache=cache)


def photo_batches(folder: Path, cache: ds.DatasetCache | None) -> ds.Dataset:
    stored = _stored(folder, (STORED_SIDE, STORED_SIDE), cache)
    return _augmented(stored, vision.RandomCrop(CROP_SIDE))


def cached_photos(folder: Path) -> Iterator[Epoch]:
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


def small_rows(folder: Path) -> Iterator[Epoch]:
    with _cache() as cache:
        yield ds.Cifar10Dataset(folder, cache=cache).batch(BATCH, drop_remainder=True).__iter__


def large_rows(folder: Path) -> Iterator[Epoch]:
    with _cache() as cache:
        yield _stored(folder, recipe.LARGE_SIZE, cache).batch(recipe.LARGE_ROW_BATCH).__iter__


def tfrecord(folder: Path) -> Iterator[Epoch]:
    names = ["tokens", "floats", "label"]
    data = ds.TFRecordDataset(recipe.files(folder), columns_list=names, shuffle=False)
    yield data.batch(recipe.RECORD_BATCH).__iter__


def csv(folder: Path) -> Iterator[Epoch]:
    names = list("abcdefgh")
    data = ds.CSVDataset(recipe.files(folder), ",", recipe.CSV_DEFAULTS, names, shuffle=False)
    yield data.batch(recipe.RECORD_BATCH).__iter__


def trivial(folder: Path) -> Iterator[Epoch]:
    data = ds.NumpySlicesDataset(read_numbers(folder), shuffle=False)
    yield data.map(recipe.trivial).batch(recipe.RECORD_BATCH).__iter__


def gil_bound(folder: Path) -> Iterator[Epoch]:
    data = ds.NumpySlicesDataset(read_numbers(folder), shuffle=False)
    yield data.map(recipe.gil_bound, python_multiprocessing=True).batch(BATCH).__iter__


def text(folder: Path, cached: bool) -> Iterator[Epoch]:
    with _cache() as cache:
        lines = ds.TextFileDataset(folder / "lines.txt", cache=cache if cached else None)

        def epoch() -> Iterator[Any]:
            return iter(lines)

        epoch.unbatched = True
        # Looking at 200,000 rows singly would take longer than all the timing.
        epoch.for_checking = lambda: iter(lines.batch(1000))
        yield epoch
