"""A MindRecord writer: version 3.0, one shard and one row group."""

import json
import sqlite3
import struct
from contextlib import closing
from itertools import accumulate, pairwise
from pathlib import Path

import msgpack
import numpy as np

from ..protocol.adapter import Row
from .sample import Sample, encode, pictures, write

_HEADER_SIZE = 1 << 14
_MIN_PAGE_SIZE = 1 << 15
_INDEX_COLUMNS = (
    "ROW_ID, PAGE_ID_RAW, PAGE_OFFSET_RAW, PAGE_OFFSET_RAW_END, ROW_GROUP_ID, "
    "PAGE_ID_BLOB, PAGE_OFFSET_BLOB, PAGE_OFFSET_BLOB_END, INC_0, label_0"
)


def mindrecord(root: Path, rows: int = 5) -> Sample:
    """Columns `image` and `label`, which is the row's number."""
    path, images = root / "images.mindrecord", pictures(rows, (6, 8))
    written: list[Row] = [{"image": encode(i), "label": np.int32(n)} for n, i in enumerate(images)]
    blobs = [_sized(bytes(row["image"])) for row in written]
    fields = [_sized(msgpack.packb({"label": number})) for number in range(rows)]
    blob_page, raw_page = b"".join(blobs), b"".join(fields)
    page_size = max(_MIN_PAGE_SIZE, len(blob_page))
    group = {"page_type_id": 0, "shard_id": 0, "start_row_id": 0}
    pages = [
        {"page_id": 0, "page_type": "BLOB_DATA", "page_size": len(blob_page), "end_row_id": rows},
        {"page_id": 1, "page_type": "RAW_DATA", "page_size": len(raw_page), "end_row_id": 0},
    ]
    schema = {"image": {"type": "bytes"}, "label": {"type": "int32"}}
    header = {
        "version": "3.0",
        "header_size": _HEADER_SIZE,
        "page_size": page_size,
        "compression_size": 0,
        "index_fields": [{"index_field": "label", "schema_id": 0}],
        "page": [{**page, **group, "row_group_ids": [{"id": 0, "offset": 0}]} for page in pages],
        "schema": [{"blob_fields": ["image"], "desc": "images", "schema": schema}],
        "shard_addresses": [path.name],
        "shard_id": 0,
        "statistics": None,
    }
    start = _sized(json.dumps(header).encode()).ljust(_HEADER_SIZE, b"\0")
    write(path, start + blob_page.ljust(page_size, b"\0") + raw_page)
    _write_index(path, _spans(fields), _spans(blobs))
    return Sample(path, written, "Mind", (str(path),), pixels=list(images))


def _sized(body: bytes) -> bytes:
    return struct.pack("<Q", len(body)) + body


def _spans(bodies: list[bytes]) -> list[tuple[int, int]]:
    return list(pairwise(accumulate(map(len, bodies), initial=0)))


def _write_index(path: Path, raw: list[tuple[int, int]], blobs: list[tuple[int, int]]) -> None:
    entries = [(row, 1, *raw[row], 0, 0, *blobs[row], 0, row) for row in range(len(raw))]
    with closing(sqlite3.connect(f"{path}.db")) as index, index:
        index.execute("CREATE TABLE SHARD_NAME(NAME TEXT NOT NULL)")
        index.execute("INSERT INTO SHARD_NAME VALUES (?)", [path.name])
        index.execute(f"CREATE TABLE INDEXES({_INDEX_COLUMNS.replace(',', ' INT,')} INT)")
        index.executemany(f"INSERT INTO INDEXES VALUES ({', '.join('?' * 10)})", entries)
