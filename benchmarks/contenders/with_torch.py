"""PyTorch's DataLoader, as its and torchvision's guides advise.

Transforms are v2, on uint8 tensors, and workers persist. It has no cache, so the rows are kept in
a list in the process. "By hand" indexes one tensor a batch at a time and does whole-batch sums.
"""

import csv as csv_module
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import recipe
import torch
from contenders.arrays import read_cifar, read_numbers
from contestant import Epoch
from recipe import BATCH, CIFAR_MEAN, CIFAR_STD, CROP_SIDE, PHOTO_MEAN, PHOTO_STD, STORED_SIDE
from torch.utils.data import (
    BatchSampler,
    DataLoader,
    Dataset,
    IterableDataset,
    RandomSampler,
    get_worker_info,
)
from torchvision import datasets, io
from torchvision.transforms import v2

Pair = tuple[torch.Tensor, Any]


class _Calls(Dataset):
    def __init__(self, count: int, item: Callable[[Any], Pair]) -> None:
        self.count, self.item = count, item

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: Any) -> Pair:
        return self.item(index)


def _loader(rows: Any, workers: int, batch: int = BATCH, shuffle: bool = True) -> Epoch:
    loader = DataLoader(
        rows, batch, shuffle, num_workers=workers, drop_last=True, persistent_workers=workers > 0
    )
    return loader.__iter__


def _transformed(rows: list[Pair], transform: Callable[..., Any], workers: int) -> Epoch:
    return _loader(_Calls(len(rows), lambda at: (transform(rows[at][0]), rows[at][1])), workers)


def _by_batch(count: int, batch: Callable[[torch.Tensor], Pair], size: int = BATCH) -> Epoch:
    sampler = BatchSampler(RandomSampler(range(count)), size, drop_last=True)
    batches = _Calls(count, lambda rows: batch(torch.tensor(rows)))
    return DataLoader(batches, batch_size=None, sampler=sampler).__iter__


def _affine(mean: Any, std: Any, scale: float = 1.0) -> Callable[[torch.Tensor], torch.Tensor]:
    mean, std = (torch.tensor(each)[:, None, None] for each in (mean, std))
    factor, shift = scale / std, -mean / std
    return lambda images: images.float().mul_(factor).add_(shift)


def _cifar(folder: Path) -> tuple[torch.Tensor, torch.Tensor]:
    images, labels = read_cifar(folder)
    return torch.from_numpy(images), torch.from_numpy(labels)


def cifar(folder: Path, workers: int) -> Iterator[Epoch]:
    images, labels = _cifar(folder)
    steps = [v2.Resize(32), v2.ToDtype(torch.float32, True), v2.Normalize(CIFAR_MEAN, CIFAR_STD)]
    yield _transformed([*zip(images, labels.tolist(), strict=True)], v2.Compose(steps), workers)


def cifar_by_hand(folder: Path) -> Iterator[Epoch]:
    images, labels = _cifar(folder)
    normalize = _affine(CIFAR_MEAN, CIFAR_STD, 1 / 255)
    yield _by_batch(len(images), lambda at: (normalize(images.index_select(0, at)), labels[at]))


def _photos(folder: Path, transform: Callable[..., Any]) -> Dataset:
    return datasets.ImageFolder(
        folder, transform, loader=lambda path: io.decode_image(path, io.ImageReadMode.RGB)
    )


def _augmentation(crop: Callable[..., Any]) -> Callable[..., Any]:
    normalize = v2.Normalize(PHOTO_MEAN, PHOTO_STD, inplace=True)
    return v2.Compose([crop, v2.RandomHorizontalFlip(), v2.ToDtype(torch.float32), normalize])


def photos(folder: Path, workers: int) -> Iterator[Epoch]:
    crop = v2.RandomResizedCrop(CROP_SIDE, antialias=False)
    yield _loader(_photos(folder, _augmentation(crop)), workers)


def stored_photos(folder: Path) -> list[Pair]:
    resize = v2.Resize((STORED_SIDE, STORED_SIDE), antialias=False)
    return _listed(_photos(folder, lambda image: resize(image).contiguous()))


def _listed(rows: Any) -> list[Pair]:
    """Loaded on threads, as decoding frees the GIL and workers would send each row across."""
    with ThreadPoolExecutor(recipe.CPUS) as threads:
        return list(threads.map(rows.__getitem__, range(len(rows))))


