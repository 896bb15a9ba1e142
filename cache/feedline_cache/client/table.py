"""A table as a client uses it: whole blocks of rows in, and views of them out."""

import contextlib
import os
import threading
import time
import weakref
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from feedline_cache.client.arrays import (
    Arrays,
    RowArray,
    descriptor_words,
    layout_of,
    leading_bytes,
    pack,
)
from feedline_cache.client.links import Session, TableSpec
from feedline_cache.client.mapping import Attachment
from feedline_cache.errors import CacheError, CacheFullError
from feedline_cache.store import index
from feedline_cache.store.index import Integers

PATIENCE_SECONDS = 2.0
_MAX_CALL_ROWS = 1 << 20  # keeps a request under the protocol's limit


@dataclass(frozen=True)
class CacheStat:
    """One cache's counters, summed over every process that has used it."""

    num_mem_cached: int
    """Rows in memory."""
    num_disk_cached: int
    """Rows in the spill file."""
    avg_cache_sz: int
    """Mean bytes per stored row."""
    mem_bytes: int
    disk_bytes: int
    hits: int
    """Rows served without being computed."""
    misses: int
    """Rows computed. It stops rising once the cache holds every row."""


class Part(NamedTuple):
    """The rows of a read that share a layout and a file, and their positions in that read."""

    positions: Integers | slice
    arrays: dict[str, RowArray]


def pauses() -> Iterator[float]:
    """Seconds to sleep between looks at the index: short at first, never long."""
    pause = 0.0005
    while True:
        yield pause
        pause = min(2 * pause, 0.02)


