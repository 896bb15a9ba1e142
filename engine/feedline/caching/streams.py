"""A stream through a cache: one client stores all its files in order, and all read behind it."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from typing import Any

import numpy as np

from feedline.blocks.block import Block, join
from feedline.blocks.column import Index
from feedline.caching.columns import encode
from feedline.caching.recipe import Recipe
from feedline.caching.repeatable import SAMPLE_ROWS
from feedline.caching.stamps import edited_since
from feedline.caching.stored import StoredRows
from feedline.caching.watch import Watch
from feedline.execution.stage import computed
from feedline.operators.source import StreamedSource
from feedline.plan.node import Pass
from feedline.plan.readers import StreamReader
from feedline.plan.rows import Rows, Site, Swap, between, fetch, joined, numbered
from feedline.runtime.run import Run
from feedline_cache import CacheError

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

    def sections(self, file: int, run: Run) -> Index | None:
        return self.original.sections(file, run)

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

    def __init__(self, stream: CachedStream, watch: Watch, run: Run) -> None:
        self.table = table = watch.table
        self.stored = StoredRows(stream.recipe.cache, table)
        self._watch = watch
        self.idle = threading.Event()
        self.idle.set()
        self.stream, self.run = stream, run
        self._progress = threading.Event()
        self._failure: BaseException | None = None
        self._lock = threading.Lock()
        self._unserved = 0
        if not table.complete and not table.stored_rows:
            stream.recipe.check_repeatable(self._sample)

    def _sample(self, at: Pass) -> Block:
        parts = between(self.stream.original.read_pass(0, at), 0, SAMPLE_ROWS)
        return join([fetch(part, np.arange(len(part))) for part in parts])

    def read(self, file: int) -> Iterator[Rows]:
        given, waits = 0, self.table.pauses()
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
                    yield _Stored(self, file, start, given, stop)
                    given, waits = stop - start, self.table.pauses()
                if file < len(ends):
                    return
            if failure:
                raise failure
            self.run.check_running()
            self._progress.wait(next(waits))

    def _take_over(self) -> None:
        if self.idle.is_set() and not self._failure and self.table.become_filler():
            self.idle.clear()
            try:
                self.run.spawn("cache-fill", self._work)
            except BaseException:
                self.table.resign()
                raise

    def _work(self) -> None:
        try:
            stored, ends = self.table.stored_rows, self.table.file_ends()
            skipped = stored - (int(ends[-1]) if len(ends) else 0)
            for file in range(len(ends), len(self.stream.files)):
                self._store(self.stream.compute(file, self.run, skipped))
                skipped = 0
            self._watch.settle()
        except BaseException as error:
            self._failure = error
        finally:
            self.table.resign()
            self.idle.set()
            self._progress.set()

    def _store(self, parts: Iterator[Rows]) -> None:
        with closing(computed(self.run, self.stream.recipe.cache, parts)) as blocks:
            for block in blocks:
                with self._lock:
                    self._unserved += len(block)
                checked = self.stream.recipe.check(self.run, self._watch)
                self.table.count(misses=len(block))
                self.table.append(len(block), encode(block), checked)
                self._progress.set()
        self.table.end_file()
        self._progress.set()

    def hits_among(self, rows: int) -> int:
        """Rows are hits, except as many as this iterator computed itself."""
        with self._lock:
            own = min(rows, self._unserved)
            self._unserved -= own
        return rows - own


class _Stored(Rows):
    """The rows of a file from its `skipped`th on, given where it starts in the table."""

    def __init__(self, fill: _Fill, file: int, start: int, skipped: int, stop: int) -> None:
        super().__init__(stop - start - skipped)
        self._fill, self._file, self._first, self._skipped = fill, file, start + skipped, skipped

    def site(self, picks: Index) -> Site:
        cache = self._fill.stored.cache
        return Site.WORKER if cache.remote and not cache.fallback else Site.DRIVER

    def with_inputs(self, picks: Index, swap: Swap) -> Rows:
        return self._reading(picks)

    def _reading(self, picks: Index) -> Rows:
        hits = self._fill.hits_among(len(picks))
        return _Reading(self._fill.stored, self._first, len(self), hits)

    def fetch(self, picks: Index) -> Block:
        with self._fill.stored.cache.unless_lost():
            return self._reading(picks).fetch(picks)
        return self._recomputed.fetch(picks)

    @cached_property
    def _recomputed(self) -> Rows:
        """Unlike mapped rows, a remote server's go with it."""
        parts = self._fill.stream.compute(self._file, self._fill.run, self._skipped)
        return joined(list(between(parts, 0, len(self))))

    def describe(self, row: int) -> str:
        return f"row {self._skipped + row} of {self._fill.stream.files[self._file]}"


class _Reading(Rows):
    """One fetch of stored rows, which any host can make."""

    def __init__(self, stored: StoredRows, first: int, count: int, hits: int) -> None:
        super().__init__(count)
        self._stored, self._first, self._hits = stored, first, hits

    def fetch(self, picks: Index) -> Block:
        self._stored.table.count(hits=self._hits)
        self._hits = 0
        return self._stored.fetch(picks + self._first)
