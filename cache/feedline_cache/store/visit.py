"""What a client may ask of the one table that it has open."""

import os
import struct
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from feedline_cache import protocol
from feedline_cache.errors import CacheError, CacheGoneError
from feedline_cache.store import index
from feedline_cache.store.files import memory_file
from feedline_cache.store.index import Integers
from feedline_cache.store.requests import dispatch, request, require, unpack_rows
from feedline_cache.store.sessions import Session, Store
from feedline_cache.store.table import Lease, StoredTable

MAX_ROWS = 1 << 32
MAX_FILES = 1 << 24

_COUNTS = struct.Struct("=qq")


class Opening:
    """A client's first request, which starts its visit."""

    def __init__(self, store: Store, hang_up: Callable[[], object]) -> None:
        self._store = store
        self._hang_up = hang_up

    @request
    def open(
        self,
        protocol_version: int,
        session: int | str,
        keep: bool,
        identity: str,
        version: dict[str, str],
        rows: int | None,
        files: int,
        size: int,
        spilling: bool,
        replaces: dict[str, str],
    ) -> "Visit":
        require(
            protocol_version == protocol.VERSION,
            "The cache server belongs to another version of feedline. Stop it and start it again.",
        )
        require(0 <= (rows or 0) <= MAX_ROWS, f"A cache holds from 0 to {MAX_ROWS} rows.")
        require(0 <= files <= MAX_FILES, f"A stream has from 0 to {MAX_FILES} files.")
        require(size >= 0, "A cache's size cannot be negative.")
        found = self._store.find_session(session, create_named=True)
        found.keep |= keep
        changed = []
        if table := found.find_table(identity, version):
            table.spoil_if_doubtful()
        if table := found.find_table(identity, version):
            require((table.rows, table.files) == (rows, files), "The cache has another length.")
        else:
            changed = found.make_way(identity, version)
            leaving = sum(each.charged for each in found.tables if each.identity == identity)
            table = self._store.create_table(
                identity, version, rows, files, size << 20, spilling, leaving
            )
            found.tables[table] = set()
        if replaces and (left := found.find_table(identity, replaces)):
            left.replaced = True
        table.replaced = False
        return Visit(self._store, found, table, changed, self._hang_up)


