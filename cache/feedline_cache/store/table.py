"""One table as its store sees it: space, commits and who is computing what."""

import mmap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from feedline_cache import protocol
from feedline_cache.errors import CacheFullError, RequestError
from feedline_cache.store import index
from feedline_cache.store.files import Arena, disk_file, memory_file
from feedline_cache.store.index import Index, Integers
from feedline_cache.store.memory import Budget

MAX_LAYOUT_BYTES = 16 << 20


@dataclass(frozen=True)
class Lease:
    """A range that one client may write."""

    spilled: bool
    start: int
    size: int


class StoredTable:
    """Rows by number. A mappable table knows its `rows`; a stream appends those of its `files`."""

    def __init__(
        self,
        table_id: int,
        identity: str,
        version: dict[str, str],
        rows: int | None,
        files: int,
        limit: int,
        spill_directory: Path | None,
        budget: Budget,
    ) -> None:
        self.id = table_id
        self.identity = identity
        self.version = version
        self.rows = rows
        self.files = files
        self.limit = limit
        self.spill_directory = spill_directory
        self._layouts: dict[bytes, int] = {}
        self.filler = 0
        self.replaced = False
        # Rows whose writer left before it had made sure that its inputs were unchanged.
        self.doubtful: list[Integers] = []
        self.past_hits = self.past_misses = 0
        self._budget = budget
        self.charged = 0
        self._spilled_rows = 0
        self._claimants = np.zeros(rows or 0, np.int64)
        self.spill = Arena(disk_file(spill_directory)) if spill_directory else None
        self.memory = Arena(memory_file())
        self.index_file = memory_file()
        # Each layout as a msgpack value, so that reading rows never needs the server.
        self.layouts_file = memory_file()
        self._size_index(rows or 0)

    def _size_index(self, rows: int) -> None:
        self.index_file.truncate(index.index_bytes(self.files, rows))
        self.index = Index(self.index_file, self.files, mmap.ACCESS_WRITE)

    def _charge(self, size: int) -> None:
        self._budget.take(size)
        self.charged += size

    def memory_room(self, wanted: int) -> int:
        """How many of `wanted` bytes fit under both this table's limit and the store's."""
        if self.limit:
            wanted = min(wanted, self.limit - self.memory.used)
        return self._budget.room(wanted)

    def lease(self, size: int, spilled: bool) -> Lease:
        arena = self.spill if spilled else self.memory
        if arena is None:
            raise RequestError("This cache was made without spilling.")
        try:
            start = arena.extend(size)
        except OSError as error:
            raise CacheFullError(f"The cache cannot grow: {error}.") from error
        if not spilled:
            self._charge(size)
        word = index.SPILL_CAPACITY if spilled else index.MEMORY_CAPACITY
        self.index.header[word] = arena.capacity
        return Lease(spilled, start, size)

    def commit(
        self, lease: Lease, rows: Integers, layout: bytes, descriptor_words: int
    ) -> Integers:
        """Publish rows whose descriptors open the lease, and return those that were new."""
        stored = int(self.index.header[index.STORED_ROWS])
        if self.rows is None:
            if not np.array_equal(rows, np.arange(stored, stored + len(rows))):
                raise RequestError(f"A stream's rows must follow on from row {stored}.")
            if stored + len(rows) > len(self.index.entries):
                self._size_index(2 * (stored + len(rows)))
        group = index.group_of(self._layout_number(layout), lease.spilled)
        fresh = np.flatnonzero(self.index.entries[rows] == 0)
        positions = lease.start // index.WORD + fresh * descriptor_words
        self.index.entries[rows[fresh]] = (group << index.GROUP_SHIFT) | positions
        self.index.header[index.STORED_ROWS] = stored + len(fresh)
        self._spilled_rows += lease.spilled * len(fresh)
        self._charge(index.WORD * len(fresh))
        return rows[fresh]

    def spoil_if_doubtful(self) -> None:
        """Rows cannot be taken from under their readers, so a newcomer needs another table."""
        if self.doubtful:
            self.index.header[index.SPOILED] = 1

    def retract_doubtful(self) -> None:
        """With no client left, drop the rows in doubt, and whatever follows them in a stream."""
        if not self.doubtful:
            return
        rows, header = np.concatenate(self.doubtful), self.index.header
        self.doubtful = []
        if self.rows is None:
            rows = np.arange(rows.min(), header[index.STORED_ROWS])
            ends = self.index.file_ends[: header[index.ENDED_FILES]]
            header[index.ENDED_FILES] = ends.searchsorted(rows[0], "left")
        else:
            self._claimants[rows] = 0
        self._spilled_rows -= int((self.index.entries[rows] >> index.GROUP_SHIFT & 1).sum())
        self.index.entries[rows] = 0
        header[index.STORED_ROWS] -= len(rows)

    def _layout_number(self, layout: bytes) -> int:
        if layout not in self._layouts:
            if len(self._layouts) == index.MAX_LAYOUTS:
                raise RequestError(f"A cache holds at most {index.MAX_LAYOUTS} kinds of row.")
            if self.layouts_file.tell() + len(layout) > MAX_LAYOUT_BYTES:
                raise RequestError(f"A cache's kinds of row take at most {MAX_LAYOUT_BYTES} bytes.")
            self.layouts_file.write(protocol.encode(layout))
            self._layouts[layout] = len(self._layouts)
        return self._layouts[layout]

    def end_file(self) -> None:
        header = self.index.header
        if header[index.ENDED_FILES] == self.files:
            raise RequestError("Every file of this stream has ended already.")
        self.index.file_ends[header[index.ENDED_FILES]] = header[index.STORED_ROWS]
        header[index.ENDED_FILES] += 1

    def claim(self, rows: Integers, client: int) -> Integers:
        """Give `client` those of `rows` that are neither stored nor being computed."""
        free: Integers = rows[(self._claimants[rows] == 0) & (self.index.entries[rows] == 0)]
        self._claimants[free] = client
        return free

    def release(self, rows: Integers, client: int) -> None:
        self._claimants[rows[self._claimants[rows] == client]] = 0

    def forget(self, client: int) -> None:
        """Leave to others whatever a departed client was computing."""
        if self.index.header[index.STORED_ROWS] != self.rows:
            self._claimants[self._claimants == client] = 0
        if self.filler == client:
            self.filler = 0

    def describe(self) -> dict[str, Any]:
        stored = int(self.index.header[index.STORED_ROWS])
        disk_bytes = self.spill.used if self.spill else 0
        return {
            "id": self.id,
            "num_mem_cached": stored - self._spilled_rows,
            "num_disk_cached": self._spilled_rows,
            "avg_cache_sz": (self.memory.used + disk_bytes) // stored if stored else 0,
            "mem_bytes": self.memory.used,
            "disk_bytes": disk_bytes,
            "hits": self.past_hits,
            "misses": self.past_misses,
        }

    def close(self) -> None:
        """Let go of the files. They are never truncated: a client may still hold views of them."""
        self._budget.give_back(self.charged)
        del self.index
        self.index_file.close()
        self.layouts_file.close()
        self.memory.file.close()
        if self.spill:
            self.spill.file.close()
