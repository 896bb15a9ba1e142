"""`cached`: any indexable dataset through a cache, for an unchanged PyTorch DataLoader."""

from __future__ import annotations

import operator
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import Any

import numpy as np

from feedline import arguments
from feedline.blocks.column import Index
from feedline.caching.allowance import Allowance
from feedline.caching.cache import DatasetCache
from feedline.caching.dataset_version import INPUT_FILES, DatasetVersion
from feedline.caching.errors import LOST, NotCacheableError
from feedline.caching.items import decode_item, encode_items, item_bytes
from feedline.caching.passes import Passes
from feedline.caching.repeatable import SAMPLE_ROWS, require_repeatable
from feedline.caching.stamps import input_paths
from feedline.caching.unchecked import Unchecked
from feedline.iteration.state import digest
from feedline_cache.client import CacheStat, Table

# Connecting again takes the version, which is too slow to do for each batch while a server is down.
_RETRY_AFTER_ATTEMPTS = 20


def cached(
    dataset: Any,
    name: str | DatasetCache,
    *,
    files: arguments.PathArgument | Sequence[arguments.PathArgument] | None = None,
    cache_key: object = None,
    transform: Callable[[Any], Any] | None = None,
    **options: Any,
) -> CachedDataset:
    """`dataset`, with each item computed once for all of this user's processes.

    `name` and `options` are those of `DatasetCache.shared`. `files` names the files and folders
    that the dataset reads, by default those that its attributes name. `cache_key` stands in for its
    code and values. `transform` runs afresh on each item read, or on the first element of a tuple.
    """
    if not (hasattr(dataset, "__getitem__") and hasattr(dataset, "__len__")):
        raise arguments.wrong_type("dataset", "an object with __getitem__ and __len__", dataset)
    if isinstance(name, DatasetCache) and options:
        raise TypeError(f"{', '.join(options)} must be given to the DatasetCache itself")
    cache = name if isinstance(name, DatasetCache) else DatasetCache.shared(name, **options)
    if transform is not None:
        arguments.function("transform", transform)
    version = DatasetVersion(None if files is None else input_paths(files), cache_key)
    return CachedDataset(dataset, cache, version, transform)


