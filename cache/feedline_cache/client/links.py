"""A line to a table on this host: a server's socket, or plain calls in this process."""

import os
import select
import socket
import threading
from typing import Any, Protocol

from feedline_cache import protocol
from feedline_cache.address import Address
from feedline_cache.errors import ServerUnreachableError
from feedline_cache.store.sessions import Store
from feedline_cache.store.visit import Visit


class Link(Protocol):
    """One client's line to one table. Any thread may use it."""

    welcome: dict[str, Any]
    descriptors: list[int]

    def call(self, name: str, /, **arguments: object) -> Any: ...

    def check(self) -> None:
        """Raise if the other side is gone."""

    def close(self) -> None: ...


class SocketLink:
    def __init__(self, address: Address, request: dict[str, Any]) -> None:
        self._port = address.port
        # The garbage collector may end an iterator, and so call, in the middle of a call.
        self._lock, self._calling = threading.RLock(), False
        self._socket = socket.socket(socket.AF_UNIX)
        try:
            address.check_directory()
            self._socket.settimeout(protocol.REPLY_SECONDS)
            self._socket.connect(str(address.link_socket))
            protocol.send(self._socket, ["open", request])
            reply, self.descriptors = protocol.receive(self._socket, with_descriptors=True)
            self.welcome: dict[str, Any] = protocol.value_of(reply)
        except BaseException as error:
            raise self._broken(error)  # noqa: B904

    def _broken(self, error: BaseException) -> BaseException:
        """Close the link, whose next reply may belong to the request that was cut short."""
        self._socket.close()
        if not isinstance(error, OSError | EOFError):
            return error
        unreachable = ServerUnreachableError.on_port(self._port)
        unreachable.__cause__ = error
        return unreachable

    def call(self, name: str, /, **arguments: object) -> Any:
        with self._lock:
            if self._calling:
                raise ServerUnreachableError("The link is in the middle of another request.")
            try:
                self._calling = True
                protocol.send(self._socket, [name, arguments])
                reply, _ = protocol.receive(self._socket)
            except BaseException as error:
                raise self._broken(error)  # noqa: B904
            finally:
                self._calling = False
        return protocol.value_of(reply)

    def check(self) -> None:
        with self._lock:
            if self._socket.fileno() >= 0:
                # The server never speaks first, so a readable link is a closed one.
                poller = select.poll()
                poller.register(self._socket, select.POLLIN)
                if not poller.poll(0):
                    return
        raise ServerUnreachableError.on_port(self._port)

    def close(self) -> None:
        self._socket.close()


class LocalLink:
    def __init__(self, store: Store, visit: Visit) -> None:
        self._store = store
        self._visit = visit
        self._pid = os.getpid()
        self.welcome, self.descriptors = visit.welcome()

    def call(self, name: str, /, **arguments: object) -> Any:
        with self._store.lock:
            return self._visit.answer(name, arguments)

    def check(self) -> None:
        """The store lasts as long as the process."""

    def close(self) -> None:
        if self._pid == os.getpid():
            with self._store.lock:
                self._visit.end()
