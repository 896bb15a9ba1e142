"""PyTorch's DataLoader, as its and torchvision's guides advise.

Transforms are v2, on uint8 tensors, and workers persist. It has no cache, so the rows are kept in
a list in the process. "By hand" indexes one tensor a batch at a time and does whole-batch sums.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from contenders.arrays import read_cifar
from contestant import Epoch
from recipe import BATCH, CIFAR_MEAN, CIFAR_STD, CROP_SIDE, PHOTO_MEAN, PHOTO_STD, STORED_SIDE
from torch.utils.data import BatchSampler, DataLoader, Dataset, RandomSampler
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


def _loader(rows: Any, workers: int) -> Epoch:
    loader = DataLoader(
        rows, BATCH, True, num_workers=workers, drop_last=True, persistent_workers=workers > 0
    )
    return loader.__iter__


def _transformed(rows: list[Pair], transform: Callable[..., Any], workers: int) -> Epoch:
    return _loader(_Calls(len(rows), lambda at: (transform(rows[at][0]), rows[at][1])), workers)


def _by_batch(count: int, batch: Callable[[torch.Tensor], Pair]) -> Epoch:
    sampler = BatchSampler(RandomSampler(range(count)), BATCH, drop_last=True)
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


def stored_photos(folder: Path) -> list[Pair]:
    photos = datasets.ImageFolder(
        folder,
        v2.Resize((STORED_SIDE, STORED_SIDE), antialias=False),
        loader=lambda path: io.decode_image(path, io.ImageReadMode.RGB),
    )
    batches = DataLoader(photos, BATCH, num_workers=2)
    return [row for images, labels in batches for row in zip(images, labels.tolist(), strict=True)]


def photos(folder: Path, workers: int) -> Iterator[Epoch]:
    steps = [
        v2.RandomCrop(CROP_SIDE),
        v2.RandomHorizontalFlip(),
        v2.ToDtype(torch.float32),
        v2.Normalize(PHOTO_MEAN, PHOTO_STD, inplace=True),
    ]
    yield _transformed(stored_photos(folder), v2.Compose(steps), workers)


def photos_by_hand(folder: Path) -> Iterator[Epoch]:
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


def cached_rows(folder: Path, workers: int) -> Iterator[Epoch]:
    images, labels = _stored_cifar(folder)
    yield _loader([*zip(images, labels.tolist(), strict=True)], workers)


def cached_rows_by_hand(folder: Path) -> Iterator[Epoch]:
    images, labels = _stored_cifar(folder)
    yield _by_batch(len(images), lambda at: (images.index_select(0, at), labels[at]))
