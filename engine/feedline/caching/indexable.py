"""`cached`: any indexable dataset through a cache, for an unchanged PyTorch DataLoader."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from feedline import arguments
from feedline.blocks.column import Index
from feedline.caching.cache import DatasetCache
from feedline.caching.fingerprint import fingerprint
from feedline.caching.items import decode_item, encode_items, item_bytes
from feedline.caching.repeatable import SAMPLE_ROWS, require_repeatable
from feedline.caching.stamps import input_paths, stamp_built_ins, stamp_files
from feedline.execution.state import digest
from feedline_cache.client import CacheStat, Table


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
    that the dataset reads, by default its `root` attribute. `cache_key` stands in for its code and
    values. `transform` runs afresh on each item read, or on the first element of a tuple.
    """
    if not (hasattr(dataset, "__getitem__") and hasattr(dataset, "__len__")):
        raise arguments.wrong_type("dataset", "an object with __getitem__ and __len__", dataset)
    if isinstance(name, DatasetCache) and options:
        raise TypeError(f"{', '.join(options)} must be given to the DatasetCache itself")
    cache = name if isinstance(name, DatasetCache) else DatasetCache.shared(name, **options)
    if transform is not None:
        arguments.function("transform", transform)
    paths = _roots(dataset) if files is None else input_paths(files)
    return CachedDataset(dataset, cache, paths, cache_key, transform)


def _roots(dataset: Any) -> tuple[str, ...]:
    """The folders that torchvision's datasets read, also inside a Subset or a ConcatDataset."""
    root = getattr(dataset, "root", None)
    if isinstance(root, str | os.PathLike) and os.path.exists(root):
        return input_paths(root)
    inner = [dataset.dataset] if hasattr(dataset, "dataset") else getattr(dataset, "datasets", ())
    return tuple(path for each in inner for path in _roots(each))


class CachedDataset:
    """What `cached` returns. Its version is taken once. Other attributes are the dataset's."""

    def __init__(
        self,
        dataset: Any,
        cache: DatasetCache,
        paths: Sequence[str],
        cache_key: object,
        transform: Callable[[Any], Any] | None,
    ) -> None:
        self.dataset, self.cache, self.transform = dataset, cache, transform
        self._count = len(dataset)
        name = type(dataset).__qualname__
        self._identity = digest([name, self._count, list(paths)])
        part, value = (name, dataset) if cache_key is None else ("cache_key", cache_key)
        self._version = {
            part: fingerprint(value, name),
            "the input files": stamp_files((), paths),
            "the installed libraries": stamp_built_ins(),
        }
        self._table: Table | None = None
        with cache.unless_lost():
            if not self._open().stored_rows and self._count:
                sample = np.arange(min(SAMPLE_ROWS, self._count))
                require_repeatable(
                    name,
                    lambda _: encode_items(self._compute(sample)).buffer,
                    "pass it to cached() as transform=",
                )

    def _open(self) -> Table:
        if self._table is None:
            self._table = self.cache.open(self._identity, self._version, self._count)
        return self._table

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_table": None}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "dataset":
            raise AttributeError(name)
        return getattr(self.dataset, name)

    def __len__(self) -> int:
        return self._count

    def get_stat(self) -> CacheStat:
        return self._open().stat()

    def __getitem__(self, index: int) -> Any:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[Any]:
        """A batch of items, which is what a DataLoader asks for."""
        numbers = list(map(operator.index, indices))
        for number in numbers:
            if not -self._count <= number < self._count:
                raise IndexError(f"index {number} is out of range for {self._count} items")
        items = self._items(np.array([number % self._count for number in numbers], np.int64))
        return list(map(self._transformed, items)) if self.transform else items

    def _compute(self, rows: Index) -> list[Any]:
        return [self.dataset[row] for row in rows.tolist()]

    def _items(self, rows: Index) -> list[Any]:
        with self.cache.unless_lost():
            table, found, rest = self._open(), dict[int, memoryview](), rows
            with closing(table.missing(rows)) as missing:
                for todo in missing:
                    encoded = encode_items(self._compute(todo))
                    table.write(todo, {"item": encoded})
                    self.cache.warn_if_full(table)
                    found.update(zip(todo.tolist(), item_bytes(encoded), strict=True))
                    rest = rest[~np.isin(rest, todo)]
            for positions, arrays in table.read(rest):
                found.update(zip(rest[positions].tolist(), item_bytes(arrays["item"]), strict=True))
            return [decode_item(found[row]) for row in rows.tolist()]
        return self._compute(rows)

    def _transformed(self, item: Any) -> Any:
        assert self.transform is not None
        if not isinstance(item, tuple):
            return self.transform(item)
        return tuple.__new__(type(item), (self.transform(item[0]), *item[1:]))
