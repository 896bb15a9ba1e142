"""The cached step: the source's own selection of rows, applied to the stored ones."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from feedline.caching.cache import DatasetCache
from feedline.caching.errors import NotCacheableError
from feedline.caching.mappable import CachedRows
from feedline.caching.recipe import Recipe, RowWise, refusal, selects_rows
from feedline.caching.streams import CachedStream
from feedline.operators.source import IndexedSource, StreamedSource
from feedline.plan.node import Node, Pass
from feedline.plan.rows import Rows
from feedline.runtime.run import Run


def _stacked(steps: Iterable[Node], node: Node) -> Node:
    """The same steps on another input."""
    for step in map(copy.copy, steps):
        step.inputs, node = (node,), step
    return node


class Cached(Node):
    """Its input is the plan as written, which getters and saved states see; `_served` is run."""

    def __init__(self, input: Node, cache: DatasetCache) -> None:
        super().__init__(input)
        self.cache = cache
        self._stream: CachedStream | None = None
        self._served = input
        if any(isinstance(node, Cached) for node in input.walk()):
            self._refusal: str | None = "Nested cache operations are not supported; keep one cache"
        else:
            self._refusal = refusal(input)
        if not self._refusal:
            self._rewrite(cache)

    def _rewrite(self, cache: DatasetCache) -> None:
        source, *steps = reversed(list(self.input.walk()))
        assert isinstance(source, IndexedSource | StreamedSource)
        recipe = Recipe(source, [step for step in steps if isinstance(step, RowWise)], cache)
        stored: Node
        if isinstance(source, IndexedSource):
            stored = IndexedSource(CachedRows(source, recipe), source.sampler, source.workers)
        else:
            # As in MindSpore, a cached source is always sharded by row.
            by_row = replace(source.selection, shard_by_file=False)
            if source.selection.shard_by_file and by_row.num_shards > 1:
                written = StreamedSource(source.reader, by_row, source.workers)
                self.inputs = (_stacked(steps, written),)
            self._stream = CachedStream(source, recipe)
            stored = StreamedSource(self._stream, by_row, source.workers)
        self._served = _stacked(filter(selects_rows, steps), stored)

    @property
    def name(self) -> str:
        return "cache"

    @property
    def random_access(self) -> bool:
        return True

    def check(self) -> None:
        if self._refusal:
            raise NotCacheableError(self._refusal)
        super().check()

    def arguments(self, run: Run) -> Any:
        return None

    def identity(self, run: Run) -> Any:
        return self.input.identity(run)

    def size(self, at: Pass) -> int | None:
        return self._served.size(at)

    def parts(self, at: Pass) -> Iterator[Rows]:
        self.check()
        yield from self._served.parts(at)
        if self._stream:
            self._stream.linger(at.run)
