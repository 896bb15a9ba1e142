"""A client's read-only view of a table's files, and its writes into leased ranges."""

import mmap
import os
import time
import weakref
from io import FileIO
from typing import Any

import msgpack
import numpy as np

from feedline_cache.client.arrays import Bytes, GroupView
from feedline_cache.client.links import Link
from feedline_cache.errors import CacheError, CacheGoneError
from feedline_cache.store import index
from feedline_cache.store.index import Index, Integers

_CHECK_EVERY_SECONDS = 0.05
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

    def write(self, position: int, data: Bytes) -> None:
        # Not through a mapping: there, a full disk is SIGBUS and not an error.
        done = 0
        while done < len(data):
            piece = data[done : done + _MAX_WRITE_BYTES].data
            done += os.pwrite(self._file.fileno(), piece, position + done)

    def read_ahead(self, start: int, size: int) -> None:
        mapping, _ = self._mapped
        if mapping is not None and size:
            slack = start % mmap.PAGESIZE
            mapping.madvise(mmap.MADV_WILLNEED, start - slack, size + slack)


class Attachment:
    """One process's link to a table, with the files that came over it."""

    def __init__(self, link: Link, files: int, session: str) -> None:
        self.link = link
        opened = [FileIO(descriptor, "r+") for descriptor in link.descriptors]
        self.close = weakref.finalize(self, _close, link, opened)
        counts, self._index_file, self._layouts_file, *data = opened
        self._files = files
        self._session = session
        self._layouts: list[bytes] = []
        self._next_check = 0.0
        self.counts = memoryview(mmap.mmap(counts.fileno(), 0)).cast("q")
        self.index = Index(self._index_file, files)
        self.header = self.index.header
        self.data = list(map(DataFile, data, (index.MEMORY_CAPACITY, index.SPILL_CAPACITY)))

    def call(self, name: str, **arguments: object) -> Any:
        try:
            return self.link.call(name, **arguments)
        except CacheError:
            self._require_session()
            raise

    def check(self) -> None:
        """Raise if the session or the server is gone. Nearly always, this only reads memory."""
        self._require_session()
        if (now := time.monotonic()) > self._next_check:
            try:
                self.link.check()
            except CacheError:
                self._require_session()
                raise
            self._next_check = now + _CHECK_EVERY_SECONDS

    def _require_session(self) -> None:
        if self.header[index.DESTROYED]:
            raise CacheGoneError(f"Cache session {self._session} is gone: it was destroyed.")

    def spoil(self) -> None:
        # Not a request: the garbage collector may get here in the middle of one.
        os.pwrite(self._index_file.fileno(), np.int64(1).tobytes(), index.SPOILED * index.WORD)

    def entries(self, rows: Integers) -> Integers:
        if self.header[index.STORED_ROWS] > len(self.index.entries):
            self.index = Index(self._index_file, self._files)
        return self.index.entries.take(rows)

    def view(self, group: int) -> GroupView:
        number, spilled = index.split_group(group)
        known = self._layouts
        if number >= len(known):
            with mmap.mmap(self._layouts_file.fileno(), 0, access=mmap.ACCESS_READ) as listing:
                known = self._layouts = list(msgpack.Unpacker(listing))
        return self.data[spilled].view(known[number], self.header)


def _close(link: Link, files: list[FileIO]) -> None:
    link.close()
    for file in files:
        file.close()
