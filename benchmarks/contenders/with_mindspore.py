"""MindSpore, as its guide advises.

Built-in transforms share one `map`, each step has a worker count, and one iterator serves all
epochs and yields NumPy arrays with no extra copy.
"""

import os
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import mindspore
import mindspore.dataset as ds
import recipe
from contenders.arrays import read_numbers
from contestant import Epoch
from mindspore.dataset import transforms, vision
from recipe import BATCH, CIFAR_MEAN, CIFAR_STD, CROP_SIDE, PHOTO_MEAN, PHOTO_STD, STORED_SIDE
from servers import cache_server


def _epochs(data: Any, workers: int, batch: int = BATCH) -> Epoch:
    batches = data.batch(batch, drop_remainder=True, num_parallel_workers=workers)
    rows = batches.create_tuple_iterator(output_numpy=True, do_copy=False)
    return lambda: rows


@contextmanager
def _cache() -> Iterator[Any]:
    # dataset-cache links against libpython.
    folders = [sysconfig.get_config_var("LIBDIR"), os.environ.get("LD_LIBRARY_PATH")]
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))
    with cache_server("dataset-cache") as (port, admin):
        yield ds.DatasetCache(int(admin("-g").split()[-1]), port=port)


def cifar(folder: Path, workers: int) -> Iterator[Epoch]:
    steps = [
        vision.Resize(32),
        vision.Rescale(1 / 255, 0),
        vision.Normalize(CIFAR_MEAN, CIFAR_STD),
        vision.HWC2CHW(),
    ]
    data = ds.Cifar10Dataset(str(folder), num_parallel_workers=workers)
    data = data.map(transforms.TypeCast(mindspore.int32), "label", num_parallel_workers=workers)
    yield _epochs(data.map(steps, "image", num_parallel_workers=workers), workers)


def _augmented(data: Any, crop: Any, workers: int) -> Epoch:
    steps = [
        crop,
        vision.RandomHorizontalFlip(),
        vision.Normalize(PHOTO_MEAN, PHOTO_STD),
        vision.HWC2CHW(),
    ]
    return _epochs(data.map(steps, "image", num_parallel_workers=workers), workers)


def photos(folder: Path, workers: int) -> Iterator[Epoch]:
    data = ds.ImageFolderDataset(str(folder), num_parallel_workers=workers)
    yield _augmented(data, vision.RandomCropDecodeResize(CROP_SIDE), workers)


@contextmanager
def _stored(folder: Path, size: tuple[int, int], workers: int) -> Iterator[Any]:
    data = ds.ImageFolderDataset(str(folder), num_parallel_workers=workers)
    with _cache() as cache:
        steps = [vision.Decode(), vision.Resize(size)]
        yield data.map(steps, "image", num_parallel_workers=workers, cache=cache)


def cached_photos(folder: Path, workers: int) -> Iterator[Epoch]:
    with _stored(folder, (STORED_SIDE, STORED_SIDE), workers) as data:
        yield _augmented(data, vision.RandomCrop(CROP_SIDE), workers)


def small_rows(folder: Path, workers: int) -> Iterator[Epoch]:
    with _cache() as cache:
        data = ds.Cifar10Dataset(str(folder), num_parallel_workers=workers, cache=cache)
        yield _epochs(data, workers)


def large_rows(folder: Path, workers: int) -> Iterator[Epoch]:
    with _stored(folder, recipe.LARGE_SIZE, workers) as data:
        yield _epochs(data, workers, recipe.LARGE_ROW_BATCH)


def tfrecord(folder: Path, workers: int, part: int) -> Iterator[Epoch]:
    data = ds.TFRecordDataset(
        recipe.files(folder, part),
        columns_list=["tokens", "floats", "label"],
        num_parallel_workers=workers,
        shuffle=False,
    )
    yield _epochs(data, workers, recipe.RECORD_BATCH)


def csv(folder: Path, workers: int, part: int) -> Iterator[Epoch]:
    data = ds.CSVDataset(
        recipe.files(folder, part),
        column_defaults=recipe.CSV_DEFAULTS,
        column_names=list("abcdefgh"),
        num_parallel_workers=workers,
        shuffle=False,
    )
    yield _epochs(data, workers, recipe.RECORD_BATCH)


def trivial(folder: Path, workers: int, part: int) -> Iterator[Epoch]:
    data = ds.NumpySlicesDataset(read_numbers(folder, part), shuffle=False)
    data = data.map(recipe.trivial, num_parallel_workers=workers)
    yield _epochs(data, workers, recipe.RECORD_BATCH)


def gil_bound(folder: Path, workers: int, part: int) -> Iterator[Epoch]:
    data = ds.NumpySlicesDataset(read_numbers(folder, part), shuffle=False)
    data = data.map(recipe.gil_bound, num_parallel_workers=workers, python_multiprocessing=True)
    yield _epochs(data, workers)
