"""What pipelines must yield, in plain NumPy and Pillow. Run this module to rewrite the goldens."""

import io
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from feedline_golden import golden_path

from ..protocol.adapter import Row
from ..samples import SampleData
from ..samples.tfrecord import TYPED_COLUMNS, Columns
from .check import update_golden
from .digest import digest
from .recording import Recording

CIFAR_MEAN = (0.4914, 0.4822, 0.4465)
CIFAR_STD = (0.2023, 0.1994, 0.2010)


def batches(rows: Sequence[Row], size: int, drop_remainder: bool = False) -> list[Row]:
    end = len(rows) - size + 1 if drop_remainder else len(rows)
    return [
        {name: np.stack([row[name] for row in rows[start : start + size]]) for name in rows[0]}
        for start in range(0, end, size)
    ]


def with_schema(records: Sequence[Row], columns: Columns) -> list[Row]:
    return [
        {name: row[name].astype(dtype).reshape(shape) for name, (dtype, shape) in columns.items()}
        for row in records
    ]


def normalized_cifar(rows: Sequence[Row], batch_size: int) -> list[Row]:
    """Whole batches of CHW float images and int32 labels, with columns named by position."""
    return [
        {
            "0": ((batch["image"] / 255 - CIFAR_MEAN) / CIFAR_STD)
            .transpose(0, 3, 1, 2)
            .astype(np.float32),
            "1": batch["label"].astype(np.int32),
        }
        for batch in batches(rows, batch_size, drop_remainder=True)
    ]


def _decoded_images(data: SampleData) -> list[Row]:
    once: list[Row] = [
        {**row, "image": np.asarray(Image.open(io.BytesIO(row["image"])).convert("RGB"))}
        for row in data.image_folder().rows
    ]
    return once * 4


def _cifar_batches(data: SampleData) -> list[Row]:
    rows = [
        {"image": row["image"].transpose(2, 0, 1), "label": np.int32(row["label"])}
        for row in data.cifar10().rows
    ]
    return batches(rows, 5)


def _padded_bytes(data: SampleData) -> list[Row]:
    return [
        {**row, "col_binary": np.array([list(bytes(row["col_binary"]).ljust(10))], np.uint8)}
        for row in with_schema(data.tfrecord_types().rows, TYPED_COLUMNS)
    ]


REFERENCES: dict[str, Callable[[SampleData], list[Row]]] = {
    "decoded_images": _decoded_images,
    "cifar_batches": _cifar_batches,
    "tfrecord_with_schema": lambda data: with_schema(data.tfrecord_types().rows, TYPED_COLUMNS),
    "tfrecord_without_schema": lambda data: data.tfrecord_types().rows,
    "tfrecord_padded_bytes": _padded_bytes,
}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, reference in REFERENCES.items():
            rows = digest(reference(SampleData(Path(folder))))
            written = update_golden(golden_path(name), Recording(rows))
            print(f"{name}: {'written' if written else 'unchanged'}")


if __name__ == "__main__":
    main()
