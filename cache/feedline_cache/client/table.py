"""A table as a client uses it, wherever it is: whole blocks of rows in, and views of them out."""

import contextlib
import os
import threading
import time
import weakref
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from feedline_cache.client.access import MAX_CALL_ROWS, Access, Options, TableSpec
from feedline_cache.client.arrays import Arrays, Part, select
from feedline_cache.client.sessions import RemoteSession, Session
from feedline_cache.errors import CacheError, CacheFullError
from feedline_cache.store import index
from feedline_cache.store.index import Integers

PATIENCE_SECONDS = 2.0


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


class Table:
    """An open table, for any number of threads. A forked child opens it again for itself.

    A remote one pickles. The copy connects on first use, and lasts while the original is open.
    """

    def __init__(self, session: Session, spec: TableSpec, options: Options | None = None) -> None:
        self.__setstate__((session, spec, options or Options()))
        self.changed: list[str] = self._access.welcome["changed"]
        """The parts of the version that differ from those of the table that this one follows."""

    def __getstate__(self) -> tuple[Session, TableSpec, Options]:
        if not isinstance(session := self._session, RemoteSession):
            raise TypeError("only a remote cache can be used from another host")
        self._may_hold_unchecked = True  # this client answers for what the copy writes
        ticket = session.ticket or self._access.welcome["ticket"]
        return replace(session, ticket=ticket), self.spec, self._options

    def __setstate__(self, state: tuple[Session, TableSpec, Options]) -> None:
        self._session, self.spec, self._options = state
        self._opened: Access | None = None
        self._may_hold_unchecked = False
        self._lock = threading.Lock()
        _tables.add(self)

    @property
    def _access(self) -> Access:
        if self._opened is None:
            with self._lock:
                if self._opened is None:
                    self._opened = self._session.attach(self.spec, self._options)
        return self._opened

    def close(self) -> None:
        """Leave the table. Views that were read stay valid. Collection does the same."""
        if self._opened:
            self._opened.close()

    def retry(self) -> None:
        """Try storing rows again if the table was full. Raises if it is gone."""
        self._access.call("retry")

    def spoil(self) -> None:
        """Keep new clients from this table, some of whose rows may belong to another version."""
        self._access.spoil()

    @property
    def spoiled(self) -> bool:
        return bool(self._access.header[index.SPOILED])

    def vouch(self) -> None:
        """Let the rows that were written unchecked stay once this client has left."""
        if self._may_hold_unchecked:
            self._access.call("vouch")

    def _store(self, rows: Integers, arrays: Arrays, checked: bool) -> None:
        if not checked:
            self._may_hold_unchecked = True
        self._access.store(rows, arrays, checked)

    def announce_pass(self) -> bool:
        """Raise `passes` for every version of this table. True if a client has left this one."""
        return bool(self._access.call("announce_pass"))

    @property
    def passes(self) -> int:
        self._access.refresh()
        return int(self._access.header[index.PASSES])

    def stat(self) -> CacheStat:
        fields = self._access.call("stat")
        del fields["id"]
        return CacheStat(**fields)

    def count(self, hits: int = 0, misses: int = 0) -> None:
        """Count hits before reading their rows: a remote table sends the two together."""
        self._access.count(hits, misses)

    def pauses(self) -> Iterator[float]:
        """Seconds to sleep between looks at the table: short at first, never long."""
        pause = 0.0005
        while True:
            yield pause
            pause = min(2 * pause, self._access.longest_pause)

    @property
    def stored_rows(self) -> int:
        if not self.complete:
            self._access.refresh()
        return int(self._access.header[index.STORED_ROWS])

    @property
    def complete(self) -> bool:
        """Whether every row is stored. A remote table learns so with its next request."""
        if self.spec.rows is None:
            return int(self._access.header[index.ENDED_FILES]) == self.spec.files
        return int(self._access.header[index.STORED_ROWS]) == self.spec.rows

    def holds(self, rows: Integers) -> NDArray[np.bool_]:
        return self._access.holds(rows)

    def read(self, rows: Integers) -> list[Part]:
        """Read-only views of stored rows, in as few parts as their layouts and places allow."""
        return self._access.read(rows)

    def read_bytes(self, rows: list[int]) -> list[memoryview] | None:
        """Rows that are each one uint8 vector, counted as hits, or None unless all are stored."""
        return self._access.read_bytes(rows)

    # A mappable table

    @property
    def full(self) -> bool:
        """Whether a client has found no room for more rows."""
        return bool(self._access.header[index.FULL])

    def write(self, rows: Integers, arrays: Arrays, checked: bool = True) -> None:
        """Store as many of these rows as fit. A row that is stored already stays as it is.

        Rows that are not `checked` to be of this version last only if this client vouches later.
        """
        if self.full:
            return
        # In the order given, so that rows that lie end to end are written with no copy.
        positions = np.sort(np.unique(rows, return_index=True)[1])
        numbers = np.asarray(rows, np.int64)[positions]
        new = ~self.holds(numbers)
        try:
            self._store(numbers[new], select(arrays, positions[new]), checked)
        except CacheFullError:
            self._access.call("mark_full")

    def missing(self, rows: Integers) -> Generator[Integers, None, None]:
        """Yield those of `rows` that the caller must compute and write, each once, ascending.

        Rows that another client is computing are waited for, but no longer than
        `PATIENCE_SECONDS`. Close the generator if the loop over it ends early.
        """
        if self.complete:
            self.count(hits=len(rows))
            return
        access, computed = self._access, 0
        wanted = np.unique(np.asarray(rows, np.int64)[~self.holds(rows)])
        deadline, waits = None, self.pauses()
        while len(wanted):
            if self.full or (deadline and time.monotonic() > deadline):
                computed += len(wanted)
                yield wanted
                break
            claimed = access.call("claim", rows=wanted[:MAX_CALL_ROWS].tobytes())
            if claimed:
                mine = np.frombuffer(claimed, np.int64)
                computed += len(mine)
                try:
                    yield mine
                finally:
                    if not self.holds(mine).all():
                        access.call("release", rows=claimed)
                wanted = np.setdiff1d(wanted, mine, assume_unique=True)
            else:
                deadline = deadline or time.monotonic() + PATIENCE_SECONDS
                time.sleep(next(waits))
            wanted = wanted[~self.holds(wanted)]
        self.count(len(rows) - computed, computed)

    # A stream

    def file_ends(self) -> Integers:
        """For each input file that is wholly stored, the number of rows up to its end.

        It is no older than the last look at `stored_rows`.
        """
        return self._access.file_ends()

    def become_filler(self) -> bool:
        """Take on the filling, from `stored_rows` on, unless a live client has it."""
        return bool(self._access.call("become_filler"))

    def append(self, count: int, arrays: Arrays, checked: bool = True) -> None:
        """As the filler, add rows. Raises CacheFullError if they do not all fit."""
        start = int(self._access.header[index.STORED_ROWS])
        self._store(np.arange(start, start + count), arrays, checked)

    def end_file(self) -> None:
        self._access.call("end_file")

    def resign(self) -> None:
        """Leave the rest of the filling to the next client."""
        with contextlib.suppress(CacheError):  # a closed link has resigned already
            self._access.call("resign")


_tables: "weakref.WeakSet[Table]" = weakref.WeakSet()


def _leave_parents_tables() -> None:
    for table in list(_tables):
        table.close()  # or a child would keep its dead parent's claims alive
        table._opened, table._lock = None, threading.Lock()


os.register_at_fork(after_in_child=_leave_parents_tables)
