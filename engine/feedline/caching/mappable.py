"""A random-access source through a cache: rows are computed when they are first asked for."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import Any

import numpy as np

from feedline.blocks.block import Block, interleave
from feedline.blocks.column import Index
from feedline.caching.columns import decode, encode
from feedline.caching.errors import LOST
from feedline.caching.recipe import Recipe
from feedline.caching.repeatable import SAMPLE_ROWS
from feedline.caching.stored import StoredRows
from feedline.caching.watch import Watch
from feedline.draws import Draws
from feedline.operators.source import IndexedSource
from feedline.plan.node import Pass
from feedline.plan.readers import IndexedReader, Table
from feedline.plan.rows import Picked, Rows, Site, Swap, fetch
from feedline.runtime.run import Run


class CachedRows(IndexedReader):
    def __init__(self, source: IndexedSource, recipe: Recipe) -> None:
        self.source, self.recipe = source, recipe
        self.name, self.may_be_empty = source.name, source.reader.may_be_empty

    def column_names(self, run: Run) -> tuple[str, ...]:
        return self.recipe.column_names(run)

    def arguments(self) -> Any:
        return self.source.reader.arguments()

    def open(self, run: Run) -> Table:
        return _CachedTable(self.source, self.recipe, run)


class _CachedTable(Table):
    def __init__(self, source: IndexedSource, recipe: Recipe, run: Run) -> None:
        self._source, self._recipe, self._run = source, recipe, run
        self._original = source.table(run)
        super().__init__(len(self._original))
        self._lower: Rows | None = None
        self._watch: Watch | None = None
        self._through: _Through | None = None

    def labels(self, column: str) -> Index | None:
        return self._original.labels(column)

    def describe(self, row: int) -> str | None:
        return self._original.describe(row)

    def expect(self, picks: Index) -> None:
        assert self._lower is not None
        with suppress(*LOST):
            if self._through:
                picks = picks[~self._through.stored.table.holds(picks)]
            if len(picks):
                self._lower.expect(picks)

    def site(self, picks: Index) -> Site:
        return Site.WORKER if self._through and self._recipe.cache.remote else Site.DRIVER

    def with_inputs(self, picks: Index, swap: Swap) -> Rows:
        assert self._through
        return self._through.with_inputs(picks, swap)

    def _source_rows(self, at: Pass) -> Rows:
        return self._original.in_order(np.arange(len(self)), at, partial(self._source.draws, at))

    def in_order(self, order: Index, at: Pass, draws: Callable[[Index], Draws]) -> Rows:
        # Not sooner: a getter that only counts rows needs no server.
        self._run.once((self, "open"), partial(self._open, at))
        self._warn_if_full()
        if self._watch and (self._watch.table.complete or self._watch.table.full):
            self._watch.settle()
        return Picked(self, order)

    def _warn_if_full(self) -> None:
        """Called between passes, when no write in flight would be missing from the count."""
        if self._through:
            with suppress(*LOST):
                self._recipe.cache.warn_if_full(self._through.stored.table)

    def _open(self, at: Pass) -> None:
        self._lower = self._recipe.apply(self._source_rows(at), at)
        self._run.on_close(self._warn_if_full)
        with self._recipe.cache.unless_lost():
            self._watch = watch = self._recipe.open(self._run, self._original.files(), len(self))
            stored = StoredRows(self._recipe.cache, watch.table)
            self._through = _Through(
                stored, self._lower, partial(self._recipe.check, self._run, watch)
            )
            if len(self) and not watch.table.stored_rows:
                sample = np.arange(min(SAMPLE_ROWS, len(self)))
                self._recipe.check_repeatable(lambda trial: fetch(self._source_rows(trial), sample))

    def fetch(self, picks: Index) -> Block:
        assert self._lower is not None
        return (self._through or self._lower).fetch(picks)


class _Through(Rows):
    """Stored rows, or else `lower`'s, which are stored too once `check` was called."""

    def __init__(self, stored: StoredRows, lower: Rows | None, check: Callable[[], bool]) -> None:
        super().__init__(len(stored))
        self.stored, self._lower, self._check = stored, lower, check

    def with_inputs(self, picks: Index, swap: Swap) -> Rows:
        """A worker gets the means to compute only what it may have to. It checks nothing."""
        if not self.stored.cache.fallback:
            picks = picks[~self.stored.table.holds(picks)]
        with suppress(*LOST):
            if not self.stored.table.complete:
                self._check()
        assert self._lower is not None
        return _Through(self.stored, swap(self._lower, picks) if len(picks) else None, bool)

    def fetch(self, picks: Index) -> Block:
        with self.stored.cache.unless_lost():
            return self._fetch(picks)
        return self._compute(picks)

    def _compute(self, rows: Index) -> Block:
        assert self._lower is not None
        return fetch(self._lower, rows)

    def _fetch(self, picks: Index) -> Block:
        table = self.stored.table
        pieces: list[tuple[Index, Block]] = []
        with closing(table.missing(picks)) as missing:
            for numbers in missing:
                # In the order asked for, so that a failure spares the rows before it.
                places = np.flatnonzero(np.isin(picks, numbers))
                firsts = np.sort(np.unique(picks[places], return_index=True)[1])
                rows = picks[places[firsts]]
                block = self._compute(rows)
                if len(block) and not table.full:
                    table.write(rows[: len(block)], arrays := encode(block), self._check())
                    # Encoding has packed the rows, which later steps then need not do again.
                    block = decode(arrays).or_failure(block.failure)
                if block.failure:
                    end, failure = places[firsts[len(block)]], block.failure
                    break
                if len(rows) < len(places):
                    block = block.take(np.argsort(rows)[numbers.searchsorted(picks[places])])
                pieces.append((places, block))
            else:
                return _with_stored(pieces, self.stored, picks)
        return (self._fetch(picks[:end]) if end else Block()).or_failure(failure)


def _with_stored(pieces: list[tuple[Index, Block]], stored: StoredRows, picks: Index) -> Block:
    """The rows just computed, with the others read from the table."""
    if not pieces:
        return stored.fetch(picks)
    rest = np.delete(np.arange(len(picks)), np.concatenate([places for places, _ in pieces]))
    if len(rest):
        pieces.append((rest, stored.fetch(picks[rest])))
    return interleave(pieces)
