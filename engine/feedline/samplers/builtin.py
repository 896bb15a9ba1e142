"""The built-in samplers."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from feedline import arguments
from feedline.blocks.column import Array, Index
from feedline.draws import Draws, derive, permutation
from feedline.errors import PipelineError
from feedline.samplers.base import (
    BuiltinSampler,
    IterableSampler,
    Population,
    Sampler,
    shard_within,
)

_RUN_ROWS = 1 << 22


def _numbers(name: str, values: Iterable[float], kinds: str, expected: str) -> Array:
    array = np.array(values if isinstance(values, np.ndarray) or np.isscalar(values) else [*values])
    if array.ndim > 1 or (array.size and array.dtype.kind not in kinds):
        raise arguments.wrong_type(name, expected, values)
    return array.reshape(-1)


class SequentialSampler(BuiltinSampler):
    """Rows in stored order, from `start_index`."""

    def __init__(self, start_index: int | None = None, num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        self.start_index = arguments.integer("start_index", start_index or 0, 0)

    def _count(self, available: int) -> int:
        if self.start_index and self.start_index >= available:
            raise PipelineError(
                f"SequentialSampler: start_index {self.start_index} is past the {available} rows"
            )
        return available - self.start_index

    def _runs(self, population: Population) -> Iterator[Index]:
        end = self.start_index + self._limited(self._count(population.count))
        for start in range(self.start_index, end, _RUN_ROWS):
            yield np.arange(start, min(start + _RUN_ROWS, end))


class RandomSampler(BuiltinSampler):
    """A new random order in each epoch."""

    def __init__(self, replacement: bool = False, num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        self.replacement = arguments.flag("replacement", replacement)

    @property
    def reshuffles(self) -> bool:
        return True

    def _runs(self, population: Population) -> Iterator[Index]:
        if self.replacement:
            positions = np.arange(self._limited(population.count))
            yield Draws(population.key, positions).below(population.count)
        else:
            yield permutation(population.key, population.count)


class DistributedSampler(BuiltinSampler):
    """Every `num_shards`-th row of an order that all shards share.

    Short shards wrap round to equal length. With `offset` of 0 or more they do not, and row j
    goes to shard `(j + offset) % num_shards`.
    """

    def __init__(
        self,
        num_shards: int,
        shard_id: int,
        shuffle: bool = True,
        num_samples: int | None = None,
        offset: int = -1,
    ) -> None:
        super().__init__(num_samples)
        self.num_shards = arguments.integer("num_shards", num_shards, 1)
        self.shard_id = arguments.integer("shard_id", shard_id, 0, self.num_shards - 1)
        self.shuffle = arguments.flag("shuffle", shuffle)
        self.offset = arguments.integer("offset", offset, -1, self.num_shards)

    @property
    def reshuffles(self) -> bool:
        return self.shuffle

    def shard(self) -> tuple[int, int]:
        return shard_within(super().shard(), (self.shard_id, self.num_shards))

    def _places(self, available: int) -> range:
        shards = self.num_shards
        if self.offset >= 0:
            return range((self.shard_id - self.offset) % shards, available, shards)
        return range(self.shard_id, -(-available // shards) * shards, shards)

    def _count(self, available: int) -> int:
        return len(self._places(available))

    def _runs(self, population: Population) -> Iterator[Index]:
        places = self._places(population.count)
        chosen = np.arange(places.start, places.stop, places.step) % max(population.count, 1)
        yield permutation(population.key, population.count)[chosen] if self.shuffle else chosen


class SubsetSampler(BuiltinSampler):
    """The given rows, in the given order."""

    def __init__(self, indices: Iterable[int], num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        self.indices = _numbers("indices", indices, "iu", "a list of ints").astype(np.int64)

    def _count(self, available: int) -> int:
        return len(self.indices)

    def _runs(self, population: Population) -> Iterator[Index]:
        yield self.indices


class SubsetRandomSampler(SubsetSampler):
    """The given rows, in a new random order in each epoch."""

    @property
    def reshuffles(self) -> bool:
        return True

    def _runs(self, population: Population) -> Iterator[Index]:
        yield self.indices[permutation(population.key, len(self.indices))]


class WeightedRandomSampler(BuiltinSampler):
    """Rows drawn in proportion to their weights. Rows past the last weight are never drawn."""

    def __init__(
        self, weights: Iterable[float], num_samples: int | None = None, replacement: bool = True
    ) -> None:
        super().__init__(num_samples)
        self.weights = _numbers("weights", weights, "iuf", "a list of numbers").astype(np.float64)
        self.replacement = arguments.flag("replacement", replacement)
        if not (np.isfinite(self.weights) & (self.weights >= 0)).all():
            raise ValueError("weights must be finite and not negative")

    @property
    def reshuffles(self) -> bool:
        return True

    def _count(self, available: int) -> int:
        if not self.weights.any():
            raise PipelineError("WeightedRandomSampler: weights must not all be zero")
        if len(self.weights) > available:
            raise PipelineError(
                f"WeightedRandomSampler has {len(self.weights)} weights for {available} rows"
            )
        return available if self.replacement else int(np.count_nonzero(self.weights))

    def _runs(self, population: Population) -> Iterator[Index]:
        count = self._count(population.count)
        candidates = np.flatnonzero(self.weights > 0)
        weights = self.weights[candidates]
        positions = np.arange(self._limited(count) if self.replacement else count)
        uniform = Draws(population.key, positions).uniform(1)[:, 0]
        if self.replacement:
            bounds = np.cumsum(weights)
            yield candidates[bounds[:-1].searchsorted(uniform * bounds[-1], "right")]
        else:
            # Exponential clocks ring in the order of weighted draws without replacement.
            yield candidates[np.argsort(-np.log1p(-uniform) / weights, kind="stable")]


def _differs_from_last(labels: Index) -> Array:
    differs = np.ones(labels.shape, bool)
    differs[..., 1:] = labels[..., 1:] != labels[..., :-1]
    return differs


class PKSampler(BuiltinSampler):
    """`num_val` rows of each class, class by class. A small class reuses its rows."""

    def __init__(
        self,
        num_val: int,
        num_class: int | None = None,
        shuffle: bool = False,
        class_column: str = "label",
        num_samples: int | None = None,
    ) -> None:
        super().__init__(num_samples)
        if num_class is not None:
            raise NotImplementedError("PKSampler takes every class; num_class must be None")
        self.num_val = arguments.integer("num_val", num_val, 1)
        self.shuffle = arguments.flag("shuffle", shuffle)
        self.class_column = arguments.instance("class_column", class_column, str)

    @property
    def reshuffles(self) -> bool:
        return self.shuffle

    def _count(self, available: int) -> None:
        return None

    def _runs(self, population: Population) -> Iterator[Index]:
        labels = population.labels(self.class_column)
        if labels is None:
            raise PipelineError(
                f"PKSampler needs a source with one class a row in column {self.class_column!r}"
            )
        rows = permutation(population.key, len(labels)) if self.shuffle else np.arange(len(labels))
        labels = labels[rows]
        if labels.ndim > 1:
            # A row with several classes counts once in each.
            distinct = _differs_from_last(labels := np.sort(labels, axis=1))
            rows, labels = rows.repeat(distinct.sum(axis=1)), labels[distinct]
        # NumPy sorts 16-bit keys by radix, several times faster.
        narrow = labels.astype(np.int16)
        by_label = np.argsort(narrow if np.array_equal(narrow, labels) else labels, kind="stable")
        starts = np.flatnonzero(_differs_from_last(labels[by_label]))
        counts = np.diff(starts, append=len(labels))
        by_class = rows[by_label[starts[:, None] + np.arange(self.num_val) % counts[:, None]]]
        if self.shuffle:
            by_class = by_class[permutation(derive(population.key, "classes"), len(starts))]
        yield by_class.reshape(-1)


def as_sampler(sampler: Any) -> Sampler:
    if isinstance(sampler, Sampler):
        return sampler
    if isinstance(sampler, int | np.integer | list | tuple | range | np.ndarray):
        return SubsetSampler(sampler)  # type: ignore[arg-type]
    if isinstance(sampler, str) or not isinstance(sampler, Iterable):
        raise arguments.wrong_type("sampler", "a Sampler or an iterable of row numbers", sampler)
    return SubsetSampler(sampler) if hasattr(sampler, "__next__") else IterableSampler(sampler)
