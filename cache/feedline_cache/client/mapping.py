"""A client's read-only view of a table's files, and its writes into leased ranges."""

import mmap
import os
import weakref
from io import FileIO

import msgpack
import numpy as np

from feedline_cache.client.arrays import GroupView, Part, RowArray
from feedline_cache.errors import CacheError
from feedline_cache.store import index
from feedline_cache.store.index import Index, Integers

_MAX_WRITE_BYTES = 1 << 30  # macOS refuses more than 2 GiB


class DataFile:
    """The memory or the spill file. A mapping lasts as long as any view of it."""

    def __init__(self, file: FileIO, capacity_word: int) -> None:
        self._file = file
        self._capacity_word = capacity_word
        self._mapped: tuple[mmap.mmap | None, dict[bytes, GroupView]] = None, {}

    def view(self, layout: bytes, header: Integers) -> GroupView:
        mapping, views = self._mapped
        if mapping is None or len(mapping) < header[self._capacity_word]:
            mapping, views = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ), {}
            self._mapped = mapping, views
        if layout not in views:
            views[layout] = GroupView(layout, np.frombuffer(mapping, np.uint8))
        return views[layout]

    def write(self, position: int, data: memoryview) -> None:
        # Not through a mapping: there, a full disk is SIGBUS and not an error.
        done = 0
        while done < len(data):
            piece = data[done : done + _MAX_WRITE_BYTES]
            done += os.pwrite(self._file.fileno(), piece, position + done)

    def read_ahead(self, start: int, size: int) -> None:
        mapping, _ = self._mapped
        if mapping is not None and size:
            slack = start % mmap.PAGESIZE
            mapping.madvise(mmap.MADV_WILLNEED, start - slack, size + slack)


class MappedTable:
    """The files that came over a link. They are closed when this is collected."""

    def __init__(self, descriptors: list[int], files: int) -> None:
        opened = [FileIO(descriptor, "r+") for descriptor in descriptors]
        weakref.finalize(self, _close, opened)
        self._index_file, self._layouts_file, *data = opened
        self._files = files
        self._layouts: list[bytes] = []
        self.index = Index(self._index_file, files)
        self.header = self.index.header
        self.data = list(map(DataFile, data, (index.MEMORY_CAPACITY, index.SPILL_CAPACITY)))

    def spoil(self) -> None:
        # Not a request: the garbage collector may get here in the middle of one.
        os.pwrite(self._index_file.fileno(), np.int64(1).tobytes(), index.SPOILED * index.WORD)

    def entries(self, rows: Integers) -> Integers:
        if self.header[index.STORED_ROWS] > len(self.index.entries):
            self.index = Index(self._index_file, self._files)
        return self.index.entries.take(rows)

    def read(self, rows: Integers, read_ahead: int) -> list[Part]:
        entries = self.entries(rows)
        lowest = int(entries.min()) >> index.GROUP_SHIFT
        if not lowest:
            raise CacheError(f"Row {rows[entries.argmin()]} is not in the cache.")
        if lowest == int(entries.max()) >> index.GROUP_SHIFT:
            return [Part(slice(None), self._read_group(lowest, entries, read_ahead))]
        groups = entries >> index.GROUP_SHIFT
        members = {int(group): np.flatnonzero(groups == group) for group in np.unique(groups)}
        return [
            Part(at, self._read_group(group, entries[at], read_ahead))
            for group, at in members.items()
        ]

    def _read_group(self, group: int, entries: Integers, read_ahead: int) -> dict[str, RowArray]:
        arrays = self._view(group).read(entries & index.POSITION_MASK)
        if index.split_group(group)[1]:
            for array in arrays.values():
                first, width = array.select(slice(read_ahead)), array.buffer.itemsize
                for start, size in zip(first.starts.tolist(), first.sizes().tolist(), strict=True):
                    self.data[True].read_ahead(start * width, size * width)
        return arrays

    def read_bytes(self, rows: list[int], read_ahead: int) -> list[memoryview] | None:
        """For the few rows that a DataLoader asks for, NumPy's calls cost more than this loop."""
        entries, found, group = self.index.entries.data, list[memoryview](), 0
        for row in rows:
            if not (entry := entries[row]):
                return None
            if entry >> index.GROUP_SHIFT != group:
                group = entry >> index.GROUP_SHIFT
                view, spilled = self._view(group), index.split_group(group)[1]
            position = entry & index.POSITION_MASK
            start, size = view.words[position], view.words[position + 1]
            if spilled and len(found) < read_ahead:
                self.data[True].read_ahead(start, size)
            found.append(view.bytes[start : start + size])
        return found

    def _view(self, group: int) -> GroupView:
        number, spilled = index.split_group(group)
        known = self._layouts
        if number >= len(known):
            with mmap.mmap(self._layouts_file.fileno(), 0, access=mmap.ACCESS_READ) as listing:
                known = self._layouts = list(msgpack.Unpacker(listing))
        return self.data[spilled].view(known[number], self.header)


def _close(files: list[FileIO]) -> None:
    for file in files:
        file.close()
