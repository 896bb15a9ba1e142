"""One MindRecord file: its header, and where its rows lie."""

import io
import json
import os
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from feedline import arguments, storage
from feedline.blocks.column import Index
from feedline.errors import DataError, summary
from feedline.sources.schema import Field

# The planes of a row index: where each row's scalars and its blob begin, and their sizes.
SCALARS, BLOBS = 0, 1
MOST_HEADER_BYTES = 1 << 27
_TYPES = ("int32", "int64", "float32", "float64", "string", "bytes")
_VERSIONS = ("2.0", "3.0")
_WINDOW_BYTES = 4096
_ROW_PLACES = (
    "SELECT PAGE_ID_RAW, PAGE_OFFSET_RAW, PAGE_OFFSET_RAW_END, "
    "PAGE_ID_BLOB, PAGE_OFFSET_BLOB, PAGE_OFFSET_BLOB_END FROM INDEXES ORDER BY ROW_ID"
)
_MALFORMED = (OSError, ValueError, TypeError, LookupError, RecursionError, struct.error)


@dataclass(frozen=True)
class Layout:
    """What the files of one dataset have in common."""

    fields: tuple[Field, ...]
    blob_names: tuple[str, ...]
    packs_integers: bool


@dataclass(frozen=True)
class _Group:
    """Consecutive rows, and the file offsets between which their scalars and their blobs lie."""

    count: int
    spans: tuple[tuple[int, int], tuple[int, int]]


def _field(name: str, entry: dict[str, Any]) -> Field:
    kind = arguments.choice(f"the type of {name!r}", entry["type"], _TYPES)
    if kind == "bytes":
        return Field.checked(name, np.uint8, 1, None)
    return Field.checked(name, kind, 0, entry.get("shape"))


def _groups(header: dict[str, Any], file_bytes: int) -> list[_Group]:
    def span(page: dict[str, Any], offset: int = 0) -> tuple[int, int]:
        number = arguments.integer("a page's id", page["page_id"], 0)
        start = header["header_size"] + number * header["page_size"]
        end = arguments.integer("a page's end", start + page["page_size"])
        if end > file_bytes:
            raise ValueError(f"it is cut short: page {page['page_id']} ends at offset {end}")
        return arguments.integer("a group's offset", start + offset, 0, end), end

    for key in ("header_size", "page_size"):
        arguments.integer(key, header[key], 0, 2**40)
    pages = header["page"] or []
    scalars = {
        group["id"]: span(page, group["offset"])
        for page in pages
        if page["page_type"] == "RAW_DATA"
        for group in page["row_group_ids"] or ()
    }
    blobs = (page for page in pages if page["page_type"] == "BLOB_DATA")
    groups = []
    for page in sorted(blobs, key=lambda page: page["start_row_id"]):
        start, end = span(page)
        count = page["end_row_id"] - page["start_row_id"]
        if arguments.integer("a page's row count", count, 0, (end - start) // 8):
            groups.append(_Group(count, (scalars[page["page_type_id"]], (start, end))))
    if sum(group.count for group in groups) > file_bytes // 8:
        raise ValueError("its pages list more rows than it has room for")
    return groups


class Shard:
    def __init__(self, path: str) -> None:
        self.path = path
        try:
            self._read_header()
        except _MALFORMED as error:
            raise DataError(f"cannot read {path} as MindRecord: {summary(error)}") from error
        # An object's index is fetched only when its rows are wanted.
        if not self.file.store:
            with self._index():
                pass

    def _read_header(self) -> None:
        self.file = storage.stat(self.path)
        with io.BufferedReader(storage.open_stream(self.file)) as file:
            (length,) = struct.unpack("<Q", file.read(8))
            if length > MOST_HEADER_BYTES:
                raise ValueError(
                    f"it has no header within the limit of {MOST_HEADER_BYTES >> 20} MiB; "
                    "it is another format, or encrypted"
                )
            header = json.loads(file.read(length))
        version = arguments.choice("its version", header["version"], _VERSIONS)
        entries, blob_names = (header["schema"][0][key] for key in ("schema", "blob_fields"))
        fields = tuple(_field(name, entries[name]) for name in sorted(entries))
        self.layout = Layout(fields, tuple(blob_names or ()), version == "3.0")
        folder = os.path.dirname(self.path)
        self.siblings = [
            os.path.join(folder, os.path.basename(name)) for name in header["shard_addresses"]
        ]
        if not self.siblings or "\0" in "".join(self.siblings):
            raise ValueError("its header does not name its files")
        self._groups = _groups(header, self.file.size)
        self._header_bytes, self._page_bytes = header["header_size"], header["page_size"]

    @contextmanager
    def _index(self) -> Iterator[sqlite3.Connection]:
        path = self.path + ".db"
        place = ":memory:" if self.file.store else f"{Path(path).as_uri()}?immutable=1&mode=ro"
        try:
            with closing(sqlite3.connect(place, uri=True)) as db:
                if self.file.store:
                    db.deserialize(storage.read(path) or b"empty")
                names = [name for (name,) in db.execute("SELECT NAME FROM SHARD_NAME")]
                if os.path.basename(self.path) not in names:
                    raise DataError(
                        f"the index {path} belongs to {names}; "
                        "MindRecord files must keep their names"
                    )
                yield db
        except (sqlite3.Error, OSError, TypeError, ValueError) as error:
            raise DataError(f"cannot read the index {path}: {error}") from error

    def _indexed_rows(self) -> Index:
        """From the index, since walking an object's rows would take a request for each."""
        with self._index() as db:
            found = np.fromiter(chain.from_iterable(db.execute(_ROW_PLACES)), np.int64)
        pages, starts, stops = found.reshape(-1, 2, 3).transpose(2, 1, 0)
        index = np.stack(
            [self._header_bytes + pages * self._page_bytes + starts, stops - starts], 1
        )
        spans = np.array([group.spans for group in self._groups], np.int64).reshape(-1, 2, 2)
        lows, highs = spans.repeat([group.count for group in self._groups], 0).transpose(2, 1, 0)
        starts, sizes = index[:, 0], index[:, 1]
        if (
            lows.shape != starts.shape
            or ((starts < lows) | (sizes < 8) | (sizes > highs - starts)).any()
        ):
            raise DataError(f"the index {self.path}.db does not fit the rows of {self.path}")
        return index

    def row_index(self) -> Index:
        """Shape (2, 2, rows): SCALARS or BLOBS, then start or size. Both cover a row's prefix."""
        from feedline.sources.mindrecord.kernels import find_rows

        if self.file.store:
            return self._indexed_rows()
        index = np.empty((2, 2, sum(group.count for group in self._groups)), np.int64)
        first, window = 0, np.empty(_WINDOW_BYTES, np.uint8)
        with storage.open_random(self.path) as file:
            for group in self._groups:
                rows = slice(first, first + group.count)
                for (starts, sizes), (start, end) in zip(index, group.spans, strict=True):
                    if not find_rows(file.fileno(), start, end, starts[rows], sizes[rows], window):
                        raise DataError(f"{self.path} is damaged in the page at offset {start}")
                first = rows.stop
        return index
