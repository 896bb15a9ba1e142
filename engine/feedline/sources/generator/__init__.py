"""`GeneratorDataset`: rows from any indexable or iterable Python object."""

from collections.abc import Iterable, Sequence
from typing import Any

from feedline import arguments
from feedline.caching import with_cache
from feedline.dataset import Dataset
from feedline.execution.workers import clamped
from feedline.operators.source import StreamedSource, StreamSelection
from feedline.samplers.base import Sampler
from feedline.sources.base import MappableDataset, SamplerArgument, choose_sampler
from feedline.sources.generator.indexed import ItemReader
from feedline.sources.generator.items import Columns
from feedline.sources.generator.streamed import IterableReader
from feedline.sources.schema import SchemaArgument, as_schema

_NEEDS_INDEXING = "a sampler, num_shards and shard_id need a source with __getitem__ and __len__"


def _is_indexable(source: object) -> bool:
    # PyTorch's and Hugging Face's streams have a `__getitem__` that gives no rows.
    streams = any(kind.__name__ == "IterableDataset" for kind in type(source).__mro__)
    return not streams and hasattr(source, "__getitem__") and hasattr(source, "__len__")


def _columns(names: object, types: object, schema: SchemaArgument) -> Columns:
    if fields := as_schema(schema).fields:
        if names is not None or types is not None:
            raise ValueError("give either schema, or column_names and column_types")
        return Columns(tuple(each.name for each in fields), tuple(each.dtype for each in fields))
    if names is None:
        raise ValueError("GeneratorDataset needs column_names or a schema")
    checked = arguments.column_names("column_names", names)
    if types is None:
        return Columns(checked, ())
    listed = types if isinstance(types, list | tuple) else [types]
    if len(listed) != len(checked):
        raise ValueError("column_types and column_names must be equally long")
    return Columns(checked, tuple(arguments.dtype("each of column_types", each) for each in listed))


class GeneratorDataset(MappableDataset):
    """An object with `__getitem__` and `__len__`, an iterable, or a function that returns one.

    An item is a tuple with a value for each column, a dict with a key for each, or a bare value.
    """

    def __init__(
        self,
        source: Any,
        column_names: arguments.Names | None = None,
        column_types: Sequence[Any] | None = None,
        schema: SchemaArgument = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = 1,
        shuffle: bool | None = None,
        sampler: SamplerArgument = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        python_multiprocessing: bool = True,
        max_rowsize: int | None = None,
        batch_sampler: None = None,
        collate_fn: None = None,
        *,
        pad_shards: bool = True,
        cache: object = None,
        cache_key: object = None,
        files: object = None,
    ) -> None:
        """`max_rowsize` is accepted and unused: rows of any size pass between processes."""
        readable = (
            callable(source) or isinstance(source, Iterable) or hasattr(source, "__getitem__")
        )
        if not readable or isinstance(source, str | bytes):
            raise arguments.wrong_type("source", "indexable, iterable or a function", source)
        if batch_sampler is not None or collate_fn is not None:
            raise NotImplementedError(
                "GeneratorDataset does not support batch_sampler or collate_fn; use sampler, "
                "then batch(batch_size, per_batch_map=...)"
            )
        columns = _columns(column_names, column_types, schema)
        workers = clamped(arguments.workers(num_parallel_workers), calls_python=True)
        in_processes = arguments.flag("python_multiprocessing", python_multiprocessing)
        chosen = choose_sampler(sampler, shuffle, num_samples, num_shards, shard_id, pad_shards)
        self._indexable = _is_indexable(source)
        if self._indexable:
            reader = ItemReader(source, columns, workers, in_processes and workers > 1)
            super().__init__(reader, chosen, workers, cache, cache_key=cache_key, files=files)
            return
        if sampler is not None or num_shards is not None:
            raise ValueError(_NEEDS_INDEXING)
        selection = StreamSelection(limit=arguments.row_limit(num_samples))
        node = StreamedSource(IterableReader(source, columns), selection, workers)
        Dataset.__init__(self, with_cache(node, cache, cache_key, files))

    def use_sampler(self, new_sampler: Sampler | Iterable[int]) -> None:
        if not self._indexable:
            raise ValueError(_NEEDS_INDEXING)
        super().use_sampler(new_sampler)

    def add_sampler(self, new_sampler: Sampler | Iterable[int]) -> None:
        if not self._indexable:
            raise ValueError(_NEEDS_INDEXING)
        super().add_sampler(new_sampler)
