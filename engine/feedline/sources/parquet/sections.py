"""Decodes a section of a file: whole or, if it is huge, a slice after another."""

from __future__ import annotations

import io
import threading
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Any
from weakref import WeakValueDictionary

from feedline import storage
from feedline.blocks.block import Block, join, longest_prefix
from feedline.errors import DataError
from feedline.sources.parquet.columns import column_of
from feedline.sources.parquet.footer import footer_of, open_reader, reading
from feedline.sources.parquet.leaves import Leaf
from feedline.sources.pieces import Piece, revived

MOST_WHOLE_BYTES = 128 << 20
SLICE_BYTES = 16 << 20
_LEAST_BUFFER_BYTES = 64 << 10
# Writers first look at the size of a dictionary after this many values.
_WRITE_BATCH = 1024

# A column to read, and what stands in for its nulls.
Wanted = tuple[tuple[Leaf, object], ...]


class Section:
    """Some consecutive row groups. Making one reads nothing but the footer."""

    def __init__(self, file: storage.File, groups: range, wanted: Wanted) -> None:
        self.file, self._groups, self._wanted = file, groups, wanted
        self._footer = footer = footer_of(file)
        self.first_row = int(footer.rows[groups.start])
        self.rows = int(footer.rows[groups.stop]) - self.first_row
        self._numbers = [leaf.number for leaf, _ in wanted]
        self._chunks = [
            list(map(footer.metadata.row_group(group).column, self._numbers)) for group in groups
        ]
        # A run of one number takes next to no room until it is decoded.
        self.nbytes = sum(
            max(chunk.total_uncompressed_size, 8 * chunk.num_values)
            for chunks in self._chunks
            for chunk in chunks
        )
        self._whole = self.nbytes <= MOST_WHOLE_BYTES
        self.step = max(1, self.rows if self._whole else self.rows * SLICE_BYTES // self.nbytes)
        self._lock = threading.Lock()
        self._blocks: Iterator[Block] | None = None
        self._position = 0
        self.slices: WeakValueDictionary[int, Slice] = WeakValueDictionary()

    def __reduce__(self) -> tuple[Any, ...]:
        return revived, (Section, self.file, self._groups, self._wanted)

    def decode(self, wanted: Slice) -> Block:
        """One slice's rows, which can be reached only by decoding those before them."""
        start = wanted.start
        with self._lock:
            if wanted.early is not None:
                return wanted.early
            blocks, self._blocks = self._blocks, None
            if blocks is None or start < self._position:
                blocks, self._position = self._read(), 0
            for block in blocks:
                if self._position == start or block.failure:
                    break
                if (passed := self.slices.get(self._position)) is not None:
                    passed.early = block
                self._position += self.step
            found = block if self._position == start else Block(failure=block.failure)
            self._position += self.step
            if self._position < self.rows and not block.failure:
                self._blocks = blocks
            return found

    def _read(self) -> Iterator[Block]:
        """A block for each slice, up to the first that fails."""
        path, taken = self.file.path, 0
        pending: list[Block] = []
        try:
            with reading(f"row group {self._groups.start} of {path}"):
                for batch in self._batches():
                    pending.append(self._converted(batch, taken))
                    if pending[-1].failure:
                        yield from _cut(join(pending), self.step)
                        return
                    taken += len(batch)
                    # PyArrow ends a batch early where a dictionary changes.
                    if taken == self.rows or sum(map(len, pending)) >= self.step:
                        *full, rest = _cut(join(pending), self.step)
                        pending = [rest]
                        yield from full
                    if taken == self.rows:
                        yield from pending
                        return
                raise ValueError(f"it holds {taken} rows, where the footer says {self.rows}")
        except DataError as error:
            # Only a failure to reach the file names it, and that one may pass.
            if getattr(error.__cause__, "filename", None):
                raise
            if len(self._groups) == 1:
                yield Block(failure=error)
                return
            rows, given = self._group_by_group(), taken - sum(map(len, pending))
            yield from _cut(rows.take(slice(given, None)).or_failure(rows.failure), self.step)

    def _group_by_group(self) -> Block:
        """Saves the rows before a damaged group, and reads dictionaries that lie within lists."""
        singles = (Section(self.file, range(at, at + 1), self._wanted) for at in self._groups)
        return join([block for single in singles if single.rows for block in single._read()])

    def _batches(self) -> Any:
        chunks = [chunk for group in self._chunks for chunk in group]
        source = _Ranges(self.file, list(map(_extent, chunks)) if self._whole else [])
        repetitive = [
            leaf.number
            for (leaf, _), chunk in zip(self._wanted, self._chunks[0], strict=True)
            if len(self._groups) == 1 and _is_repetitive(chunk)
        ]
        buffer_size = 0 if self._whole else max(SLICE_BYTES // len(chunks), _LEAST_BUFFER_BYTES)
        reader = open_reader(
            source,
            metadata=self._footer.metadata,
            buffer_size=buffer_size,
            read_dictionary=repetitive,
        ).reader
        return reader.iter_batches(self.step, list(self._groups), self._numbers, use_threads=False)

    def _converted(self, batch: Any, first: int) -> Block:
        def convert(count: int) -> Block:
            rows, columns = batch.slice(0, count), []
            for leaf, default in self._wanted:
                try:
                    columns.append(column_of(rows, leaf, default))
                except ValueError as error:
                    place = self.describe(first + count - 1)
                    raise DataError(f"{place}: column {leaf.name!r} {error}") from None
            return Block(columns)

        block, failure = longest_prefix(convert, len(batch))
        return (block or Block()).or_failure(failure)

    def describe(self, row: int) -> str:
        return f"row {self.first_row + row} of {self.file.path}"


def _cut(block: Block, step: int) -> list[Block]:
    """Full slices, then the rest, which may be empty, with the failure."""
    end = len(block) - len(block) % step
    full = [block.take(slice(start, start + step)) for start in range(0, end, step)]
    return [*full, block.take(slice(end, None)).or_failure(block.failure)]


def _extent(chunk: Any) -> tuple[int, int]:
    start = min(chunk.data_page_offset, chunk.dictionary_page_offset or chunk.data_page_offset)
    return start, start + chunk.total_compressed_size


def _is_repetitive(chunk: Any) -> bool:
    """Whether many strings are all numbers in a dictionary. Spelt out, they may have any size."""
    start, stop = _extent(chunk)
    has_dictionary = chunk.physical_type == "BYTE_ARRAY" and start < chunk.data_page_offset
    count = chunk.num_values
    return bool(
        has_dictionary and count > _WRITE_BATCH and stop - chunk.data_page_offset < 2 * count
    )


class Slice(Piece):
    def __init__(self, section: Section, start: int) -> None:
        count = min(section.step, section.rows - start)
        super().__init__(count, section.nbytes * count // section.rows, section, start)
        self._section, self.start = section, start
        # Its rows, if they were decoded on the way to a later slice.
        self.early: Block | None = None
        section.slices[start] = self

    def decode(self) -> Block:
        block = self._section.decode(self)
        return Block([column.frozen() for column in block.columns], block.failure)

    def describe(self, row: int) -> str:
        return self._section.describe(self.start + row)


class _Ranges(io.RawIOBase):
    """A file for PyArrow, of which some ranges are fetched at once and concurrently."""

    def __init__(self, file: storage.File, ranges: Sequence[tuple[int, int]]) -> None:
        merged: list[tuple[int, int]] = []
        for start, stop in sorted(ranges):
            if merged and start <= merged[-1][1] + _LEAST_BUFFER_BYTES:
                start, stop = merged[-1][0], max(merged.pop()[1], stop)
            merged.append((start, stop))
        self._file, self._position = file, 0
        self._starts = [start for start, _ in merged]
        self._fetched = storage.read_ranges(file, merged)

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def read(self, size: int = -1) -> Any:
        start, data = self._position, memoryview(b"")
        if (nearest := bisect_right(self._starts, start) - 1) >= 0:
            data = memoryview(self._fetched[nearest])[start - self._starts[nearest] :][:size]
        if len(data) < size:
            data = memoryview(storage.read_ranges(self._file, [(start, start + size)])[0])
        self._position += len(data)
        return data
