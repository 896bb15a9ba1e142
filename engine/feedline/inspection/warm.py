"""Fills a pipeline's caches with every row of their sources, and keeps them."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

from feedline.caching.cache import DatasetCache
from feedline.caching.indexable import CachedDataset
from feedline.caching.node import Cached
from feedline.execution.stage import Stage
from feedline.execution.workers import start_run
from feedline.inspection.terminal import size_text
from feedline.inspection.whole import whole
from feedline.plan.node import Node, Pass
from feedline.runtime.pace import Pace
from feedline_cache import CacheError, CacheFullError
from feedline_cache.client import Table

_ITEMS_AT_ONCE = 16


@dataclass(frozen=True)
class Filling:
    """Iterating over `steps` does the work. The table tells how far it has got."""

    cache: DatasetCache
    steps: Iterator[None]

    def __iter__(self) -> Iterator[Table]:
        for _ in self.steps:
            table = self.cache.table
            assert table is not None
            if table.full and not table.complete:
                raise CacheFullError(_does_not_fit(table))
            yield table


def fillings(data: Node | CachedDataset) -> list[Filling]:
    """One for each cache. Any that cannot be warmed is refused before the first is filled."""
    if isinstance(data, CachedDataset):
        twin = copy.copy(data)
        twin.cache, twin.transform = _kept(data.cache), None
        return [Filling(twin.cache, _read_items(twin))]
    data.check()
    nodes = {node.cache: node for node in data.walk() if isinstance(node, Cached)}
    if not nodes:
        raise CacheError(
            "this pipeline has no cache to fill. Pass cache=DatasetCache.shared(name) to a source "
            "or a map; `feedline profile` says where one would pay"
        )
    plans = [Cached(whole(node.input), _kept(cache)) for cache, node in nodes.items()]
    return [Filling(plan.cache, _read_rows(plan)) for plan in plans]


def _kept(cache: DatasetCache) -> DatasetCache:
    if (kept := cache.kept()) is None:
        raise CacheError(
            "this pipeline's cache is local, so its rows would end with this command. "
            "Use DatasetCache.shared(name) instead"
        )
    return kept


def _read_rows(plan: Cached) -> Iterator[None]:
    with start_run(plan) as run:
        plan.column_names(run)
        parts = plan.parts(Pass.of_epoch(run, 0))
        # Rows are only fetched: a stored one is a view, which nothing then copies.
        with closing(Stage(run, parts, lambda block: [block.failure], Pace())) as stage:
            while result := stage.next():
                if result[0]:
                    raise result[0]
                yield
        run.finished = True


def _read_items(data: CachedDataset) -> Iterator[None]:
    for start in range(0, len(data), _ITEMS_AT_ONCE):
        data.__getitems__(range(start, min(start + _ITEMS_AT_ONCE, len(data))))
        yield


def _does_not_fit(table: Table) -> str:
    stat, stored, rows = table.stat(), table.stored_rows, table.spec.rows or 0
    need = f", and all would take about {size_text(stat.avg_cache_sz * rows)}" if stored else ""
    return (
        f"the rows do not fit: the cache holds {stored:,} of {rows:,}{need}. "
        "Destroy it with `feedline-cache -d`, then raise `size` or pass spilling=True"
    )
