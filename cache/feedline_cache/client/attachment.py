"""Access to a table on this host: requests go over a link, and rows through mapped files."""

import mmap
import os
import threading
import time
import weakref
from collections.abc import MutableMapping
from io import FileIO
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline_cache.client.access import MAX_CALL_ROWS, Options
from feedline_cache.client.arrays import (
    Arrays,
    Part,
    descriptor_words,
    layout_of,
    leading_bytes,
    pack,
    select,
)
from feedline_cache.client.links import Link
from feedline_cache.client.mapping import MappedTable
from feedline_cache.errors import CacheError, CacheFullError, CacheGoneError
from feedline_cache.store import index
from feedline_cache.store.index import Integers

_CHECK_EVERY_SECONDS = 0.05


class Attachment:
    """An `Access`. Those given the same `shared` map each table only once between them."""

    longest_pause = 0.02

    def __init__(
        self, link: Link, options: Options, shared: MutableMapping[int, MappedTable] | None = None
    ) -> None:
        self._link, self._options, self.welcome = link, options, link.welcome
        self._leave = weakref.finalize(self, link.close)
        counts, *descriptors = link.descriptors
        with FileIO(counts, "r+") as file:
            self._counts = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
        shared = {} if shared is None else shared
        if mapped := shared.get(self.welcome["id"]):
            for descriptor in descriptors:
                os.close(descriptor)
        else:
            mapped = shared[self.welcome["id"]] = MappedTable(descriptors, self.welcome["files"])
        self._mapped, self.header = mapped, mapped.header
        self._next_check = 0.0
        self._counting = threading.Lock()
        self._writing = threading.Semaphore(options.connections)

    def close(self) -> None:
        self._leave()

    def call(self, name: str, /, **arguments: object) -> Any:
        try:
            return self._link.call(name, **arguments)
        except CacheError:
            self._require_session()
            raise

    def _check(self) -> None:
        """Raise if the session or the server is gone. Nearly always, this only reads memory."""
        if self._options.outlive:
            return
        self._require_session()
        if (now := time.monotonic()) > self._next_check:
            try:
                self._link.check()
            except CacheError:
                self._require_session()
                raise
            self._next_check = now + _CHECK_EVERY_SECONDS

    def _require_session(self) -> None:
        if self.header[index.DESTROYED]:
            raise CacheGoneError.destroyed(self.welcome["session"])

    def refresh(self) -> None:
        """The header is the server's own memory."""

    def spoil(self) -> None:
        self._mapped.spoil()

    def count(self, hits: int, misses: int) -> None:
        with self._counting:
            self._counts[0] += hits
            self._counts[1] += misses

    def file_ends(self) -> Integers:
        return self._mapped.index.file_ends[: self.header[index.ENDED_FILES]]

    def holds(self, rows: Integers) -> NDArray[np.bool_]:
        return self._mapped.entries(rows).astype(bool)

    def read(self, rows: Integers) -> list[Part]:
        self._check()
        return self._mapped.read(rows, self._options.prefetch) if len(rows) else []

    def read_bytes(self, rows: list[int]) -> list[memoryview] | None:
        self._check()
        if found := self._mapped.read_bytes(rows, self._options.prefetch):
            self.count(len(found), 0)
        return found

    def store(self, rows: Integers, arrays: Arrays, checked: bool) -> None:
        layout, spilled = layout_of(arrays), False
        while len(rows):
            sizes = leading_bytes(arrays, len(rows))[:MAX_CALL_ROWS]
            # A row that is over the limit by itself is left to the server to refuse.
            count = max(1, int(sizes.searchsorted(self.welcome["max_lease"], "right")))
            granted = self.call("lease", size=int(sizes[count - 1]), spilled=spilled)
            while "room" in granted and (
                count := int(sizes.searchsorted(granted["room"], "right"))
            ):
                granted = self.call("lease", size=int(sizes[count - 1]), spilled=spilled)
            if not count:
                if len(self._mapped.data) == 1:
                    raise CacheFullError(
                        f"Out of memory: the cache is full at {self.header[index.STORED_ROWS]} "
                        "rows. Raise `size` or the server's memory cap, or pass spilling=True."
                    )
                spilled = True
                continue
            with self._writing:
                self._write_leased(select(arrays, slice(count)), count, granted["start"], spilled)
            self.call(
                "commit",
                lease=granted["lease"],
                rows=rows[:count].tobytes(),
                layout=layout,
                descriptor_words=descriptor_words(arrays),
                checked=checked,
            )
            rows, arrays = rows[count:], select(arrays, slice(count, None))

    def _write_leased(self, arrays: Arrays, count: int, start: int, spilled: bool) -> None:
        try:
            for position, data in pack(arrays, count, start):
                self._mapped.data[spilled].write(position, data)
        except OSError as error:
            place = self.welcome["spill_directory"] if spilled else "memory"
            raise CacheFullError(
                f"The cache cannot write to {place}: {error.strerror}. "
                "Free some space, or start the server with another --spilldir."
            ) from error
