"""Writes the files that the workloads read."""

import argparse
import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import tfrecords
from recipe import FLOATS, TOKENS

# Given an empty folder, and the folder of real photos.
Writer = Callable[[Path, Path | None], None]

CIFAR_FILES, CIFAR_FILE_ROWS = 5, 10_000
PHOTO_ROWS = 2048
TEXT_ROWS = 200_000
RECORD_FILES, TFRECORD_FILE_ROWS, CSV_FILE_ROWS = 32, 6_400, 12_800
# Record files draw their rows from this many, since encoding each in Python would be slow.
DISTINCT_RECORDS = 2048


def add_photos_argument(parser: argparse.ArgumentParser) -> None:
    real_data = os.environ.get("FEEDLINE_REAL_DATA")
    default = real_data and Path(real_data, "photos")
    parser.add_argument("--photos", type=Path, default=default, help="holds <class>/<image>.jpg")


class Inputs:
    """Temporary folders, each written when it is first asked for."""

    def __init__(self, photos: Path | None) -> None:
        self._photos, self._root = photos, Path(tempfile.mkdtemp())

    def __enter__(self) -> "Inputs":
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self._root)

    def folder(self, write: Writer) -> Path:
        folder = self._root / write.__name__
        if not folder.exists():
            folder.mkdir()
            write(folder, self._photos)
        return folder


def write_cifar(folder: Path, photos: Path | None) -> None:
    numbers = np.random.default_rng(0)
    for file in range(1, CIFAR_FILES + 1):
        records = numbers.integers(0, 256, (CIFAR_FILE_ROWS, 3073), np.uint8)
        records[:, 0] %= 10
        records.tofile(folder / f"data_batch_{file}.bin")


def copy_photos(folder: Path, photos: Path | None, rows: int = PHOTO_ROWS) -> None:
    """Copies each photo several times, so that the decoded rows are far larger than a CPU cache."""
    found = sorted(photos.glob("*/*.[jJ][pP]*[gG]")) if photos else []
    if not found:
        raise SystemExit("pass --photos DIR, a folder of <class>/<image>.jpg")
    for row in range(rows):
        photo = found[row % len(found)]
        (folder / photo.parent.name).mkdir(exist_ok=True)
        shutil.copyfile(photo, folder / photo.parent.name / f"{row}.jpg")


def copy_fewer_photos(folder: Path, photos: Path | None) -> None:
    copy_photos(folder, photos, PHOTO_ROWS // 2)


def _write_records(folder: Path, suffix: str, records: Sequence[bytes], file_rows: int) -> None:
    picks = np.random.default_rng(1).integers(len(records), size=(RECORD_FILES, file_rows))
    for file, rows in enumerate(picks.tolist()):
        (folder / f"{file:02}.{suffix}").write_bytes(b"".join(records[row] for row in rows))


def write_tfrecords(folder: Path, photos: Path | None) -> None:
    numbers = np.random.default_rng(0)
    examples = [
        {
            "tokens": numbers.integers(30_000, size=TOKENS),
            "floats": numbers.random(FLOATS, np.float32),
            "label": numbers.integers(100, size=1),
        }
        for _ in range(DISTINCT_RECORDS)
    ]
    _write_records(folder, "tfrecord", list(map(tfrecords.record, examples)), TFRECORD_FILE_ROWS)


def write_csv(folder: Path, photos: Path | None) -> None:
    numbers = np.random.default_rng(0)
    cells = [
        [*map(str, numbers.integers(100_000, size=4)), *map("{:.6f}".format, numbers.random(4))]
        for _ in range(DISTINCT_RECORDS)
    ]
    _write_records(folder, "csv", [f"{','.join(row)}\n".encode() for row in cells], CSV_FILE_ROWS)


def _write_numbers(folder: Path, rows: int) -> None:
    np.save(folder / "numbers.npy", np.random.default_rng(0).permutation(rows) % 16 + 500)


def write_many_numbers(folder: Path, photos: Path | None) -> None:
    _write_numbers(folder, 2**18)


def write_few_numbers(folder: Path, photos: Path | None) -> None:
    _write_numbers(folder, 2**12)


def write_text(folder: Path, photos: Path | None) -> None:
    lines = (
        f"line {row} of a file of short {'text ' * (row % 5)}rows\n" for row in range(TEXT_ROWS)
    )
    (folder / "lines.txt").write_text("".join(lines))
