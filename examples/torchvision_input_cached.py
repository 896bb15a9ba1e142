"""A usual torchvision training input, timed.

Usage: python THIS_SCRIPT FOLDER, where FOLDER holds <class>/<image> files.
"""

import sys
import time

import torch
from torchvision import datasets, transforms

import feedline as ds

EPOCHS = 4


def training_data(folder: str) -> torch.utils.data.Dataset:
    resize = transforms.Resize(256)
    augment = transforms.Compose(
        [transforms.RandomCrop(224), transforms.RandomHorizontalFlip(), transforms.PILToTensor()]
    )
    photos = datasets.ImageFolder(folder, resize)
    return ds.cached(photos, "train", transform=augment)


def main(folder: str) -> None:
    loader = torch.utils.data.DataLoader(
        training_data(folder), batch_size=64, shuffle=True, num_workers=2
    )
    for epoch in range(1, EPOCHS + 1):
        began = time.perf_counter()
        rows = sum(len(labels) for _, labels in loader)
        print(f"epoch {epoch}: {rows} rows, {rows / (time.perf_counter() - began):.1f} rows/s")


if __name__ == "__main__":
    main(sys.argv[1])