def cached_photos(folder: Path, workers: int) -> Iterator[Epoch]:
    yield _transformed(stored_photos(folder), _augmentation(v2.RandomCrop(CROP_SIDE)), workers)


def cached_photos_by_hand(folder: Path) -> Iterator[Epoch]:
    images, labels = zip(*stored_photos(folder), strict=True)
    labels, normalize = torch.tensor(labels), _affine(PHOTO_MEAN, PHOTO_STD)

    def batch(rows: torch.Tensor) -> Pair:
        corners = torch.randint(STORED_SIDE - CROP_SIDE + 1, (BATCH, 2)).tolist()
        crops = [
            images[row][:, top : top + CROP_SIDE, left : left + CROP_SIDE]
            for row, (top, left) in zip(rows.tolist(), corners, strict=True)
        ]
        flips = (torch.rand(BATCH) < 0.5).tolist()
        crops = [crop.flip(-1) if flip else crop for crop, flip in zip(crops, flips, strict=True)]
        return normalize(torch.stack(crops)), labels[rows]

    yield _by_batch(len(images), batch)


def _stored_cifar(folder: Path) -> tuple[torch.Tensor, torch.Tensor]:
    images, labels = _cifar(folder)
    return images.permute(0, 2, 3, 1).contiguous(), labels


def small_rows(folder: Path, workers: int) -> Iterator[Epoch]:
    images, labels = _stored_cifar(folder)
    yield _loader([*zip(images, labels.tolist(), strict=True)], workers)


def small_rows_by_hand(folder: Path) -> Iterator[Epoch]:
    images, labels = _stored_cifar(folder)
    yield _by_batch(len(images), lambda at: (images.index_select(0, at), labels[at]))


def _large_photos(folder: Path) -> list[Pair]:
    resize = v2.Resize(recipe.LARGE_SIZE, antialias=False)
    return _listed(_photos(folder, lambda image: resize(image).permute(1, 2, 0).contiguous()))


def large_rows(folder: Path, workers: int) -> Iterator[Epoch]:
    yield _loader(_large_photos(folder), workers, recipe.LARGE_ROW_BATCH)


def large_rows_by_hand(folder: Path) -> Iterator[Epoch]:
    images, labels = zip(*_large_photos(folder), strict=True)
    images, labels = torch.stack(images), torch.tensor(labels)
    size = recipe.LARGE_ROW_BATCH
    yield _by_batch(len(images), lambda at: (images.index_select(0, at), labels[at]), size)


class _CsvRows(IterableDataset):
    def __init__(self, paths: list[str]) -> None:
        self.paths = paths

    def __iter__(self) -> Iterator[tuple[float, ...]]:
        worker = get_worker_info()
        for path in self.paths[worker.id :: worker.num_workers] if worker else self.paths:
            with open(path, newline="") as file:
                for a, b, c, d, e, f, g, h in csv_module.reader(file):
                    yield int(a), int(b), int(c), int(d), float(e), float(f), float(g), float(h)


def _csv_columns(rows: list[tuple[float, ...]]) -> list[np.ndarray]:
    """Arrays leave a worker faster than tensors, each of which would need shared memory."""
    dtypes = [np.int32] * 4 + [np.float32] * 4
    return list(map(np.array, zip(*rows, strict=True), dtypes))


def csv(folder: Path, workers: int) -> Iterator[Epoch]:
    yield DataLoader(
        _CsvRows(recipe.files(folder)),
        recipe.RECORD_BATCH,
        num_workers=workers,
        collate_fn=_csv_columns,
        persistent_workers=workers > 0,
    ).__iter__


def _mapped(folder: Path, function: Callable[[int], int], workers: int, batch: int) -> Epoch:
    numbers = read_numbers(folder).tolist()

    class Mapped(Dataset):
        def __len__(self) -> int:
            return len(numbers)

        def __getitem__(self, index: int) -> int:
            return function(numbers[index])

    batches = _loader(Mapped(), workers, batch, shuffle=False)
    return lambda: zip(batches())


def trivial(folder: Path, workers: int) -> Iterator[Epoch]:
    yield _mapped(folder, recipe.trivial, workers, recipe.RECORD_BATCH)


def gil_bound(folder: Path, workers: int) -> Iterator[Epoch]:
    yield _mapped(folder, recipe.gil_bound, workers, BATCH)
