"""The operators of a dataset. Each checks its arguments and returns a new dataset."""

from __future__ import annotations

import builtins
import itertools
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from feedline import arguments, config
from feedline.arguments import Names
from feedline.blocks.padding import Padding, check_padding
from feedline.caching import with_cache
from feedline.errors import ArgumentConflictError
from feedline.iteration.size import Size
from feedline.operators.batch import Batch, BatchInfo
from feedline.operators.bucket import Bucket
from feedline.operators.columns import Project, Rename
from feedline.operators.combine import Concat, Zip
from feedline.operators.filter import Filter
from feedline.operators.flat_map import FlatMap
from feedline.operators.map import Map, SkippingMap
from feedline.operators.map_and_batch import EndingBatch, EndingMap
from feedline.operators.per_batch_map import MappedBatch
from feedline.operators.prefetch import Prefetch
from feedline.operators.range import range_source
from feedline.operators.rank_shard import RankShard
from feedline.operators.repeat import Repeat
from feedline.operators.resample import Resample
from feedline.operators.shuffle import Shuffle
from feedline.operators.slicing import Skip, Take
from feedline.operators.split import Part, check_samplers, part_sizes
from feedline.plan.describe import name_of
from feedline.plan.node import BY_RANK, Node
from feedline.readable import Readable
from feedline.samplers.base import Sampler
from feedline.samplers.builtin import as_sampler
from feedline.transforms.function import Operations, as_transforms

BatchSize = int | Callable[[BatchInfo], int]


