"""A table of whole files of which some or all are objects in a store."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any

from feedline import storage
from feedline.blocks.block import Block
from feedline.blocks.column import Index
from feedline.draws import Draws
from feedline.plan.node import Pass
from feedline.plan.rows import Picked, Rows
from feedline.sources.images.tables import FileTable, Paths, Stored
from feedline.storage.prefetch import Prefetcher, Requests, cancel
from feedline.storage.stores import origin_of, store_of

# Where sizes were not listed, a row counts as the largest of the recent ones.
_FIRST_GUESS_BYTES, _FORGETTING = 1 << 20, 0.95


def file_table(
    paths: Sequence[Paths], columns: Sequence[Stored], sizes: Index | None = None, **more: Any
) -> FileTable:
    """`sizes` gives each row's bytes, if known. `decrypt` is left to read the files by itself."""
    origins = {origin_of(url) for each in paths for url in each.urls()}
    if not origins or more.get("decrypt"):
        return FileTable(paths, columns, **more)
    return ObjectTable(origins, sizes, paths, columns, **more)


class ObjectTable(FileTable):
    def __init__(self, origins: set[str], sizes: Index | None, *given: Any, **more: Any) -> None:
        super().__init__(*given, **more)
        self._stores = {origin: store_of(origin) for origin in origins}
        self._sizes, self._guess = sizes, float(_FIRST_GUESS_BYTES)

    def size(self, row: int) -> int:
        return int(self._guess if self._sizes is None else self._sizes[row])

    def start(self, row: int) -> Requests:
        return [self._start(paths[row], self.size(row)) for paths in self._paths]

    def _start(self, path: str, size: int) -> Future[bytes]:
        if storage.is_url(path):
            return self._stores[origin_of(path)].read(path, size)
        done: Future[bytes] = Future()
        try:
            done.set_result(storage.read(path))
        except OSError as error:
            done.set_exception(error)
        return done

    def fetch(self, picks: Index) -> Block:
        return self.gather(picks, [self.start(row) for row in picks.tolist()])

    def gather(self, picks: Index, started: Sequence[Requests]) -> Block:
        def contents(column: int, paths: Sequence[str]) -> Iterator[bytes]:
            for requests in started[: len(paths)]:
                data = requests[column].result()
                self._guess = max(self._guess * _FORGETTING, len(data) * len(requests))
                yield data

        block = self._assemble(picks, contents)
        cancel(started[len(block) :])
        return block

    def in_order(self, order: Index, at: Pass, draws: Callable[[Index], Draws]) -> Rows:
        if at.run.probing:
            return Picked(self, order)
        at.run.hints.downloads = True
        return _ReadAhead(self, order, at.run.workers)


class _ReadAhead(Picked):
    def __init__(self, table: ObjectTable, order: Index, workers: int) -> None:
        super().__init__(table, order)
        self._table = table
        self._prefetcher = Prefetcher(
            len(order),
            lambda position: table.start(order[position]),
            lambda position: table.size(order[position]),
            workers,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy serves one task, and could not use the rows after it.
        return Picked, (self._table, self._order)

    def expect(self, picks: Index) -> None:
        self._prefetcher.expect(picks)

    def fetch(self, picks: Index) -> Block:
        return self._table.gather(self._order[picks], self._prefetcher.take(picks.tolist()))
