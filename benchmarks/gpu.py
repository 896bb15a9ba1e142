"""Measures the CUDA link: its copy against pinned memory's, and a ResNet-50 training loop."""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, repeat
from pathlib import Path
from typing import Any

import inputs
import numpy as np
import torch
import torchvision
from contenders.with_feedline import photo_batches
from contenders.with_torch import stored_photos
from recipe import BATCH, CROP_SIDE, PHOTO_MEAN, PHOTO_STD
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import v2

import feedline as ds

DEVICE = "cuda"
COPY_ROWS, COPY_ROW_BYTES, COPY_BATCH = 1024, 1 << 19, 64
WARM_UP_STEPS, STEPS, ROUNDS = 30, 200, 5


def steps_per_second(batches: Iterable[Any], step: Callable[[Any], object]) -> float:
    batches = iter(batches)
    for count in (WARM_UP_STEPS, STEPS):
        torch.cuda.synchronize()
        began = time.perf_counter()
        for batch in islice(batches, count):
            step(batch)
    torch.cuda.synchronize()
    return STEPS / (time.perf_counter() - began)


def medians(contenders: dict[str, Callable[[], float]]) -> dict[str, float]:
    """The contenders take turns, so that a change of clock speed affects them alike."""
    rounds = [[measure() for measure in contenders.values()] for _ in range(ROUNDS)]
    return dict(zip(contenders, map(statistics.median, zip(*rounds, strict=True)), strict=True))


def report_copy() -> None:
    pinned = torch.ones(COPY_BATCH * COPY_ROW_BYTES, dtype=torch.uint8).pin_memory()
    target = torch.empty_like(pinned, device=DEVICE)
    rows = ds.NumpySlicesDataset(np.ones((COPY_ROWS, COPY_ROW_BYTES), np.uint8), shuffle=False)
    # A short queue, so that batches fetched ahead of the clock count for little.
    loader = rows.batch(COPY_BATCH).repeat().to_torch(DEVICE, depth=2)
    rates = medians(
        {
            "pinned": lambda: steps_per_second(repeat(pinned), lambda x: target.copy_(x, True)),
            "feedline": lambda: steps_per_second(loader, len),
        }
    )
    ours, best = (rates[name] * pinned.nbytes / 1e9 for name in ("feedline", "pinned"))
    print(f"Copy: {ours:.1f} GB/s, {ours / best:.0%} of pinned memory's {best:.1f} (target 80%).\n")


class Augmented(Dataset):
    """Decoded photos in memory, many times over so that no epoch ends while the clock runs."""

    def __init__(self, folder: Path) -> None:
        self.rows = stored_photos(folder)
        self.augment = v2.Compose([v2.RandomCrop(CROP_SIDE), v2.RandomHorizontalFlip()])

    def __len__(self) -> int:
        return (WARM_UP_STEPS + STEPS) * BATCH

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        image, label = self.rows[index % len(self.rows)]
        return self.augment(image), label


def normalized_on_device(loader: DataLoader) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    mean, std = (torch.tensor(x, device=DEVICE)[:, None, None] for x in (PHOTO_MEAN, PHOTO_STD))
    for batch in loader:
        images, labels = (column.to(DEVICE, non_blocking=True) for column in batch)
        yield (images - mean) / std, labels


def report_training(folder: Path) -> None:
    torch.backends.cudnn.benchmark = True
    model = torchvision.models.resnet50().to(DEVICE, memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)

    def step(batch: Any) -> None:
        with torch.autocast(DEVICE, torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(model(batch[0]), batch[1].long())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    workers = ds.config.get_num_parallel_workers()
    tuned = DataLoader(
        Augmented(folder),
        BATCH,
        True,
        num_workers=workers,
        pin_memory=True,
        persistent_workers=True,
    )
    loader = photo_batches(folder, ds.DatasetCache.local()).repeat().to_torch(DEVICE)
    resident = next(iter(loader))
    rates = medians(
        {
            "feedline": lambda: steps_per_second(loader, step),
            "DataLoader": lambda: steps_per_second(normalized_on_device(tuned), step),
            "Resident batch": lambda: steps_per_second(repeat(resident), step),
        }
    )
    print("| ResNet-50 fed by | Batches/s | feedline's ratio |\n|---|--:|--:|")
    for name, rate in rates.items():
        print(f"| {name} | {rate:.1f} | {rates['feedline'] / rate:.2f} |")
    print("\nTarget: 2.00 against the DataLoader, or 0.97 against a resident batch.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    real_data = os.environ.get("FEEDLINE_REAL_DATA")
    parser.add_argument("--photos", type=Path, default=real_data and Path(real_data, "photos"))
    photos = parser.parse_args().photos
    if not torch.cuda.is_available():
        print("\nThe GPU benchmark was skipped: PyTorch finds no CUDA device.")
        return
    print(f"\n### {torch.cuda.get_device_name()}\n")
    report_copy()
    with tempfile.TemporaryDirectory() as folder:
        inputs.copy_photos(Path(folder), photos)
        report_training(Path(folder))


if __name__ == "__main__":
    main()
