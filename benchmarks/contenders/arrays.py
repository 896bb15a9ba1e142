"""Inputs as plain arrays, for the contenders that have no reader of their own."""

from pathlib import Path

import numpy as np


def read_cifar(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """CHW images and their labels."""
    files = [np.fromfile(path, np.uint8) for path in sorted(folder.glob("*.bin"))]
    records = np.concatenate(files).reshape(-1, 3073)
    return records[:, 1:].reshape(-1, 3, 32, 32).copy(), records[:, 0].astype(np.int32)


def list_photos(folder: Path) -> tuple[list[str], np.ndarray]:
    """Paths and their labels."""
    paths = sorted(folder.glob("*/*"))
    labels = np.unique([path.parent.name for path in paths], return_inverse=True)[1]
    return list(map(str, paths)), labels.astype(np.int32)


def read_numbers(folder: Path, part: int = 1) -> np.ndarray:
    numbers = np.load(folder / "numbers.npy")
    return numbers[: len(numbers) // part]
