"""The numbers and functions that every contender uses, so that all do the same work."""

import os
from pathlib import Path
from typing import Any

CPUS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
BATCH, LARGE_ROW_BATCH, RECORD_BATCH = 64, 8, 256
CIFAR_MEAN, CIFAR_STD = (0.4914, 0.4822, 0.4465), (0.2023, 0.1994, 0.2010)
PHOTO_MEAN, PHOTO_STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
STORED_SIDE, CROP_SIDE = 256, 224
CROP_AREA, CROP_RATIO = (0.08, 1.0), (3 / 4, 4 / 3)
LARGE_SIZE = (480, 640)
TOKENS, FLOATS = 128, 16
CSV_DEFAULTS = [0] * 4 + [0.0] * 4


def files(folder: Path, part: int = 1) -> list[str]:
    """The first `1 / part` of the folder's files."""
    found = sorted(map(str, folder.iterdir()))
    return found[: len(found) // part]


def trivial(value: Any) -> Any:
    return value + 1


def gil_bound(value: Any) -> int:
    """About 200 µs of pure Python."""
    state = int(value)
    for step in range(5000):
        state = (state * 31 + step) % 1009
    return state