class CachedDataset:
    """What `cached` returns. Other attributes are the dataset's."""

    def __init__(
        self,
        dataset: Any,
        cache: DatasetCache,
        version: DatasetVersion,
        transform: Callable[[Any], Any] | None,
    ) -> None:
        self.dataset, self.cache, self.transform = dataset, cache, transform
        self._version = version
        self._count = len(dataset)
        self._identity = digest([type(dataset).__qualname__, self._count, version.paths(dataset)])
        self._passes = Passes()
        self._table: Table | None = None
        self._unchecked: Unchecked | None = None
        self._write_checks = Allowance(time.perf_counter)
        self._uncached_until = 0.0
        with cache.unless_lost():
            self._refresh()

    def _refresh(self, retries: int = 5) -> Table:
        """Take the version afresh, and turn to its table."""
        old, self._table = self._table, None
        with self._passes.checking():
            version = self._take_version()
        self._count = len(self.dataset)
        table = self.cache.open(self._identity, version, self._count)
        if table is not old and not table.stored_rows and self._count:
            try:
                self._require_repeatable()
            except NotCacheableError:
                # An edit, and not a random draw, may have made the items differ.
                if not retries or self._version.stamp(self.dataset) == version[INPUT_FILES]:
                    raise
                return self._refresh(retries - 1)
        self._passes.restart(self._count, table.passes)
        self._table = table
        return table

    def _take_version(self) -> dict[str, str]:
        version = self._version.take(self.dataset)
        if unchecked := self._unchecked:
            self._unchecked = None
            unchecked.settle(version)
        return version

    def _require_repeatable(self) -> None:
        sample = np.arange(min(SAMPLE_ROWS, self._count))
        require_repeatable(
            type(self.dataset).__qualname__,
            lambda _: encode_items(self._compute(sample)).buffer,
            "pass it to cached() as transform=",
        )
        self._version.accept_first_use(self.dataset)

    def _table_for(self, rows: list[int]) -> Table:
        table = self._table
        if (
            self._passes.is_new_epoch()
            or table is None
            or self._passes.in_new_process
            or self._passes.begins_with(rows, table.passes)
            or self._version.swapped(self.dataset)
            or table.spoiled
        ):
            table = self._refresh()
        self._passes.record(rows)
        return table

    def __getstate__(self) -> dict[str, Any]:
        self._version.swapped(self.dataset)
        return {**vars(self), "_table": None, "_unchecked": None}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "dataset":
            raise AttributeError(name)
        return getattr(self.dataset, name)

    def __len__(self) -> int:
        """A sampler asks for this as each epoch begins, so the workers are told."""
        with suppress(*LOST):
            # Once the workers have left a table, holding it would only waste its memory.
            if self._table and self._table.announce_pass() and self._passes.can_afford_check():
                self._refresh()
        return len(self.dataset)

    def get_stat(self) -> CacheStat:
        return self._refresh().stat()

    def __getitem__(self, index: int) -> Any:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[Any]:
        """A batch of items, which is what a DataLoader asks for."""
        rows = list(map(operator.index, indices))
        if not rows:
            return []
        if min(rows) < 0 or max(rows) >= self._count:
            count = len(self.dataset)
            for row in rows:
                if not -count <= row < count:
                    raise IndexError(f"index {row} is out of range for {count} items")
            rows = [row % count for row in rows]
            if count != self._count:
                self._count, self._table = count, None
        items = self._items(rows)
        return list(map(self._transformed, items)) if self.transform else items

    def _compute(self, rows: Index) -> list[Any]:
        self._version.swapped(self.dataset)
        try:
            return [self.dataset[row] for row in rows.tolist()]
        finally:
            self._version.accept_own_changes(self.dataset)

    def _items(self, rows: list[int]) -> list[Any]:
        if (began := time.monotonic()) < self._uncached_until:
            return self._compute(np.array(rows))
        try:
            table = self._table_for(rows)
            encoded = table.read_bytes(rows) or self._filled(table, np.array(rows, np.int64))
        except LOST:
            self._table = None  # a later call connects again
            with self.cache.unless_lost():
                raise
            self._uncached_until = began + _RETRY_AFTER_ATTEMPTS * (time.monotonic() - began)
            return self._compute(np.array(rows))
        return list(map(decode_item, encoded))

    def _filled(self, table: Table, rows: Index) -> list[memoryview]:
        found, rest = dict[int, memoryview](), rows
        with closing(table.missing(rows)) as missing:
            for todo in missing:
                encoded = encode_items(self._compute(todo))
                if not table.full:
                    table.write(todo, {"item": encoded}, self._check_if_cheap(table))
                self.cache.warn_if_full(table)
                found.update(zip(todo.tolist(), item_bytes(encoded), strict=True))
                rest = rest[~np.isin(rest, todo)]
        for positions, arrays in table.read(rest):
            found.update(zip(rest[positions].tolist(), item_bytes(arrays["item"]), strict=True))
        return [found[row] for row in rows.tolist()]

    def _check_if_cheap(self, table: Table) -> bool:
        """Called between computing items and writing them. Returns whether they were checked."""
        if self._write_checks.left:
            with self._write_checks.spending():
                if self._take_version() != table.spec.version:
                    table.spoil()
            return True
        take = partial(self._version.take, self.dataset)
        self._unchecked = self._unchecked or Unchecked(self, table, take)
        return False

    def _transformed(self, item: Any) -> Any:
        assert self.transform is not None
        if not isinstance(item, tuple):
            return self.transform(item)
        return tuple.__new__(type(item), (self.transform(item[0]), *item[1:]))
