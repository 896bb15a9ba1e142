"""A remote client's connections to its server."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import grpc

from feedline_cache import channels, protocol
from feedline_cache.client.forks import gate
from feedline_cache.errors import CacheError, ServerUnreachableError
from feedline_cache.tls import Endpoint


class Connection:
    """One TCP connection, made by its first request."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.channel = channel = channels.open_channel(endpoint)
        self.visit: Any = channel.unary_stream(f"/{protocol.SERVICE}/visit")
        self.ask: Any = channel.unary_unary(f"/{protocol.SERVICE}/ask")
        self.read: Any = channel.unary_stream(f"/{protocol.SERVICE}/read")
        self.write: Any = channel.stream_unary(f"/{protocol.SERVICE}/write")


class Connections:
    """At most `most`, each carrying one request's rows at a time. Losing one loses them all."""

    def __init__(self, endpoint: Endpoint, most: int) -> None:
        self._endpoint, self._pid = endpoint, os.getpid()
        self.first = Connection(endpoint)
        """It also carries the requests that hold no rows."""
        self.visit: Any = None
        """The call whose end tells the server that this client has left."""
        self._all, self._idle = [self.first], [self.first]
        self._permits = threading.Semaphore(most)
        self._lost: CacheError | None = None

    def take(self, wait: bool = True) -> Connection | None:
        if not self._permits.acquire(wait):
            return None
        try:
            return self._idle.pop()
        except IndexError:
            self._all.append(connection := Connection(self._endpoint))
            return connection

    def give_back(self, connection: Connection) -> None:
        self._idle.append(connection)
        self._permits.release()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Turn gRPC's errors into the cache's. After one timeout, nobody waits for another."""
        try:
            if not self._lost:
                with gate.request():
                    yield
                return
        except grpc.RpcError as error:
            explained = channels.explained(error, self._endpoint)
            if not isinstance(explained, ServerUnreachableError):
                raise explained from None
            self._lost = self._lost or explained
            self.close()
        except ValueError:  # gRPC's answer to a call on a channel that was just closed
            if not self._lost:
                raise
        raise ServerUnreachableError(str(self._lost))

    def close(self) -> None:
        self._lost = self._lost or ServerUnreachableError("This client has left the cache.")
        if self._pid != os.getpid():
            gate.inherited.append(self)
            return
        for connection in self._all:
            connection.channel.close()
