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
from contestant import Epoch
from mindspore.dataset import transforms, vision
from recipe import BATCH, CIFAR_MEAN, CIFAR_STD, CROP_SIDE, PHOTO_MEAN, PHOTO_STD, STORED_SIDE
from servers import cache_server


def _epochs(data: Any, workers: int) -> Epoch:
    batches = data.batch(BATCH, drop_remainder=True, num_parallel_workers=workers)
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


def photos(folder: Path, workers: int) -> Iterator[Epoch]:
    stored = [vision.Decode(), vision.Resize((STORED_SIDE, STORED_SIDE))]
    augment = [
        vision.RandomCrop(CROP_SIDE),
        vision.RandomHorizontalFlip(),
        vision.Normalize(PHOTO_MEAN, PHOTO_STD),
        vision.HWC2CHW(),
    ]
    with _cache() as cache:
        data = ds.ImageFolderDataset(str(folder), num_parallel_workers=workers)
        data = data.map(stored, "image", num_parallel_workers=workers, cache=cache)
        yield _epochs(data.map(augment, "image", num_parallel_workers=workers), workers)


def cached_rows(folder: Path, workers: int) -> Iterator[Epoch]:
    with _cache() as cache:
        data = ds.Cifar10Dataset(str(folder), num_parallel_workers=workers, cache=cache)
        yield _epochs(data, workers)