class Dataset(Readable):
    """A lazy, immutable plan for making rows."""

    @staticmethod
    def range(start: int, stop: int | None = None, step: int = 1) -> Dataset:
        """The numbers of Python's `range`, in order, as the int64 column "value"."""
        return Dataset(range_source(start, stop, step))

    def map(
        self,
        operations: Operations,
        input_columns: Names | None = None,
        output_columns: Names | None = None,
        num_parallel_workers: int | None = None,
        python_multiprocessing: bool = False,
        cache: object = None,
        callbacks: None = None,
        *,
        max_rowsize: object = None,
        offload: bool | None = None,
        on_error: str = "raise",
        cache_key: object = None,
        files: object = None,
    ) -> Dataset:
        """Apply transforms and callables, in order, to some columns (by default the first)."""
        if callbacks is not None:
            raise NotImplementedError("map does not support callbacks")
        skip = arguments.choice("on_error", on_error, ["raise", "skip"]) == "skip"
        node = (SkippingMap if skip else Map)(
            self._plan,
            as_transforms("operations", operations),
            arguments.optional_names("input_columns", input_columns),
            arguments.optional_names("output_columns", output_columns),
            arguments.workers(num_parallel_workers),
            arguments.flag("python_multiprocessing", python_multiprocessing),
        )
        return Dataset(with_cache(node, cache, cache_key, files))

    def batch(
        self,
        batch_size: BatchSize,
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        per_batch_map: Callable[..., Any] | None = None,
        input_columns: Names | None = None,
        output_columns: Names | None = None,
        *,
        python_multiprocessing: bool = False,
        max_rowsize: object = None,
        pad_info: Padding | None = None,
    ) -> Dataset:
        """Stack rows along a new first axis."""
        common = (
            self._plan,
            batch_size if callable(batch_size) else arguments.integer("batch_size", batch_size, 1),
            arguments.flag("drop_remainder", drop_remainder),
            arguments.workers(num_parallel_workers),
            check_padding(pad_info),
        )
        inputs = arguments.optional_names("input_columns", input_columns)
        outputs = arguments.optional_names("output_columns", output_columns)
        if per_batch_map is not None:
            function = arguments.function("per_batch_map", per_batch_map)
            return Dataset(MappedBatch(*common, function, inputs, outputs))
        if inputs or outputs:
            raise ValueError("input_columns and output_columns need a per_batch_map")
        return Dataset(Batch(*common))

    def padded_batch(
        self,
        batch_size: BatchSize,
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        pad_info: Padding | None = None,
    ) -> Dataset:
        """`batch`, after padding or truncating the columns in `{name: (shape, value)}`."""
        return self.batch(batch_size, drop_remainder, num_parallel_workers, pad_info=pad_info)

    def bucket_batch_by_length(
        self,
        column_names: Names,
        bucket_boundaries: Sequence[int],
        bucket_batch_sizes: Sequence[int],
        element_length_function: Callable[..., int] | None = None,
        pad_info: Padding | None = None,
        pad_to_bucket_boundary: bool = False,
        drop_remainder: bool = False,
    ) -> Dataset:
        """Batch rows of similar length together, padded."""
        columns = arguments.column_names("column_names", column_names)
        boundaries = arguments.integers("bucket_boundaries", bucket_boundaries, 1)
        sizes = arguments.integers("bucket_batch_sizes", bucket_batch_sizes, 1)
        if not boundaries or boundaries != sorted(set(boundaries)):
            raise ValueError(f"bucket_boundaries must be strictly increasing, not {boundaries}")
        if len(sizes) != len(boundaries) + 1:
            raise ValueError("bucket_batch_sizes needs one entry more than bucket_boundaries")
        if element_length_function is not None:
            arguments.function("element_length_function", element_length_function)
        elif len(columns) > 1:
            raise ValueError("several column_names need an element_length_function")
        node = Bucket(
            self._plan,
            columns,
            boundaries,
            sizes,
            element_length_function,
            check_padding(pad_info),
            arguments.flag("pad_to_bucket_boundary", pad_to_bucket_boundary),
            arguments.flag("drop_remainder", drop_remainder),
        )
        return Dataset(node)

    def map_and_batch(
        self,
        map_func: Operations,
        batch_size: int,
        num_parallel_batches: int | None = None,
        drop_remainder: bool = False,
        num_parallel_calls: int | None = None,
        *,
        output_columns: Names | None = None,
    ) -> Dataset:
        """Map every column, then batch. StopIteration from `map_func` ends the data."""
        batches = arguments.workers(num_parallel_batches, "num_parallel_batches")
        calls = arguments.workers(num_parallel_calls, "num_parallel_calls")
        if batches and calls:
            raise ValueError("give num_parallel_batches or num_parallel_calls, not both")
        transforms = as_transforms("map_func", map_func)
        outputs = arguments.optional_names("output_columns", output_columns)
        mapped = EndingMap(self._plan, transforms, None, outputs, batches or calls)
        size = arguments.integer("batch_size", batch_size, 1)
        return Dataset(EndingBatch(mapped, size, arguments.flag("drop_remainder", drop_remainder)))

    def shuffle(self, buffer_size: int) -> Dataset:
        """Shuffle through a buffer of rows, anew in each epoch and each pass of a repeat."""
        return Dataset(Shuffle(self._plan, arguments.integer("buffer_size", buffer_size, 2)))

    def repeat(self, count: int | None = None) -> Dataset:
        """Pass over the rows `count` times in each epoch; None and -1 mean for ever."""
        return Dataset(Repeat(self._plan, arguments.count_or_endless("count", count)))

    def take(self, count: int = -1) -> Dataset:
        """The first `count` rows; -1 means all."""
        limit = arguments.count_or_endless("count", arguments.integer("count", count))
        return Dataset(Take(self._plan, limit) if limit else self._plan)

    def skip(self, count: int) -> Dataset:
        """All but the first `count` rows."""
        return Dataset(Skip(self._plan, arguments.integer("count", count, 0)))

    def prefetch(self, buffer_size: int) -> Dataset:
        """Work at least this many rows ahead of the consumer."""
        return Dataset(Prefetch(self._plan, arguments.integer("buffer_size", buffer_size, 1)))

    def filter(
        self,
        predicate: Callable[..., Any],
        input_columns: Names | None = None,
        num_parallel_workers: int | None = None,
    ) -> Dataset:
        """The rows for which `predicate`, given some columns (by default all), is true."""
        node = Filter(
            self._plan,
            arguments.function("predicate", predicate),
            arguments.optional_names("input_columns", input_columns),
            arguments.workers(num_parallel_workers),
        )
        return Dataset(node)

    def zip(self, datasets: Dataset | tuple[Dataset, ...]) -> Dataset:
        """Join columns row by row, up to the end of the shortest dataset."""
        others = datasets if isinstance(datasets, tuple) else (datasets,)
        return Dataset(Zip(self._plan, *(_plan_of("datasets", each) for each in others)))

    def concat(self, datasets: Dataset | Sequence[Dataset]) -> Dataset:
        """These rows, then those of datasets with the same columns, dtypes and ranks."""
        others = datasets if isinstance(datasets, list | tuple) else [datasets]
        plans = [_plan_of("datasets", each) for each in others]
        # Flattening keeps `a + b + c + ...` from nesting as deep as it is long.
        own = self._plan.inputs if isinstance(self._plan, Concat) else [self._plan]
        return Dataset(Concat(*own, *plans))

    __add__ = concat

    def project(self, columns: Names) -> Dataset:
        """Only these columns, in this order."""
        return Dataset(Project(self._plan, arguments.column_names("columns", columns)))

    def rename(self, input_columns: Names, output_columns: Names) -> Dataset:
        """Rename columns in place."""
        old = arguments.column_names("input_columns", input_columns)
        new = arguments.column_names("output_columns", output_columns)
        if len(old) != len(new):
            raise ValueError("input_columns and output_columns must be equally long")
        return Dataset(Rename(self._plan, dict(builtins.zip(old, new, strict=True))))

    def flat_map(self, func: Callable[..., Dataset]) -> Dataset:
        """The datasets that `func` makes from each row, one after another."""
        plan_of = partial(_plan_made_by, arguments.function("func", func))
        return Dataset(FlatMap(self._plan, plan_of, name_of(func)))

    def split(self, sizes: Sequence[float], randomize: bool = True) -> tuple[Dataset, ...]:
        """Disjoint parts, by row counts or fractions. Each keeps its rows in every epoch."""
        plan = self._plan
        if _is_sharded(plan) or plan.endless:
            raise ArgumentConflictError("a sharded or endless dataset cannot be split")
        check_samplers(plan)
        arguments.flag("randomize", randomize)
        total = self.get_dataset_size()
        bounds = itertools.accumulate(part_sizes(sizes, total), initial=0)
        parts = [
            Part(plan, total, start, stop, randomize, config.get_seed())
            for start, stop in itertools.pairwise(bounds)
        ]
        if any(node.reshuffles for node in plan.walk()):
            return tuple(Dataset(Shuffle(part, part.reshuffle_buffer)) for part in parts)
        return tuple(map(Dataset, parts))

    def shard_by_rank(self, *, seed: int = 0, pad_shards: bool = True) -> Dataset:
        """This process's share of the rows in a distributed job; outside one, all of them.

        In a job, orders follow from `seed`, so that ranks agree whatever their own seeds.
        """
        if _is_sharded(self._plan):
            raise ArgumentConflictError("this dataset is sharded already; shard it only once")
        seed = arguments.integer("seed", seed, 0, 2**32 - 1)
        return Dataset(RankShard(self._plan, seed, arguments.flag("pad_shards", pad_shards)))

    def add_sampler(self, new_sampler: Sampler | Iterable[int]) -> None:
        """Have a sampler choose among this dataset's rows. This changes the object in place."""
        self._plan, self._size = Resample(self._plan, as_sampler(new_sampler)), Size()

    def use_sampler(self, new_sampler: Sampler | Iterable[int]) -> None:
        """As `add_sampler`, in place of the sampler that the last such call gave."""
        below = self._plan.input if isinstance(self._plan, Resample) else self._plan
        self._plan, self._size = Resample(below, as_sampler(new_sampler)), Size()

    def apply(self, apply_func: Callable[[Dataset], Dataset]) -> Dataset:
        """`apply_func(self)`."""
        result = arguments.function("apply_func", apply_func)(self)
        return arguments.instance("the result of apply_func", result, Dataset)


def _is_sharded(plan: Node) -> bool:
    return plan.kinds[BY_RANK] > 0 or plan.shard[1] > 1


def _plan_of(name: str, dataset: object) -> Node:
    return arguments.instance(name, dataset, Dataset)._plan


def _plan_made_by(function: Callable[..., Dataset], *values: Any) -> Node:
    return _plan_of("its result", function(*values))


def zip(datasets: tuple[Dataset, ...]) -> Dataset:
    """Join the columns of two or more datasets row by row."""
    if len(arguments.instance("datasets", datasets, tuple)) < 2:
        raise ValueError("datasets must hold at least two datasets")
    return arguments.instance("datasets", datasets[0], Dataset).zip(datasets[1:])
