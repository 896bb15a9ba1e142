"""The three places where a session may be: this process, this host's server, or a remote one."""

import os
import threading
import time
import uuid
import weakref
from dataclasses import dataclass
from typing import Protocol

from feedline_cache import protocol
from feedline_cache.address import Address
from feedline_cache.client.access import Access, Options, TableSpec
from feedline_cache.client.attachment import Attachment
from feedline_cache.client.links import Link, LocalLink, SocketLink
from feedline_cache.errors import ServerRunningError, ServerUnreachableError
from feedline_cache.launch import start_server
from feedline_cache.options import ServerOptions
from feedline_cache.store.memory import Budget
from feedline_cache.store.sessions import Store
from feedline_cache.store.visit import Opening
from feedline_cache.tls import Endpoint


class Session(Protocol):
    def attach(self, spec: TableSpec, options: Options) -> Access: ...


@dataclass(frozen=True)
class RemoteSession:
    """A session of a server that is reached by TLS, by id or by name.

    With a `ticket`, it leads to the very table that the client with that ticket has open.
    """

    endpoint: Endpoint
    key: int | str
    keep: bool = False
    ticket: int = 0

    def __str__(self) -> str:
        return f"session {self.key!r} at {self.endpoint.grpc_target}"

    def attach(self, spec: TableSpec, options: Options) -> Access:
        from feedline_cache.client.remote import RemoteAccess

        return RemoteAccess(self.endpoint, spec.request(self.key, self.keep), self.ticket, options)


@dataclass(frozen=True)
class ServerSession:
    """A session of a server, by id or by name. A named one is made on first use.

    With `idle_timeout`, a server is started if none runs, and exits once idle for that long.
    """

    address: Address
    key: int | str
    keep: bool = False
    idle_timeout: float | None = None

    def __str__(self) -> str:
        return f"session {self.key!r} on port {self.address.port}"

    def attach(self, spec: TableSpec, options: Options) -> Access:
        return Attachment(self.connect(spec), options)

    def connect(self, spec: TableSpec) -> Link:
        deadline = time.monotonic() + protocol.REPLY_SECONDS
        while True:
            try:
                return SocketLink(self.address, spec.request(self.key, self.keep))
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


class LocalSession:
    """A session in this process. In any other process, it is that process's own, and empty."""

    def __init__(self, name: str | None = None) -> None:
        self.key = name or uuid.uuid4().hex
        self._store: Store | None = None
        self._pid = 0
        _local_sessions[self.key] = self

    def __reduce__(self) -> tuple[object, ...]:
        return _local_session, (self.key,)

    def __str__(self) -> str:
        return "local"

    def attach(self, spec: TableSpec, options: Options) -> Access:
        return Attachment(self.connect(spec), options)

    def connect(self, spec: TableSpec) -> Link:
        with _shared.lock:
            if self._store is None or self._pid != os.getpid():
                self._store, self._pid = Store(_shared.budget()), os.getpid()
                weakref.finalize(self, _destroy, self._store, self._pid)
        with self._store.lock:
            opening = Opening(self._store, hang_up=lambda: None)
            return LocalLink(self._store, opening.open(**spec.request(self.key, keep=True)))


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