class Visit:
    """One client's use of one table. Its leases and claims end with it."""

    def __init__(
        self,
        store: Store,
        session: Session,
        table: StoredTable,
        changed: list[str],
        hang_up: Callable[[], object],
    ) -> None:
        self._id = next(store.serial_numbers)
        self._store = store
        self._session = session
        self._table = table
        self._changed = changed
        self._hang_up = hang_up
        self._leases: dict[int, Lease] = {}
        self._has_claimed = False
        self._unchecked: list[Integers] = []
        self._host = self
        # The client counts its hits in this file, so that they cost no call and outlive a crash.
        try:
            self._counts = memory_file()
        except OSError as error:
            raise CacheError(f"The server can take no more clients: {error.strerror}.") from error
        self._counts.truncate(_COUNTS.size)
        session.tables[table].add(self)
        table.index.header[index.FULL] = 0

    def guest(self, hang_up: Callable[[], object]) -> "Visit":
        """A visit to the same table by a worker, for whose rows this client answers."""
        self._require_open()
        guest = Visit(self._store, self._session, self._table, [], hang_up)
        guest._host = self._host
        return guest

    def welcome(self) -> tuple[dict[str, Any], list[int]]:
        """The reply to `open`, and the descriptors that go with it."""
        table = self._table
        files = [self._counts, table.index_file, table.layouts_file, table.memory.file]
        if table.spill:
            files.append(table.spill.file)
        reply = {
            "id": table.id,
            "session": self._session.name or self._session.id,
            "files": table.files,
            "rows": table.rows,
            "max_lease": self._store.max_lease,
            "changed": self._changed,
            "spill_directory": str(table.spill_directory),
        }
        return reply, [os.dup(file.fileno()) for file in files]

    def answer(self, name: object, arguments: object) -> Any:
        self._require_open()
        return dispatch(self, name, arguments)

    def _require_open(self) -> None:
        if self._counts.closed:
            raise CacheGoneError.destroyed(self._session.name or self._session.id)

    def counts(self) -> tuple[int, int]:
        if self._counts.closed:
            return 0, 0
        data = os.pread(self._counts.fileno(), _COUNTS.size, 0)
        return _COUNTS.unpack(data.ljust(_COUNTS.size, b"\0"))

    def end(self) -> None:
        if self._counts.closed:
            return
        hits, misses = self.counts()
        self._table.past_hits += hits
        self._table.past_misses += misses
        self._counts.close()
        if self._has_claimed:
            self._table.forget(self._id)
        self._table.doubtful += self._unchecked
        self._session.tables[self._table].remove(self)
        if not self._session.tables[self._table]:
            self._table.retract_doubtful()
        self._session.drop_if_replaced(self._table)
        self._session.last_used = time.monotonic()

    def evict(self) -> None:
        self.end()
        self._hang_up()

    def _rows(self, packed: bytes) -> Integers:
        rows = unpack_rows(packed, MAX_ROWS if self._table.rows is None else self._table.rows)
        require(np.diff(np.sort(rows)).all(), "Row numbers must be distinct.")
        return rows

    def _require_filler(self) -> None:
        require(self._table.filler == self._id, "Only a stream's filler may add to it.")

    @request
    def stat(self) -> dict[str, Any]:
        return self._session.describe_table(self._table)

    @request
    def lease(self, size: int, spilled: bool) -> dict[str, int]:
        """Grant a range, or say how much `room` there is in memory if that is less."""
        require(size > 0 and size % index.ALIGNMENT == 0, "A lease is a multiple of 64 bytes.")
        require(
            size <= self._store.max_lease,
            f"A row of {size} bytes is over the server's limit of {self._store.max_lease}. "
            "Raise --shared_memory_size.",
        )
        if not spilled and (room := self._table.memory_room(size)) < size:
            return {"room": room}
        lease = self._table.lease(size, spilled)
        number = next(self._store.serial_numbers)
        self._leases[number] = lease
        return {"lease": number, "start": lease.start}

    @request
    def commit(
        self, lease: int, rows: bytes, layout: bytes, descriptor_words: int, checked: bool
    ) -> None:
        """Rows that are not `checked` are in doubt if this client leaves before it vouches."""
        require(lease in self._leases, f"This client holds no lease {lease}.")
        granted, numbers = self._leases.pop(lease), self._rows(rows)
        require(
            0 <= len(numbers) * descriptor_words * index.WORD <= granted.size,
            "The rows do not fit their lease.",
        )
        if self._table.rows is None:
            self._require_filler()
        fresh = self._table.commit(granted, numbers, layout, descriptor_words)
        if not checked and len(fresh):
            orphaned = self._host._counts.closed
            (self._table.doubtful if orphaned else self._host._unchecked).append(fresh)

    @request
    def vouch(self) -> None:
        """Say that the rows committed so far belong to the table's version."""
        self._unchecked.clear()

    @request
    def mark_full(self) -> None:
        """Spare every client further attempts to store rows."""
        self._table.index.header[index.FULL] = 1

    @request
    def retry(self) -> None:
        """Begin again, as a new client would: room may have come free, or doubt arisen."""
        self._table.spoil_if_doubtful()
        self._table.index.header[index.FULL] = 0

    @request
    def announce_pass(self) -> bool:
        """Tell the readers of every version, and return whether a client has left this one."""
        for table in self._session.tables:
            if table.identity == self._table.identity:
                table.index.header[index.PASSES] += 1
        return self._table.replaced

    @request
    def claim(self, rows: bytes) -> bytes:
        require(self._table.rows is not None, "A stream's rows cannot be claimed.")
        self._has_claimed = True
        return self._table.claim(self._rows(rows), self._id).tobytes()

    @request
    def release(self, rows: bytes) -> None:
        require(self._table.rows is not None, "A stream's rows cannot be claimed.")
        self._table.release(self._rows(rows), self._id)

    @request
    def become_filler(self) -> bool:
        if self._table.filler:
            return False
        self._table.filler = self._id
        self._has_claimed = True
        return True

    @request
    def end_file(self) -> None:
        self._require_filler()
        self._table.end_file()

    @request
    def resign(self) -> None:
        self._require_filler()
        self._table.filler = 0
