"""Cuts a plain or compressed file into runs of whole records."""

from __future__ import annotations

import io
import os
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from feedline import storage
from feedline.blocks import pool
from feedline.blocks.column import Array, Index, read_only
from feedline.errors import DataError
from feedline.sources.streams import WINDOW_BITS, Inflating, fill, raise_if_remote
from feedline.sources.tfrecord import example_kernels
from feedline.sources.tfrecord import frame_kernels as kernels
from feedline.sources.tfrecord.frame_kernels import FOOTER_BYTES, HEADER_BYTES

MOST_RECORD_BYTES = 1 << 30
_FIRST_READ_BYTES, _USUAL_READ_BYTES = 64 << 10, 4 << 20
_SKIM_BYTES = 16 << 10


class Damage(ValueError):
    """Why some bytes are no record, as opposed to a record that does not fit the schema."""


class DamagedFileError(DataError):
    """What `on_error="skip"` passes over."""


@dataclass(frozen=True)
class RecordFile:
    path: str
    compression: str

    @contextmanager
    def open(self) -> Iterator[io.RawIOBase]:
        try:
            opened = storage.open_stream(self.path)
        except OSError as error:
            raise_if_remote(error)
            raise
        with opened as file:
            yield Inflating(file, WINDOW_BITS[self.compression]) if self.compression else file

    def place(self, record: int, offset: int) -> str:
        unit = " of the decompressed data" if self.compression else ""
        return f"record {record} of {self.path} (offset {offset}{unit})"

    def begins_with_record(self) -> bool:
        header = np.empty(HEADER_BYTES, np.uint8)
        try:
            with self.open() as file:
                filled, _ = fill(file, header)
        except OSError:
            return False
        return filled == HEADER_BYTES and _find_records(header)[1] != kernels.BAD_LENGTH


@dataclass(frozen=True)
class Chunk:
    """Whole records in memory. Record i lies between `bounds[i]` and `bounds[i + 1]`."""

    file: RecordFile
    first_record: int
    offset: int
    data: Array
    bounds: Index

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def place(self, row: int) -> str:
        return self.file.place(self.first_record + row, self.offset + int(self.bounds[row]))

    def payloads(self, picks: Index) -> tuple[Index, Index]:
        """Where some records' payloads begin and end, once their CRCs have been checked."""
        starts, ends = self.bounds[picks] + HEADER_BYTES, self.bounds[picks + 1] - FOOTER_BYTES
        if not kernels.are_intact(self.data, starts, ends):
            raise Damage("its content does not match its CRC")
        return starts, ends


def _find_records(data: Array) -> tuple[Index, int]:
    bounds = pool.empty((len(data) // (HEADER_BYTES + FOOTER_BYTES) + 1,), np.int64)
    count, next_length = kernels.find_records(read_only(data), bounds)
    return bounds[: count + 1].copy(), next_length


def chunks(source: RecordFile) -> Generator[Chunk, None, None]:
    """A file's records, up to the first whose frame is damaged."""
    record = offset = 0
    size, rest = _FIRST_READ_BYTES, np.empty(0, np.uint8)
    with source.open() as file:
        if isinstance(file, io.FileIO):
            # A full read of a local file is quick, and each run of records costs a task.
            size = min(max(size, os.fstat(file.fileno()).st_size + 1), _USUAL_READ_BYTES)
        while True:
            data = pool.empty((size + example_kernels.SLACK_BYTES,), np.uint8)
            data[: len(rest)] = rest
            count, cause = fill(file, data[len(rest) : size])
            filled = len(rest) + count
            bounds, next_length = _find_records(data[:filled])
            if len(bounds) > 1:
                yield Chunk(source, record, offset, read_only(data), bounds)
            record, offset = record + len(bounds) - 1, offset + int(bounds[-1])
            rest = data[bounds[-1] : filled]
            if next_length == kernels.BAD_LENGTH:
                cause = "its length does not match its CRC"
            elif next_length > MOST_RECORD_BYTES:
                cause = f"it has {next_length} bytes, and the limit is {MOST_RECORD_BYTES}"
            elif filled < size and len(rest):
                cause = cause or "the file is cut short"
            if cause:
                raise DamagedFileError(f"cannot read {source.place(record, offset)}: {cause}")
            if filled < size:
                return
            # Room for the next record and for the length of the one after it.
            needed = next_length + 2 * HEADER_BYTES + FOOTER_BYTES
            # A stated length is believed only as far as the data so far bears it out.
            size = max(min(4 * size, _USUAL_READ_BYTES), min(needed, 16 * size))


def _skim(path: str) -> int | None:
    """Count a plain file's records, hopping over large payloads. None if a frame is damaged."""
    count = offset = 0
    with storage.open_random(path) as file:
        while window := os.pread(file.fileno(), _SKIM_BYTES, offset):
            bounds, next_length = _find_records(np.frombuffer(window, np.uint8))
            if not 0 <= next_length <= MOST_RECORD_BYTES or not (bounds[-1] or next_length):
                return None
            count, offset = count + len(bounds) - 1, offset + int(bounds[-1])
            if next_length:
                count, offset = count + 1, offset + HEADER_BYTES + next_length + FOOTER_BYTES
        return count if offset == os.fstat(file.fileno()).st_size else None


def count_records(source: RecordFile) -> int:
    skimmed = None if source.compression or storage.is_url(source.path) else _skim(source.path)
    return skimmed or sum(map(len, chunks(source)))
