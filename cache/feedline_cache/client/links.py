"""How a client reaches a session: through a server's socket, or by plain calls in this process."""

import dataclasses
import os
import select
import socket
import threading
import time
import uuid
import weakref
from dataclasses import dataclass
from typing import Any, Protocol

from feedline_cache import protocol
from feedline_cache.address import Address
from feedline_cache.errors import ServerRunningError, ServerUnreachableError
from feedline_cache.server.launch import start_server
from feedline_cache.server.options import ServerOptions
from feedline_cache.store.memory import Budget
from feedline_cache.store.sessions import Store
from feedline_cache.store.visit import Opening, Visit


@dataclass(frozen=True)
class TableSpec:
    """What names a table, and how to make it if the session has none.

    `version` maps the parts of whatever makes the rows to their digests. A mappable table has
    `rows`; a stream has `files` instead. `size` is in MiB, and 0 sets no limit. `replaces` is
    a version that this client is about to leave, and that should go once nobody uses it.
    """

    identity: str
    version: dict[str, str]
    rows: int | None = None
    files: int = 0
    size: int = 0
    spilling: bool = False
    replaces: dict[str, str] | None = dataclasses.field(default=None, compare=False)

    def request(self, session: int | str, keep: bool) -> dict[str, Any]:
        extra = {"protocol_version": protocol.VERSION, "session": session, "keep": keep}
        return dataclasses.asdict(self) | extra | {"replaces": self.replaces or {}}


class Link(Protocol):
    """One client's line to one table. Any thread may use it."""

    welcome: dict[str, Any]
    descriptors: list[int]

    def call(self, name: str, **arguments: object) -> Any: ...

    def check(self) -> None:
        """Raise if the other side is gone."""

    def close(self) -> None: ...


class Session(Protocol):
    @property
    def key(self) -> int | str: ...

    def connect(self, spec: TableSpec) -> Link: ...


@dataclass(frozen=True)
class ServerSession:
    """A session of a server, by id or by name. A named one is made on first use.

    With `idle_timeout`, a server is started if none runs, and exits once idle for that long.
    """

    address: Address
    key: int | str
    keep: bool = False
    idle_timeout: float | None = None

    def connect(self, spec: TableSpec) -> Link:
        deadline = time.monotonic() + protocol.REPLY_SECONDS
        while True:
            try:
                return _SocketLink(self.address, spec.request(self.key, self.keep))
            except ServerUnreachableError:
                if self.idle_timeout is None or time.monotonic() > deadline:
                    raise
            self._start_server()

    def _start_server(self) -> None:
        """Start a server, unless another process is doing so or one is on its way out."""
        import filelock

        self.address.create_directory()
        try:
            with filelock.FileLock(self.address.file("start"), timeout=0, mode=0o600):
                start_server(self.address, ServerOptions(idle_timeout=self.idle_timeout))
        except (filelock.Timeout, ServerRunningError):
            time.sleep(0.05)


class _SocketLink:
    def __init__(self, address: Address, request: dict[str, Any]) -> None:
        self._port = address.port
        self._lock = threading.Lock()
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

    def call(self, name: str, **arguments: object) -> Any:
        with self._lock:
            try:
                protocol.send(self._socket, [name, arguments])
                reply, _ = protocol.receive(self._socket)
            except BaseException as error:
                raise self._broken(error)  # noqa: B904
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


class LocalSession:
    """A session in this process. In any other process, it is that process's own, and empty."""

    def __init__(self, name: str | None = None) -> None:
        self.key = name or uuid.uuid4().hex
        self._store: Store | None = None
        self._pid = 0
        _local_sessions[self.key] = self

    def __reduce__(self) -> tuple[object, ...]:
        return _local_session, (self.key,)

    def connect(self, spec: TableSpec) -> Link:
        with _shared.lock:
            if self._store is None or self._pid != os.getpid():
                self._store, self._pid = Store(_shared.budget()), os.getpid()
                weakref.finalize(self, _destroy, self._store, self._pid)
        with self._store.lock:
            opening = Opening(self._store, hang_up=lambda: None)
            return _LocalLink(self._store, opening.open(**spec.request(self.key, keep=True)))


class _LocalLink:
    def __init__(self, store: Store, visit: Visit) -> None:
        self._store = store
        self._visit = visit
        self._pid = os.getpid()
        self.welcome, self.descriptors = visit.welcome()

    def call(self, name: str, **arguments: object) -> Any:
        with self._store.lock:
            return self._visit.answer(name, arguments)

    def check(self) -> None:
        """The store lasts as long as the process."""

    def close(self) -> None:
        if self._pid == os.getpid():
            with self._store.lock:
                self._visit.end()


class _Shared:
    """What the local sessions of one process have in common."""

    def __init__(self) -> None:
        self.reset()
        os.register_at_fork(after_in_child=self.reset)

    def reset(self) -> None:
        self.lock = threading.Lock()
        self._budget: Budget | None = None

    def budget(self) -> Budget:
        self._budget = self._budget or Budget()
        return self._budget


_shared = _Shared()
_local_sessions: "weakref.WeakValueDictionary[str, LocalSession]" = weakref.WeakValueDictionary()


def _local_session(name: str) -> LocalSession:
    return _local_sessions.get(name) or LocalSession(name)


def _destroy(store: Store, pid: int) -> None:
    if pid == os.getpid():  # a forked child must leave its parent's index alone
        with store.lock:
            for session in list(store.sessions.values()):
                store.destroy_session(session)
