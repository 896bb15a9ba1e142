"""TFRecord writers. They share no code with any reader, so that neither can hide a fault."""

import glob
import gzip
import json
import struct
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ..protocol.adapter import Row
from .sample import Sample, encode, pictures, write

Columns = dict[str, tuple[str, list[int]]]

#: The schema of `tfrecord_types`, whose records also hold a `col_sint8` that it leaves out.
TYPED_COLUMNS: Columns = {
    "col_1d": ("int64", [2]),
    "col_2d": ("int64", [2, 2]),
    "col_3d": ("int64", [2, 2, 2]),
    "col_binary": ("uint8", [1]),
    "col_float": ("float32", [1]),
    "col_sint16": ("int16", [1]),
    "col_sint32": ("int32", [1]),
    "col_sint64": ("int64", [1]),
}


def tfrecord_images(
    root: Path,
    rows: int = 6,
    files: int = 1,
    size: tuple[int, int] = (6, 8),
    image_format: str = "PNG",
) -> Sample:
    """Columns `image` and `label`, which is the row's number."""
    images = pictures(rows, size)
    written: list[Row] = [
        {"image": encode(image, image_format), "label": np.array([number], np.int64)}
        for number, image in enumerate(images)
    ]
    path = _write_files(root, written, files)
    return Sample(path, written, "TFRecord", (str(path),), pixels=list(images))


def tfrecord_numbers(
    root: Path, rows: int = 40, files: int = 1, first: int = 1, compressed: bool = False
) -> Sample:
    """One column, `scalars`, that counts up from `first`."""
    written: list[Row] = [{"scalars": np.array([first + n], np.int64)} for n in range(rows)]
    path = _write_files(root, written, files, compressed)
    options = {"compression_type": "GZIP"} if compressed else {}
    return Sample(path, written, "TFRecord", (str(path),), options)


def tfrecord_text(root: Path, rows: int = 6) -> Sample:
    """One string column, `words`, with its schema in `schema.json`."""
    written: list[Row] = [{"words": np.array([f"词{n}", "w" * (n + 1)])} for n in range(rows)]
    path = _write_files(root, written, 1)
    schema = write_schema(root / "schema.json", {"words": ("string", [2])})
    return Sample(path, written, "TFRecord", (str(path), schema))


def tfrecord_types(root: Path, rows: int = 12, files: int = 1) -> Sample:
    """Nine features of every kind. The integers include their types' extremes."""
    written = [_typed_record(number) for number in range(rows)]
    path = _write_files(root, written, files)
    return Sample(path, written, "TFRecord", (str(path),))


def _typed_record(number: int) -> Row:
    def extreme(bits: int) -> Any:
        value = -(2 ** (bits - 1)) + number if number % 2 == 0 else 2 ** (bits - 1) - number
        return np.array([value], np.int64)

    return {
        **{f"col_{rank}d": np.arange(2**rank, dtype=np.int64) + 10 * number for rank in (1, 2, 3)},
        "col_binary": np.array([ord("a") + number % 26], np.uint8),
        "col_float": np.array([number / 4 - 1], np.float32),
        **{f"col_sint{bits}": extreme(bits) for bits in (16, 32, 64, 8)},
    }


def write_schema(path: Path, columns: Columns, num_rows: int | None = None) -> str:
    """Write a schema file. A column whose shape is empty has rank 0."""
    entries = {
        name: {"type": dtype, "rank": len(shape), **({"shape": shape} if shape else {})}
        for name, (dtype, shape) in columns.items()
    }
    write(path, json.dumps({"columns": entries, **({"numRows": num_rows} if num_rows else {})}))
    return str(path)


def _write_files(root: Path, rows: Sequence[Row], files: int, compressed: bool = False) -> Path:
    for index in range(files):
        part = rows[index * len(rows) // files : (index + 1) * len(rows) // files]
        content = b"".join(_frame(_example(row)) for row in part)
        write(root / f"part-{index:03}.tfrecord", gzip.compress(content) if compressed else content)
    return (
        root / "part-000.tfrecord"
        if files == 1
        else Path(glob.escape(str(root)), "part-*.tfrecord")
    )


def _example(row: Mapping[str, Any]) -> bytes:
    entries = (_field(1, name.encode()) + _field(2, _feature(row[name])) for name in row)
    return _field(1, b"".join(_field(1, entry) for entry in entries))


def _feature(values: Any) -> bytes:
    if values.dtype == np.uint8:
        return _field(1, _field(1, values.tobytes()))
    if values.dtype.kind == "U":
        return _field(1, b"".join(_field(1, value.encode()) for value in values))
    if values.dtype == np.float32:
        return _field(2, _field(1, values.astype("<f4").tobytes()))
    return _field(3, _field(1, b"".join(_varint(value % 2**64) for value in values.tolist())))


def _field(number: int, body: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(body)) + body


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def _frame(payload: bytes) -> bytes:
    length = struct.pack("<Q", len(payload))
    return length + _masked_crc(length) + payload + _masked_crc(payload)


def _masked_crc(data: bytes) -> bytes:
    crc, table = 0xFFFFFFFF, _crc32c_table()
    for byte in data:
        crc = table[(crc ^ byte) & 255] ^ crc >> 8
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


@cache
def _crc32c_table() -> list[int]:
    table = list(range(256))
    for _ in range(8):
        table = [entry >> 1 ^ (0x82F63B78 if entry & 1 else 0) for entry in table]
    return table
