"""The store: sessions, each with its tables and the clients that use them."""

import itertools
import logging
import secrets
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import platformdirs

from feedline_cache.errors import CacheError, CacheGoneError
from feedline_cache.store import index
from feedline_cache.store.memory import Budget
from feedline_cache.store.table import StoredTable

log = logging.getLogger("feedline_cache")

MAX_SESSIONS = 4096
MAX_TABLES = 1024  # each holds up to five descriptors
MAX_NAME_LENGTH = 1024
_MAKE_ROOM = "Destroy unused sessions with `feedline-cache -d`."


class User(Protocol):
    """A client that has a table open."""

    def counts(self) -> tuple[int, int]: ...

    def evict(self) -> None: ...


@dataclass
class Session:
    id: int
    name: str | None
    keep: bool
    tables: dict[StoredTable, set[User]] = field(default_factory=dict)
    last_used: float = field(default_factory=time.monotonic)

    def describe_table(self, table: StoredTable) -> dict[str, Any]:
        description = table.describe()
        for user in list(self.tables[table]):
            hits, misses = user.counts()
            description["hits"] += hits
            description["misses"] += misses
        return description

    def describe(self) -> dict[str, Any]:
        caches = [self.describe_table(table) for table in self.tables]
        return {"id": self.id, "name": self.name, "keep": self.keep, "caches": caches}

    def drop_if_replaced(self, table: StoredTable) -> None:
        if table.replaced and not self.tables[table]:
            del self.tables[table]
            table.close()

    def find_table(self, identity: str, version: dict[str, str]) -> StoredTable | None:
        for table in self.tables:
            sound = not table.index.header[index.SPOILED]
            if sound and (table.identity, table.version) == (identity, version):
                return table
        return None

    def make_way(self, identity: str, version: dict[str, str]) -> list[str]:
        """Drop the unused tables that a new version replaces; name the parts that have changed."""
        older = [table for table in self.tables if table.identity == identity]
        for table in older:
            table.replaced |= not self.tables[table]
            self.drop_if_replaced(table)
        changes = [{part for part, _ in each.version.items() ^ version.items()} for each in older]
        closest = min(changes, key=len) if changes else set()
        return sorted(closest)


class Store:
    """Every method expects its caller to hold `lock`, and none of them waits."""

    def __init__(
        self, budget: Budget, spill_directory: Path | None = None, max_lease: int = 4 << 30
    ) -> None:
        self.budget = budget
        self.max_lease = max_lease
        self.lock = threading.RLock()
        self.sessions: dict[int, Session] = {}
        self.serial_numbers = itertools.count(1)
        self._spill_directory = spill_directory

    def create_session(self, name: str | None = None) -> Session:
        """Start a session. A named one lapses when idle, unless a client asks to keep it."""
        if len(self.sessions) >= MAX_SESSIONS:
            raise CacheError(f"A server holds at most {MAX_SESSIONS} sessions. {_MAKE_ROOM}")
        if len(name or "") > MAX_NAME_LENGTH:
            raise CacheError(f"A session's name has at most {MAX_NAME_LENGTH} characters.")
        session_id = 0
        while not session_id or session_id in self.sessions:
            session_id = secrets.randbits(32)
        session = self.sessions[session_id] = Session(session_id, name, keep=name is None)
        log.info("Created session %d", session_id)
        return session

    def find_session(self, key: int | str, create_named: bool = False) -> Session:
        for session in self.sessions.values():
            if key in (session.id, session.name):
                return session
        if create_named and isinstance(key, str):
            return self.create_session(key)
        raise CacheGoneError(
            f"Cache session {key!r:.200} is not found: it was never made, or it is gone. "
            "Make one with `feedline-cache -g`."
        )

    def destroy_session(self, session: Session) -> None:
        for table, users in list(session.tables.items()):
            table.index.header[index.DESTROYED] = 1
            table.replaced = True
            session.drop_if_replaced(table)
            for user in list(users):
                user.evict()
        del self.sessions[session.id]
        log.info("Destroyed session %d", session.id)

    def expire_sessions(self, idle_seconds: float) -> float | None:
        """Destroy the sessions that have lapsed, and return the seconds until the next will."""
        remaining = []
        for session in list(self.sessions.values()):
            if not session.keep and not any(session.tables.values()):
                left = session.last_used + idle_seconds - time.monotonic()
                if left > 0:
                    remaining.append(left)
                else:
                    self.destroy_session(session)
        return min(remaining, default=None)

    def create_table(
        self,
        identity: str,
        version: dict[str, str],
        rows: int | None,
        files: int,
        limit: int,
        spilling: bool,
        leaving: int,
    ) -> StoredTable:
        """`leaving` is the bytes of older versions, which come free as their clients move on."""
        if sum(len(session.tables) for session in self.sessions.values()) >= MAX_TABLES:
            raise CacheError(f"A server holds at most {MAX_TABLES} caches. {_MAKE_ROOM}")
        room = self.budget.cap - self.budget.used + leaving
        if limit > room:
            raise CacheError(
                f"A cache of size={limit >> 20} MiB does not fit: {room >> 20} MiB of the memory "
                "cap are left. Lower `size`, or pass 0 to use what there is."
            )
        try:
            spill_directory = self._prepare_spill_directory() if spilling else None
            table_id = next(self.serial_numbers)
            return StoredTable(
                table_id, identity, version, rows, files, limit, spill_directory, self.budget
            )
        except (OSError, MemoryError) as error:
            raise CacheError(f"The files of a new cache cannot be made: {error}.") from error

    def _prepare_spill_directory(self) -> Path:
        return self._spill_directory or platformdirs.user_cache_path("feedline", ensure_exists=True)
