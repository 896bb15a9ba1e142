"""Remote clients' visits. For each, the server does what a client on this host does for itself."""

import itertools
import secrets
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from feedline_cache import protocol
from feedline_cache.client import wire
from feedline_cache.client.access import MAX_CALL_ROWS, Options
from feedline_cache.client.attachment import Attachment
from feedline_cache.client.links import LocalLink
from feedline_cache.client.mapping import MappedTable
from feedline_cache.errors import CacheError, ServerUnreachableError
from feedline_cache.store import index
from feedline_cache.store.index import Integers
from feedline_cache.store.requests import check_arguments, dispatch, request, require, unpack_rows
from feedline_cache.store.sessions import Store
from feedline_cache.store.visit import Opening, Visit

_HEAD = {"ticket": int, "session": int | str, "hits": int, "name": str, "arguments": dict}
# These would let a client publish rows that the server has not laid out itself.
_LOCAL_ONLY = ("lease", "commit")
# All the spilled rows of a request are asked of the disk at once, so that sending waits less.
_OPTIONS = Options(prefetch=MAX_CALL_ROWS)
_COUNTS = range(1 << 40)


class RemoteTables:
    def __init__(self, store: Store, on_departure: Callable[[], None]) -> None:
        self._store, self._on_departure = store, on_departure
        self._visits: dict[int, tuple[Visit, Attachment]] = {}
        self._mapped = weakref.WeakValueDictionary[int, MappedTable]()
        self._serials = itertools.count(1)

    def receive(self, message: bytes) -> wire.Parcel:
        parcel = wire.Parcel(message, self._store.max_lease)
        check_arguments("A request", parcel.head, _HEAD)
        return parcel

    def begin(self, message: bytes, hang_up: Callable[[], object]) -> tuple[int, bytes]:
        """Start a visit. Returns its ticket, and the reply."""
        head = self.receive(message).head
        with self._store.lock:
            if head["name"] == "join":
                visit = self._find(head)[0].guest(hang_up)
            else:
                visit = dispatch(Opening(self._store, hang_up), head["name"], head["arguments"])
            access = Attachment(LocalLink(self._store, visit), _OPTIONS, self._mapped)
            # Not a serial number, which would mean another table to a server that was restarted.
            ticket = 1 + secrets.randbits(62)
            self._visits[ticket] = visit, access
            welcome = access.welcome | {"ticket": ticket, "row_bytes": visit.stat()["avg_cache_sz"]}
        return ticket, next(self._reply(access, {"value": welcome}, []))

    def end(self, ticket: int) -> None:
        self._visits.pop(ticket)[1].close()
        self._on_departure()

    def answer(self, parcel: wire.Parcel) -> Iterator[bytes]:
        _, access = self._find(parcel.head)
        require(parcel.head["hits"] in _COUNTS, "Hits are a count.")
        access.count(parcel.head["hits"], 0)
        exchange = _Exchange(access, parcel.body())
        try:
            reply = {"value": dispatch(exchange, parcel.head["name"], parcel.head["arguments"])}
        except CacheError as error:
            return self._reply(access, protocol.failure(error), [])
        return self._reply(access, reply, exchange.outgoing)

    def _find(self, head: dict[str, Any]) -> tuple[Visit, Attachment]:
        if found := self._visits.get(head["ticket"]):
            return found
        with self._store.lock:
            self._store.find_session(head["session"])
        raise ServerUnreachableError("The connection to the cache server was dropped.")

    def _reply(
        self, access: Attachment, reply: dict[str, Any], body: list[memoryview]
    ) -> Iterator[bytes]:
        with self._store.lock:
            state = {"header": access.header.tolist(), "serial": next(self._serials)}
        return wire.messages(reply | state, body)


class _Exchange:
    """One request of a remote client, and the rows that go with it or with its reply."""

    def __init__(self, access: Attachment, incoming: wire.Body) -> None:
        self._access, self._incoming = access, incoming
        self.outgoing: list[memoryview] = []

    def _rows(self, packed: bytes) -> Integers:
        rows = self._access.welcome["rows"]
        count = int(self._access.header[index.STORED_ROWS]) if rows is None else rows
        return unpack_rows(packed, count)

    @request
    def call(self, name: str, arguments: dict[str, object]) -> Any:
        require(name not in _LOCAL_ONLY, f"There is no remote request named {name!r}.")
        return self._access.call(name, **arguments)

    @request
    def count(self, misses: int) -> None:
        require(misses in _COUNTS, "Misses are a count.")
        self._access.count(0, misses)

    @request
    def spoil(self) -> None:
        self._access.spoil()

    @request
    def file_ends(self, start: int) -> bytes:
        return self._access.file_ends()[start:][:MAX_CALL_ROWS].tobytes()

    @request
    def holds(self, rows: bytes) -> bytes:
        return self._access.holds(self._rows(rows)).tobytes()

    @request
    def read(self, rows: bytes) -> list[Any]:
        numbers = self._rows(rows)
        require(len(numbers) <= MAX_CALL_ROWS, f"A read has at most {MAX_CALL_ROWS} rows.")
        try:
            return [
                wire.pack_block(np.arange(len(numbers))[positions], arrays, self.outgoing)
                for positions, arrays in self._access.read(numbers)
            ]
        except (ValueError, IndexError) as error:  # a client on this host wrote nonsense
            raise CacheError(f"The cache is damaged: {error}") from error

    @request
    def write(self, layout: bytes, sizes: list[int], checked: bool) -> None:
        rows, arrays = self._incoming.block(layout, sizes)
        self._access.store(rows, arrays, checked)
