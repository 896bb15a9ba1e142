"""What a file's footer says: its columns, and the sections in which its rows are read."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from feedline import storage
from feedline.blocks.column import Index
from feedline.errors import DataError
from feedline.sources.parquet.leaves import Leaf, leaves_of

MOST_FOOTER_BYTES = 256 << 20
_TAIL_BYTES = 64 << 10
# Small row groups are read together, up to these sizes, since each read has a fixed cost.
_SECTION_BYTES, _SECTION_ROWS = 4 << 20, 1 << 14


@dataclass(frozen=True)
class Footer:
    metadata: Any
    leaves: list[Leaf]
    # Each row group's first row, and the number of rows.
    rows: Index
    # Each section's first row group, and the number of groups.
    sections: Index


def open_reader(source: Any, **options: Any) -> Any:
    # In nanoseconds, Spark's timestamps would wrap round outside the years 1677 to 2262.
    return pq.ParquetFile(
        source,
        coerce_int96_timestamp_unit="us",
        page_checksum_verification=True,
        pre_buffer=False,
        **options,
    )


@contextmanager
def reading(what: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, pa.ArrowException) as error:
        reason = getattr(error, "strerror", None) or str(error).strip()
        raise DataError(f"cannot read {what}: {reason}") from error


@lru_cache(maxsize=8)
def footer_of(file: storage.File) -> Footer:
    with reading(file.path):
        reader = open_reader(pa.BufferReader(_footer_bytes(file)))
        metadata, leaves = reader.metadata, leaves_of(reader.schema_arrow)
        groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
        counts = [group.num_rows for group in groups]
        if min(counts, default=0) < 0 or len(leaves) != metadata.num_columns:
            raise ValueError("its footer is damaged")
    return Footer(metadata, leaves, np.cumsum([0, *counts]), _sections(groups))


def _footer_bytes(file: storage.File) -> bytes:
    def last(count: int) -> bytes:
        return storage.read_ranges(file, [(max(file.size - count, 0), file.size)])[0]

    tail = last(_TAIL_BYTES)
    if tail.endswith(b"PARE"):
        raise ValueError("it is encrypted, which is not supported")
    size = int.from_bytes(tail[-8:-4], "little") + 8
    if not tail.endswith(b"PAR1") or size > file.size:
        raise ValueError("it is not a Parquet file, or is cut short")
    if size > MOST_FOOTER_BYTES:
        raise ValueError(f"its footer has {size} bytes, and the limit is {MOST_FOOTER_BYTES}")
    return tail if size <= len(tail) else last(size)


def _sections(groups: list[Any]) -> Index:
    firsts, nbytes, rows = [], _SECTION_BYTES, _SECTION_ROWS
    for number, group in enumerate(groups):
        nbytes, rows = nbytes + group.total_byte_size, rows + group.num_rows
        if nbytes > _SECTION_BYTES or rows > _SECTION_ROWS or not number:
            firsts.append(number)
            nbytes, rows = group.total_byte_size, group.num_rows
    return np.array([*firsts, len(groups)])
