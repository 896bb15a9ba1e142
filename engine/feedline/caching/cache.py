"""`DatasetCache`: where a step's rows are kept."""

from __future__ import annotations

import copy
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, Self

from feedline import arguments
from feedline.caching.errors import LOST, NotCacheableError
from feedline_cache import CacheError, address
from feedline_cache.client import (
    CacheStat,
    LocalSession,
    Options,
    RemoteSession,
    ServerSession,
    Session,
    Table,
    TableSpec,
)
from feedline_cache.options import DEFAULT_IDLE_SECONDS

logger = logging.getLogger("feedline")


class DatasetCache:
    """Keeps the output of the source or `map` that takes it as `cache=`, in a server's session.

    One object serves one pipeline. Nothing contacts the server until that pipeline runs.
    `size` is in MiB, and 0 sets no limit. With `fallback`, losing the server or the session is a
    warning, and rows are computed instead.

    A server on another host takes `certificate`, a PEM file that it must match, and `token`: the
    secret itself, a `Path` that holds it, or by default FEEDLINE_CACHE_TOKEN.
    """

    def __init__(
        self,
        session_id: int,
        size: int = 0,
        spilling: bool = False,
        hostname: str | None = None,
        port: int | None = None,
        num_connections: int | None = None,
        prefetch_size: int | None = None,
        *,
        fallback: bool = False,
        certificate: arguments.PathArgument | None = None,
        token: arguments.PathArgument | None = None,
    ) -> None:
        self.session_id = arguments.integer("session_id", session_id, 1, 2**32 - 1)
        self.size = arguments.integer("size", size, 0, 2**64 - 1)
        self.spilling = arguments.flag("spilling", spilling)
        self.fallback = arguments.flag("fallback", fallback)
        self.num_connections = _count("num_connections", num_connections, 12)
        self.prefetch_size = _count("prefetch_size", prefetch_size, 20)
        if port is not None:
            port = arguments.integer("port", port, address.PORTS[0], address.PORTS[-1])
        if hostname is not None:
            arguments.instance("hostname", hostname, str)
        if certificate is not None:
            certificate = arguments.path("certificate", certificate)
        if not isinstance(token, str | os.PathLike | None):  # its value stays out of the message
            raise TypeError(f"token must be a string or a path, not {type(token).__name__}")
        server = address.locate(hostname, port, certificate, token)
        self.hostname, self.port = address.LOCAL_HOST, server.port
        self._session: Session
        if isinstance(server, address.Address):
            self._session = ServerSession(server, self.session_id)
        else:
            self.hostname, self._session = server.host, RemoteSession(server, self.session_id)
        self._identity: str | None = None
        self._table: Table | None = None
        self._warned: set[str] = set()

    @classmethod
    def local(cls, size: int = 0, spilling: bool = False) -> Self:
        """A cache in this process's memory, which needs no server and goes with this object."""
        cache = cls(1, size, spilling, address.LOCAL_HOST, address.PORTS[0])
        del cache.session_id, cache.hostname, cache.port
        cache._session = LocalSession()
        return cache

    @classmethod
    def shared(
        cls,
        name: str,
        size: int = 0,
        spilling: bool = False,
        keep: bool = False,
        *,
        hostname: str | None = None,
        port: int | None = None,
        num_connections: int | None = None,
        prefetch_size: int | None = None,
        idle_timeout: float = DEFAULT_IDLE_SECONDS,
        fallback: bool = False,
        certificate: arguments.PathArgument | None = None,
        token: arguments.PathArgument | None = None,
    ) -> Self:
        """A cache in the session of this name, shared by all of this user's processes.

        A server on this host is started if none runs. Unless `keep` is set, it drops the session
        after `idle_timeout` seconds with no client, and exits once it has no session.
        """
        if not arguments.instance("name", name, str).strip() or name.lstrip("-").isdecimal():
            raise ValueError(f"name must be neither blank nor a number, not {name!r}")
        settings = size, spilling, hostname, port, num_connections, prefetch_size
        cache = cls(1, *settings, fallback=fallback, certificate=certificate, token=token)
        del cache.session_id
        keep = arguments.flag("keep", keep)
        idle = arguments.number("idle_timeout", idle_timeout, 0.1, 1e9)
        match cache._session:
            case ServerSession(server):
                cache._session = ServerSession(server, name, keep, idle)
            case RemoteSession(endpoint):
                cache._session = RemoteSession(endpoint, name, keep)
        return cache

    def get_stat(self) -> CacheStat:
        """Rows and bytes stored, and the hits and misses of all processes together."""
        if self._table is None:
            raise CacheError("this cache is not in use yet; iterate over its pipeline first")
        return self._table.stat()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_table": None}

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def open(
        self, identity: str, version: dict[str, str], rows: int | None = None, files: int = 0
    ) -> Table:
        """The table for one iterator. The last one stays mapped, which spares page faults."""
        if self._identity not in (None, identity):
            raise NotCacheableError(
                "Cannot re-use a cache for a different tree: this DatasetCache already serves "
                "another pipeline. Make a second one; they may share a session"
            )
        previous = self._table.spec.version if self._table else None
        spec = TableSpec(identity, version, rows, files, self.size, self.spilling, previous)
        if (table := self._table) and table.spec == spec:
            with suppress(*LOST):
                table.retry()
                if not table.spoiled:
                    return table
        options = Options(self.num_connections, self.prefetch_size, self.fallback)
        table = Table(self._session, spec, options)
        if table.changed:
            logger.warning("The cache is being refilled. Changed: %s", ", ".join(table.changed))
        self._identity, self._table = identity, table
        return table

    def kept(self) -> Self | None:
        """A twin whose rows outlast every client, or None if they are only in this process."""
        if not isinstance(self._session, ServerSession | RemoteSession):
            return None
        twin = copy.copy(self)
        twin._session, twin.fallback = replace(self._session, keep=True), False
        return twin

    @property
    def table(self) -> Table | None:
        """The table that was opened last."""
        return self._table

    @property
    def remote(self) -> bool:
        """Whether other hosts can fill and read this cache."""
        return isinstance(self._session, RemoteSession)

    def __str__(self) -> str:
        return str(self._session)

    def warn_if_full(self, table: Table) -> None:
        if table.full and table.spec.rows:
            self._warn_once(
                "The cache is full: it holds %d of %d rows (%.0f%%), and the rest are computed "
                "in each epoch. Raise `size`, or pass spilling=True",
                table.stored_rows,
                table.spec.rows,
                100 * table.stored_rows / table.spec.rows,
            )

    @contextmanager
    def unless_lost(self) -> Iterator[None]:
        """With `fallback`, go on after this block if the server or the session is gone."""
        try:
            yield
        except LOST as error:
            if not self.fallback:
                raise
            self._warn_once("Computing rows without the cache. %s", str(error))

    def _warn_once(self, message: str, *values: object) -> None:
        if message not in self._warned:
            self._warned.add(message)
            logger.warning(message, *values)


def _count(name: str, value: object, default: int) -> int:
    return default if value is None else arguments.integer(name, value, 1, 2**31 - 1)