class Table:
    """An open table, for any number of threads. A forked child opens it again for itself.

    At most `writers` blocks are written at once. Of the spilled rows in each read, the first
    `read_ahead` are requested from the disk before they are touched. With `outlive`, stored rows
    can still be read once the server or the session is gone.
    """

    def __init__(
        self,
        session: Session,
        spec: TableSpec,
        writers: int = 12,
        read_ahead: int = 20,
        outlive: bool = False,
    ) -> None:
        self.spec = spec
        self._session = session
        self._writers = writers
        self._read_ahead = read_ahead
        self._outlive = outlive
        self._attachment: Attachment | None = None
        self._reset()
        _tables.add(self)
        self.changed: list[str] = self._attached.link.welcome["changed"]
        """The parts of the version that differ from those of the table that this one follows."""

    def _reset(self) -> None:
        if self._attachment:
            self._attachment.close()  # or a child would keep its dead parent's claims alive
        self._attachment = None
        self._lock = threading.Lock()
        self._writing = threading.Semaphore(min(self._writers, 1024))

    @property
    def _attached(self) -> Attachment:
        if self._attachment is None:
            with self._lock:
                if self._attachment is None:
                    link = self._session.connect(self.spec)
                    self._attachment = Attachment(link, self.spec.files, repr(self._session.key))
        return self._attachment

    def close(self) -> None:
        """Leave the table. Views that were read stay valid. Collection does the same."""
        if self._attachment:
            self._attachment.close()

    def retry(self) -> None:
        """Try storing rows again if the table was full. Raises if it is gone."""
        self._attached.call("retry")

    def spoil(self) -> None:
        """Keep new clients from this table, some of whose rows may belong to another version."""
        self._attached.spoil()

    @property
    def spoiled(self) -> bool:
        return bool(self._attached.header[index.SPOILED])

    def announce_pass(self) -> bool:
        """Raise `passes` for every version of this table. True if a client has left this one."""
        return bool(self._attached.call("announce_pass"))

    @property
    def passes(self) -> int:
        return int(self._attached.header[index.PASSES])

    def stat(self) -> CacheStat:
        fields = self._attached.call("stat")
        del fields["id"]
        return CacheStat(**fields)

    def count(self, hits: int = 0, misses: int = 0) -> None:
        counts = self._attached.counts
        with self._lock:
            counts[0] += hits
            counts[1] += misses

    @property
    def stored_rows(self) -> int:
        return int(self._attached.header[index.STORED_ROWS])

    def holds(self, rows: Integers) -> NDArray[np.bool_]:
        return self._attached.entries(rows).astype(bool)

    def read(self, rows: Integers) -> list[Part]:
        """Read-only views of stored rows: one part, unless their layouts or files differ."""
        attached = self._attached
        if not self._outlive:
            attached.check()
        if not len(rows):
            return []
        entries = attached.entries(rows)
        lowest = int(entries.min()) >> index.GROUP_SHIFT
        if not lowest:
            raise CacheError(f"Row {rows[entries.argmin()]} is not in the cache.")
        if lowest == int(entries.max()) >> index.GROUP_SHIFT:
            return [Part(slice(None), self._read_group(lowest, entries))]
        groups = entries >> index.GROUP_SHIFT
        members = {int(group): np.flatnonzero(groups == group) for group in np.unique(groups)}
        return [Part(at, self._read_group(group, entries[at])) for group, at in members.items()]

    def _read_group(self, group: int, entries: Integers) -> dict[str, RowArray]:
        arrays = self._attached.view(group).read(entries & index.POSITION_MASK)
        if index.split_group(group)[1]:
            for array in arrays.values():
                first, width = array.select(slice(self._read_ahead)), array.buffer.itemsize
                for start, size in zip(first.starts.tolist(), first.sizes().tolist(), strict=True):
                    self._attached.data[True].read_ahead(start * width, size * width)
        return arrays

    def read_bytes(self, rows: list[int]) -> list[memoryview] | None:
        """Rows that are each one uint8 vector, counted as hits, or None unless all are stored.

        For the few rows that a DataLoader asks for, NumPy's calls would cost more than this loop.
        """
        attached = self._attached
        if not self._outlive:
            attached.check()
        entries, found, group = attached.index.entries.data, list[memoryview](), 0
        for row in rows:
            if not (entry := entries[row]):
                return None
            if entry >> index.GROUP_SHIFT != group:
                group = entry >> index.GROUP_SHIFT
                view, spilled = attached.view(group), index.split_group(group)[1]
            position = entry & index.POSITION_MASK
            start, size = view.words[position], view.words[position + 1]
            if spilled and len(found) < self._read_ahead:
                attached.data[True].read_ahead(start, size)
            found.append(view.bytes[start : start + size])
        self.count(hits=len(found))
        return found

    def _store(self, rows: Integers, arrays: Arrays) -> None:
        """Store distinct rows, in memory while they fit and then on disk."""
        attached, layout, spilled = self._attached, layout_of(arrays), False
        while len(rows):
            sizes = leading_bytes(arrays, len(rows))[:_MAX_CALL_ROWS]
            count = len(sizes)
            granted = attached.call("lease", size=int(sizes[-1]), spilled=spilled)
            while "room" in granted and (
                count := int(sizes.searchsorted(granted["room"], "right"))
            ):
                granted = attached.call("lease", size=int(sizes[count - 1]), spilled=spilled)
            if not count:
                if len(attached.data) == 1:
                    raise CacheFullError(
                        f"Out of memory: the cache is full at {self.stored_rows} rows. "
                        "Raise `size` or the server's memory cap, or pass spilling=True."
                    )
                spilled = True
                continue
            with self._writing:
                self._write_leased(_select(arrays, slice(count)), count, granted["start"], spilled)
            attached.call(
                "commit",
                lease=granted["lease"],
                rows=rows[:count].tobytes(),
                layout=layout,
                descriptor_words=descriptor_words(arrays),
            )
            rows, arrays = rows[count:], _select(arrays, slice(count, None))

    def _write_leased(self, arrays: Arrays, count: int, start: int, spilled: bool) -> None:
        attached = self._attached
        try:
            for position, data in pack(arrays, count, start):
                attached.data[spilled].write(position, data)
        except OSError as error:
            place = attached.link.welcome["spill_directory"] if spilled else "memory"
            raise CacheFullError(
                f"The cache cannot write to {place}: {error.strerror}. "
                "Free some space, or start the server with another --spilldir."
            ) from error

    # A mappable table

    @property
    def full(self) -> bool:
        """Whether a client has found no room for more rows."""
        return bool(self._attached.header[index.FULL])

    def write(self, rows: Integers, arrays: Arrays) -> None:
        """Store as many of these rows as fit. A row that is stored already stays as it is."""
        if self.full:
            return
        # In the order given, so that rows that lie end to end are written with no copy.
        positions = np.sort(np.unique(rows, return_index=True)[1])
        numbers = np.asarray(rows, np.int64)[positions]
        new = ~self.holds(numbers)
        try:
            self._store(numbers[new], _select(arrays, positions[new]))
        except CacheFullError:
            self._attached.call("mark_full")

    def missing(self, rows: Integers) -> Generator[Integers, None, None]:
        """Yield those of `rows` that the caller must compute and write, each once, ascending.

        Rows that another client is computing are waited for, but no longer than
        `PATIENCE_SECONDS`. Close the generator if the loop over it ends early.
        """
        if self.complete:
            self.count(hits=len(rows))
            return
        attached, computed = self._attached, 0
        wanted = np.unique(np.asarray(rows, np.int64)[~self.holds(rows)])
        deadline, waits = None, pauses()
        while len(wanted):
            if self.full or (deadline and time.monotonic() > deadline):
                computed += len(wanted)
                yield wanted
                break
            claimed = attached.call("claim", rows=wanted[:_MAX_CALL_ROWS].tobytes())
            if claimed:
                mine = np.frombuffer(claimed, np.int64)
                computed += len(mine)
                try:
                    yield mine
                finally:
                    if not self.holds(mine).all():
                        attached.call("release", rows=claimed)
                wanted = np.setdiff1d(wanted, mine, assume_unique=True)
            else:
                deadline = deadline or time.monotonic() + PATIENCE_SECONDS
                time.sleep(next(waits))
            wanted = wanted[~self.holds(wanted)]
        self.count(len(rows) - computed, computed)

    # A stream

    def file_ends(self) -> Integers:
        """For each input file that is wholly stored, the number of rows up to its end."""
        attached = self._attached
        return attached.index.file_ends[: attached.header[index.ENDED_FILES]]

    @property
    def complete(self) -> bool:
        if self.spec.rows is None:
            return len(self.file_ends()) == self.spec.files
        return self.stored_rows == self.spec.rows

    def become_filler(self) -> bool:
        """Take on the filling, from `stored_rows` on, unless a live client has it."""
        return bool(self._attached.call("become_filler"))

    def append(self, count: int, arrays: Arrays) -> None:
        """As the filler, add rows. Raises CacheFullError if they do not all fit."""
        start = self.stored_rows
        self._store(np.arange(start, start + count), arrays)

    def end_file(self) -> None:
        self._attached.call("end_file")

    def resign(self) -> None:
        """Leave the rest of the filling to the next client."""
        with contextlib.suppress(CacheError):  # a closed link has resigned already
            self._attached.call("resign")


def _select(arrays: Arrays, positions: Integers | slice) -> Arrays:
    return {name: array.select(positions) for name, array in arrays.items()}


_tables: "weakref.WeakSet[Table]" = weakref.WeakSet()


def _leave_parents_tables() -> None:
    for table in list(_tables):
        table._reset()


os.register_at_fork(after_in_child=_leave_parents_tables)
