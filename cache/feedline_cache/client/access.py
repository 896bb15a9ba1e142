"""What a table needs from the place that holds its rows, be it mapped memory or another host."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from feedline_cache import protocol
from feedline_cache.client.arrays import Arrays, Part
from feedline_cache.store.index import Integers

MAX_CALL_ROWS = 1 << 20  # keeps a request under the protocol's limit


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


@dataclass(frozen=True)
class Options:
    """How one client moves rows.

    On this host, at most `connections` blocks are written at once, and the first `prefetch`
    spilled rows of a read are requested from the disk before they are touched. From another host,
    at most `connections` carry rows at once, and each asks for `prefetch` rows at a time.
    With `outlive`, mapped rows can still be read once the server or the session is gone.
    """

    connections: int = 12
    prefetch: int = 20
    outlive: bool = False


class Access(Protocol):
    """One process's use of one table. Any thread may use it."""

    welcome: dict[str, Any]
    """The server's reply to the opening."""
    header: Integers
    """The index's header, no older than the last request."""
    longest_pause: float
    """Seconds between looks at a table that is slow to change."""

    def call(self, name: str, /, **arguments: object) -> Any:
        """Make a request of the table's `Visit`."""

    def refresh(self) -> None:
        """Bring `header` up to date."""

    def file_ends(self) -> Integers:
        """The rows up to the end of each file that `header` counts as ended."""

    def holds(self, rows: Integers) -> NDArray[np.bool_]: ...

    def read(self, rows: Integers) -> list[Part]: ...

    def read_bytes(self, rows: list[int]) -> list[memoryview] | None:
        """Rows that are each one uint8 vector, counted as hits, or None unless all are stored."""

    def store(self, rows: Integers, arrays: Arrays, checked: bool) -> None:
        """Store distinct rows, in memory while they fit and then on disk."""

    def count(self, hits: int, misses: int) -> None:
        """Hits alone are counted before their rows are read."""

    def spoil(self) -> None: ...

    def close(self) -> None: ...
