"""A stream through a cache: one client stores all its files in order, and all read behind it."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np

from feedline.blocks.block import Block, join
from feedline.blocks.column import Index
from feedline.caching.columns import encode, read_block
from feedline.caching.recipe import Recipe
from feedline.caching.repeatable import SAMPLE_ROWS
from feedline.caching.stamps import edited_since
from feedline.execution.run import Run
from feedline.execution.stage import computed
from feedline.operators.source import StreamedSource
from feedline.plan.node import Pass
from feedline.plan.readers import StreamReader
from feedline.plan.rows import Rows, Site, between, fetch, numbered
from feedline_cache import CacheError
from feedline_cache.client import Table, pauses

# How long a pass that needed only some rows waits for its own fill of the others.
_LINGER_SECONDS = 1.0


class CachedStream(StreamReader):
    random_access = True

    def __init__(self, source: StreamedSource, recipe: Recipe) -> None:
        self.original, self.recipe = source.reader, recipe
        self.name, self.files = source.name, source.reader.files

    def column_names(self, run: Run) -> tuple[str, ...]:
        return self.recipe.column_names(run)

    def arguments(self) -> Any:
        return self.original.arguments()

    @property
    def countable(self) -> bool:
        return self.original.countable

    def _fill(self, run: Run) -> _Fill | None:
        """This iterator's view of the table, or None if it must do without one."""

        def start() -> _Fill | None:
            with self.recipe.cache.unless_lost():
                return _Fill(self, self.recipe.open(run, self.files, None, len(self.files)), run)
            return None

        return run.once((self, "fill"), start)

    def compute(self, file: int, run: Run, skipped: int) -> Iterator[Rows]:
        if skipped and edited_since(self.files[file], run.began):
            # Its later rows would not follow on from those that are stored.
            raise CacheError(f"{self.files[file]} was edited while it was being read; start again")
        at = Pass.of_epoch(run, 0)
        parts = numbered(self.original.read(file, run))
        return between((self.recipe.apply(part, at, start) for start, part in parts), skipped)

    def read(self, file: int, run: Run) -> Iterator[Rows]:
        given = 0
        if fill := self._fill(run):
            with self.recipe.cache.unless_lost():
                for part in fill.read(file):
                    given += len(part)
                    yield part
                return
        yield from self.compute(file, run, given)

    def count(self, file: int, run: Run) -> int:
        # Counting a file is quicker than waiting for it to be stored.
        fill = None if run.probing else self._fill(run)
        if fill and file < len(fill.table.file_ends()):
            return super().count(file, run)
        return self.original.count(file, run)

    def linger(self, run: Run) -> None:
        if not run.probing and (fill := self._fill(run)):
            run.once((self, "linger"), lambda: fill.idle.wait(_LINGER_SECONDS))


class _Fill:
    """Follows a table as it fills, and fills it in the background whenever nobody else does."""

    def __init__(self, stream: CachedStream, table: Table, run: Run) -> None:
        self.table = table
        self.idle = threading.Event()
        self.idle.set()
        self._stream, self._run = stream, run
        self._progress = threading.Event()
        self._failure: BaseException | None = None
        self._lock = threading.Lock()
        self._unserved = 0
        if not table.complete and not table.stored_rows:
            stream.recipe.check_repeatable(self._sample)

    def _sample(self, at: Pass) -> Block:
        parts = between(self._stream.original.read_pass(0, at), 0, SAMPLE_ROWS)
        return join([fetch(part, np.arange(len(part))) for part in parts])

    def read(self, file: int) -> Iterator[Rows]:
        given, waits = 0, pauses()
        while True:
            self._progress.clear()
            failure = self._failure
            if not failure and not self.table.complete:
                self._take_over()
            # In this order, the rows counted cannot lie beyond a file whose end is not yet known.
            stored, ends = self.table.stored_rows, self.table.file_ends().copy()
            if file <= len(ends):
                start = int(ends[file - 1]) if file else 0
                stop = int(ends[file]) if file < len(ends) else stored
                if start + given < stop:
                    yield _Stored(self, self._stream.files[file], start, given, stop)
                    given, waits = stop - start, pauses()
                if file < len(ends):
                    return
            if failure:
                raise failure
            self._run.check_running()
            self._progress.wait(next(waits))

    def _take_over(self) -> None:
        if self.idle.is_set() and not self._failure and self.table.become_filler():
            self.idle.clear()
            try:
                self._run.spawn("cache-fill", self._work)
            except BaseException:
                self.table.resign()
                raise

    def _work(self) -> None:
        try:
            ends = self.table.file_ends()
            skipped = self.table.stored_rows - (int(ends[-1]) if len(ends) else 0)
            for file in range(len(ends), len(self._stream.files)):
                self._store(self._stream.compute(file, self._run, skipped))
                skipped = 0
        except BaseException as error:
            self._failure = error
        finally:
            self.table.resign()
            self.idle.set()
            self._progress.set()

    def _store(self, parts: Iterator[Rows]) -> None:
        with closing(computed(self._run, self._stream.recipe.cache, parts)) as blocks:
            for block in blocks:
                with self._lock:
                    self._unserved += len(block)
                self._stream.recipe.note_computed(self._run)
                self.table.count(misses=len(block))
                self.table.append(len(block), encode(block))
                self._progress.set()
        self.table.end_file()
        self._progress.set()

    def count_served(self, rows: int) -> None:
        """Rows are hits, except as many as this iterator computed itself."""
        with self._lock:
            own = min(rows, self._unserved)
            self._unserved -= own
        self.table.count(hits=rows - own)


class _Stored(Rows):
    """The rows of a file from its `skipped`th on, given where it starts in the table."""

    def __init__(self, fill: _Fill, path: str, start: int, skipped: int, stop: int) -> None:
        super().__init__(stop - start - skipped)
        self._fill, self._path, self._first, self._skipped = fill, path, start + skipped, skipped

    def fetch(self, picks: Index) -> Block:
        block = read_block(self._fill.table, picks + self._first)
        self._fill.count_served(len(picks))
        return block

    def site(self, picks: Index) -> Site:
        return Site.DRIVER

    def describe(self, row: int) -> str:
        return f"row {self._skipped + row} of {self._path}"
