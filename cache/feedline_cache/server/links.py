"""The socket on which local clients get a table's descriptors and say what they have written.

A link lasts as long as its client uses the table, so its closing tells either side that the other
is gone. Clients wait for rows by watching the mapped index: no request ever blocks.
"""

import contextlib
import logging
import os
import socket
import threading
from collections.abc import Callable
from pathlib import Path

from feedline_cache import protocol
from feedline_cache.errors import CacheError
from feedline_cache.store.requests import dispatch, require
from feedline_cache.store.sessions import Store
from feedline_cache.store.visit import Opening, Visit

log = logging.getLogger("feedline_cache")


class LinkServer:
    """Serves each link on a thread of its own. Call `accept` whenever `listener` is readable."""

    def __init__(self, store: Store, path: Path, on_departure: Callable[[], None]) -> None:
        self._store = store
        self._path = path
        self._on_departure = on_departure
        self._threads: dict[socket.socket, threading.Thread] = {}
        path.unlink(missing_ok=True)
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(path))
        self.listener.listen(socket.SOMAXCONN)

    @property
    def in_use(self) -> bool:
        return bool(self._threads)

    def accept(self) -> None:
        link, _ = self.listener.accept()
        thread = threading.Thread(target=self._serve, args=(link,), name="feedline-cache-link")
        self._threads[link] = thread
        thread.start()

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        self.listener.close()
        for link, thread in self._threads.copy().items():
            _hang_up(link)
            thread.join()

    def _serve(self, link: socket.socket) -> None:
        visit: Visit | None = None
        try:
            name, arguments = _next_request(link)
            with self._store.lock:
                visit = dispatch(Opening(self._store, lambda: _hang_up(link)), name, arguments)
                assert visit is not None
                welcome, descriptors = visit.welcome()
            try:
                protocol.send(link, {"value": welcome}, descriptors)
            finally:
                for descriptor in descriptors:
                    os.close(descriptor)
            while True:
                protocol.send(link, self._answer(visit, *_next_request(link)))
        except CacheError as error:
            log.warning("Refused a client: %s", error)
            with contextlib.suppress(OSError):
                protocol.send(link, protocol.failure(error))
        except (EOFError, ConnectionError):
            log.debug("A client left")
        finally:
            if visit:
                with self._store.lock:
                    visit.end()
            link.close()
            del self._threads[link]
            self._on_departure()

    def _answer(self, visit: Visit, name: object, arguments: object) -> object:
        try:
            with self._store.lock:
                return {"value": visit.answer(name, arguments)}
        except CacheError as error:
            return protocol.failure(error)


def _next_request(link: socket.socket) -> tuple[object, object]:
    message, _ = protocol.receive(link)
    require(isinstance(message, list) and len(message) == 2, "A request is [name, arguments].")
    return message[0], message[1]


def _hang_up(link: socket.socket) -> None:
    with contextlib.suppress(OSError):  # it may have closed already
        link.shutdown(socket.SHUT_RDWR)
