"""Access to a table on another host: requests and rows both go over gRPC."""

import contextlib
import threading
import weakref
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline_cache import channels, protocol
from feedline_cache.client import wire
from feedline_cache.client.access import MAX_CALL_ROWS, Options
from feedline_cache.client.arrays import Arrays, Part, leading_bytes, select
from feedline_cache.client.connections import Connection, Connections
from feedline_cache.errors import CacheGoneError, ServerUnreachableError
from feedline_cache.store import index
from feedline_cache.store.index import Integers
from feedline_cache.tls import Endpoint

# A lost server is noticed by pings. This only bounds one that answers them and nothing else.
_TRANSFER_SECONDS = 600.0
_WRITE_BYTES = 16 << 20
_ANY_SIZE = 1 << 48


class RemoteAccess:
    """An `Access`. With a `ticket`, it joins that client's visit and opens nothing itself."""

    longest_pause = 0.2

    def __init__(
        self, endpoint: Endpoint, opening: dict[str, Any], ticket: int, options: Options
    ) -> None:
        self._endpoint, self._prefetch, self._session = (
            endpoint,
            options.prefetch,
            opening["session"],
        )
        self._connections = connections = Connections(endpoint, options.connections)
        self._leave = weakref.finalize(self, connections.close)
        self._lock = threading.RLock()  # the garbage collector may make a request too
        self._ticket, self._hits, self._serial, self._row_bytes = ticket, 0, 0, 0
        self._file_ends: Integers = np.empty(0, np.int64)
        try:
            with connections.in_use():
                (request,) = self._request("join" if ticket else "open", {} if ticket else opening)
                connections.visit = connections.first.visit(
                    request, None, channels.headers(endpoint)
                )
                self.welcome: dict[str, Any] = self._reply(iter([next(connections.visit)]))[0]
        except BaseException:
            self.close()
            raise
        self._ticket = self.welcome["ticket"]
        # While a client has a table open, a stored row stays stored.
        self._held = np.zeros(self.welcome["rows"] or 0, bool)

    def close(self) -> None:
        self._leave()

    def _request(
        self, name: str, arguments: dict[str, Any], body: Sequence[memoryview] = ()
    ) -> Iterator[bytes]:
        with self._lock:
            hits, self._hits = self._hits, 0
        caller = {"ticket": self._ticket, "session": self._session, "hits": hits}
        return wire.messages(caller | {"name": name, "arguments": arguments}, body)

    def _reply(self, messages: Iterator[bytes]) -> tuple[Any, wire.Body]:
        parcel = wire.Parcel(next(messages), _ANY_SIZE)
        for message in messages:
            parcel.add(message)
        with self._lock:  # replies may overtake one another
            if parcel.head.get("serial", 0) > self._serial:
                self._serial = parcel.head["serial"]
                self.header: Integers = np.array(parcel.head["header"], np.int64)
        return protocol.value_of(parcel.head), parcel.body()

    def _ask(self, name: str, /, **arguments: object) -> Any:
        with self._connections.in_use():
            (request,) = self._request(name, arguments)
            headers = channels.headers(self._endpoint)
            reply = self._connections.first.ask(request, protocol.REPLY_SECONDS, headers)
        return self._reply(iter([reply]))[0]

    def call(self, name: str, /, **arguments: object) -> Any:
        return self._ask("call", name=name, arguments=arguments)

    def refresh(self) -> None:
        self._ask("count", misses=0)

    def count(self, hits: int, misses: int) -> None:
        with self._lock:
            self._hits += hits
        if misses:
            self._ask("count", misses=misses)

    def spoil(self) -> None:
        # Once this client is cut off, the server itself drops the rows that it had not checked.
        with contextlib.suppress(ServerUnreachableError, CacheGoneError):
            self._ask("spoil")

    def file_ends(self) -> Integers:
        while len(known := self._file_ends) < self.header[index.ENDED_FILES]:
            more = np.frombuffer(self._ask("file_ends", start=len(known)), np.int64)
            self._file_ends = np.append(known, more)
        return known

    def holds(self, rows: Integers) -> NDArray[np.bool_]:
        if self.header[index.STORED_ROWS] == len(self._held):
            return np.ones(len(rows), bool)
        unknown = np.asarray(rows, np.int64)[~self._held[rows]]
        for start in range(0, len(unknown), MAX_CALL_ROWS):
            asked = unknown[start : start + MAX_CALL_ROWS]
            self._held[asked[np.frombuffer(self._ask("holds", rows=asked.tobytes()), bool)]] = True
        return self._held[rows]

    def read(self, rows: Integers) -> list[Part]:
        """Ask on every free connection at once, and take the answers in order."""
        rows, start, parts = np.asarray(rows, np.int64), 0, []
        pending: deque[tuple[Connection, int, Any]] = deque()
        try:
            with self._connections.in_use():
                while start < len(rows) or pending:
                    if start < len(rows) and (free := self._connections.take(wait=not pending)):
                        start += self._request_rows(free, rows, start, pending)
                    else:
                        parts += self._receive_rows(*pending[0][1:])
                        self._connections.give_back(pending.popleft()[0])
        finally:
            for connection, _, stream in pending:
                stream.cancel()
                self._connections.give_back(connection)
        return parts

    def _request_rows(
        self, connection: Connection, rows: Integers, start: int, pending: deque[Any]
    ) -> int:
        # Short rows go by the message, since a request costs as much as thousands of them.
        short = wire.MESSAGE_BYTES // (self._row_bytes or self.welcome["row_bytes"] or 1)
        asked = rows[start : start + min(max(self._prefetch, short), MAX_CALL_ROWS)]
        (request,) = self._request("read", {"rows": asked.tobytes()})
        try:
            stream = connection.read(request, _TRANSFER_SECONDS, channels.headers(self._endpoint))
        except BaseException:
            self._connections.give_back(connection)
            raise
        pending.append((connection, start, stream))
        return len(asked)

    def _receive_rows(self, start: int, stream: Iterator[bytes]) -> list[Part]:
        blocks, body = self._reply(stream)
        found = [body.block(*block) for block in blocks]
        size = sum(sum(sizes) for _, sizes in blocks)
        self._row_bytes = size // sum(len(positions) for positions, _ in found)
        return [Part(positions + start, arrays) for positions, arrays in found]

    def read_bytes(self, rows: list[int]) -> list[memoryview] | None:
        numbers, found = np.array(rows, np.int64), dict[int, memoryview]()
        if not self.holds(numbers).all():
            return None
        self.count(len(rows), 0)
        for positions, arrays in self.read(numbers):
            (array,) = arrays.values()
            data, spans = array.buffer.data, np.c_[array.starts, array.starts + array.sizes()]
            found.update(
                zip(np.r_[positions].tolist(), (data[a:b] for a, b in spans.tolist()), strict=True)
            )
        return [found[position] for position in range(len(rows))]

    def store(self, rows: Integers, arrays: Arrays, checked: bool) -> None:
        while len(rows):
            # The server holds a write in memory until it is whole.
            fitting = leading_bytes(arrays, len(rows)).searchsorted(_WRITE_BYTES, "right")
            count, body = max(1, int(fitting)), list[memoryview]()
            layout, sizes = wire.pack_block(rows[:count], select(arrays, slice(count)), body)
            self._write({"layout": layout, "sizes": sizes, "checked": checked}, body)
            if len(self._held):
                self._held[rows[:count]] = True
            rows, arrays = rows[count:], select(arrays, slice(count, None))

    def _write(self, arguments: dict[str, Any], body: list[memoryview]) -> None:
        request, headers = self._request("write", arguments, body), channels.headers(self._endpoint)
        with self._connections.in_use():
            connection = self._connections.take()
            assert connection
            try:
                reply = connection.write(request, _TRANSFER_SECONDS, headers)
            finally:
                self._connections.give_back(connection)
        self._reply(iter([reply]))
