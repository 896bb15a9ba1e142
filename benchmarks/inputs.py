"""Writes the files that the workloads read."""

import shutil
from pathlib import Path

import numpy as np

CIFAR_FILES, CIFAR_FILE_ROWS = 5, 10_000
PHOTO_ROWS = 2048
TEXT_ROWS = 200_000


def write_cifar(folder: Path, photos: Path | None) -> None:
    numbers = np.random.default_rng(0)
    for file in range(1, CIFAR_FILES + 1):
        records = numbers.integers(0, 256, (CIFAR_FILE_ROWS, 3073), np.uint8)
        records[:, 0] %= 10
        records.tofile(folder / f"data_batch_{file}.bin")


def copy_photos(folder: Path, photos: Path | None) -> None:
    """Copies each photo several times, so that the decoded rows are far larger than a CPU cache."""
    found = sorted(photos.glob("*/*.[jJ][pP]*[gG]")) if photos else []
    if not found:
        raise SystemExit("pass --photos DIR, a folder of <class>/<image>.jpg")
    for row in range(PHOTO_ROWS):
        photo = found[row % len(found)]
        (folder / photo.parent.name).mkdir(exist_ok=True)
        shutil.copyfile(photo, folder / photo.parent.name / f"{row}.jpg")


def write_text(folder: Path, photos: Path | None) -> None:
    lines = (
        f"line {row} of a file of short {'text ' * (row % 5)}rows\n" for row in range(TEXT_ROWS)
    )
    (folder / "lines.txt").write_text("".join(lines))
