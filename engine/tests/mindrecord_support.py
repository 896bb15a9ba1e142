"""A small MindRecord writer. Its index holds the file's name and the places of its rows."""

import json
import sqlite3
import struct
from contextlib import closing

import msgpack
import numpy as np

HEADER_BYTES, PAGE_BYTES, GROUP_ROWS = 16384, 32768, 4


def packed_integers(values):
    codes = [next(c for c in range(4) if -(2 ** (8 << c)) <= 2 * v < 2 ** (8 << c)) for v in values]
    bits = "".join(f"{code:02b}" for code in codes)
    code_bytes = bytes(int(bits[at : at + 8].ljust(8, "0"), 2) for at in range(0, len(bits), 8))
    pairs = zip(values, codes, strict=True)
    body = b"".join(value.to_bytes(1 << code, "little", signed=True) for value, code in pairs)
    return struct.pack(">I", len(values)) + code_bytes + body


def _blob(row, names, version):
    def stored(value):
        if isinstance(value, bytes):
            return value
        packs = version == "3.0" and value.dtype.kind == "i"
        return packed_integers(value.ravel().tolist()) if packs else value.tobytes()

    pieces = [stored(row[name]) for name in names]
    if len(pieces) == 1:
        return pieces[0]
    return b"".join(struct.pack(">Q", len(piece)) + piece for piece in pieces) or bytes(4)


def _prefixed(bodies):
    return b"".join(struct.pack("<Q", len(body)) + body for body in bodies)


def _append(page, body):
    """Adds a row to the end of a page, and gives its offsets there."""
    start = len(page)
    page += _prefixed([body])
    return start, len(page)


def write_mindrecord(path, schema, rows, version="3.0", siblings=None):
    """Page 0 holds all scalars, and each later page the blobs of four rows."""
    blobs = [name for name, entry in schema.items() if "shape" in entry or entry["type"] == "bytes"]
    contents, places = [bytearray()], []
    pages = [{"page_type": "RAW_DATA", "page_type_id": 0, "row_group_ids": []}]
    for number, first in enumerate(range(0, len(rows), GROUP_ROWS)):
        group = rows[first : first + GROUP_ROWS]
        pages[0]["row_group_ids"].append({"id": number, "offset": len(contents[0])})
        contents.append(bytearray())
        for row in group:
            scalars = {name: row[name] for name in row if name not in blobs}
            raw = _append(contents[0], msgpack.packb(scalars or {"id": 0}))
            blob = _append(contents[-1], _blob(row, blobs, version))
            places.append((len(places), 0, *raw, number + 1, *blob))
        span = {"start_row_id": first, "end_row_id": first + len(group)}
        pages.append({"page_type": "BLOB_DATA", "page_type_id": number, **span})
    header = {
        "version": version,
        "header_size": HEADER_BYTES,
        "page_size": PAGE_BYTES,
        "schema": [{"schema": schema, "blob_fields": blobs}],
        "shard_addresses": siblings or [path.name],
        "page": [{**p, "page_id": n, "page_size": len(contents[n])} for n, p in enumerate(pages)],
    }
    full_pages = b"".join(content.ljust(PAGE_BYTES, b"\0") for content in contents[:-1])
    opening = _prefixed([json.dumps(header).encode()]).ljust(HEADER_BYTES, b"\0")
    path.write_bytes(opening + full_pages + contents[-1])
    with closing(sqlite3.connect(f"{path}.db")) as index, index:
        index.execute("CREATE TABLE IF NOT EXISTS SHARD_NAME(NAME TEXT)")
        index.execute("INSERT INTO SHARD_NAME VALUES (?)", [path.name])
        index.execute("DROP TABLE IF EXISTS INDEXES")
        index.execute(
            "CREATE TABLE INDEXES(ROW_ID, PAGE_ID_RAW, PAGE_OFFSET_RAW, PAGE_OFFSET_RAW_END, "
            "PAGE_ID_BLOB, PAGE_OFFSET_BLOB, PAGE_OFFSET_BLOB_END)"
        )
        index.executemany("INSERT INTO INDEXES VALUES (?, ?, ?, ?, ?, ?, ?)", places)
    return path


ALL_TYPES = {
    "tokens": {"type": "int64", "shape": [-1]},
    "id": {"type": "int32"},
    "big": {"type": "int64"},
    "name": {"type": "string"},
    "data": {"type": "bytes"},
    "score": {"type": "float32"},
    "exact": {"type": "float64"},
    "grid": {"type": "int32", "shape": [2, -1]},
    "box": {"type": "float32", "shape": [2, 2]},
    "Wide": {"type": "float64", "shape": [1]},
}


def row_of_all_types(number):
    tokens = [number, -2, 300, -70000, 2**40, 127, 128, -(2**63)]
    return {
        "tokens": np.array(tokens[: 1 + number % 8]),
        "id": number,
        "big": -(2**40) * number,
        "name": f"né {number % 3}",
        "data": bytes(range(number % 200)) + b"\0",
        "score": number / 4,
        "exact": number / 3,
        "grid": np.arange(2 + 2 * (number % 3), dtype=np.int32).reshape(2, -1) * -40000,
        "box": np.float32([[0.5, 1], [2, number]]),
        "Wide": np.array([number / 7]),
    }


def as_read(row, names=None):
    """A written row of ALL_TYPES as it should come back."""

    def value(name):
        if name == "data":
            return np.frombuffer(row[name], np.uint8)
        return np.array(row[name], ALL_TYPES[name]["type"].replace("string", "str"))

    return {name: value(name) for name in names or sorted(row)}
