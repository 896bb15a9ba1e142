"""The sampler contract, for built-in samplers and for subclasses written in Python."""

from __future__ import annotations

import copy
import itertools
import operator
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from feedline import arguments
from feedline.blocks.column import Index
from feedline.draws import derive
from feedline.errors import PipelineError, TransformError, summary
from feedline.plan.describe import plain

T = TypeVar("T")

_RUN_ROWS = 1 << 17


@dataclass(frozen=True)
class Population:
    """The rows from which a sampler chooses."""

    count: int
    key: int
    labels: Callable[[str], Index | None]
    probing: bool

    def narrowed(self, rows: Index) -> Population:
        def labels(column: str) -> Index | None:
            found = self.labels(column)
            return None if found is None else found[rows]

        return replace(self, count=len(rows), labels=labels)


def shard_within(inner: tuple[int, int], outer: tuple[int, int]) -> tuple[int, int]:
    """The id and the number of shards, when shard `inner` is divided again by `outer`."""
    (inner_id, inner_count), (outer_id, outer_count) = inner, outer
    return inner_id * outer_count + outer_id, inner_count * outer_count


def _understudy(sampler: T) -> T:
    """A copy that can be run without advancing the original's counters, lists or generators."""
    copied = copy.copy(sampler)
    for name, value in getattr(copied, "__dict__", {}).items():
        if type(value).__name__ in ("Generator", "Random", "RandomState"):
            vars(copied)[name] = copy.deepcopy(value)
        elif isinstance(value, list | dict | set | np.ndarray):
            vars(copied)[name] = value.copy()
    return copied


class Sampler:
    """Subclass this and yield row numbers from `__iter__`, which is called for each epoch.

    `self.dataset_size` is set before each call.
    """

    # Class-level defaults serve subclasses that do not call `__init__`.
    num_samples: int | None = None
    child_sampler: Sampler | None = None
    dataset_size = 0

    def __init__(self, num_samples: int | None = None) -> None:
        self.num_samples = arguments.row_limit(num_samples)

    def __iter__(self) -> Iterator[int]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")

    def add_child(self, sampler: Sampler) -> None:
        """Run `sampler` first; this one then chooses among the rows that it gave."""
        self.child_sampler = arguments.instance("sampler", sampler, Sampler)

    @property
    def reshuffles(self) -> bool:
        """Whether the engine gives each epoch an order of its own."""
        return False

    def get_child(self) -> Sampler | None:
        return self.child_sampler

    def get_num_samples(self) -> int | None:
        """The limit on rows per epoch, if there is one."""
        return self.num_samples

    def chain(self) -> Iterator[Sampler]:
        yield self
        if self.child_sampler is not None:
            yield from self.child_sampler.chain()

    def shard(self) -> tuple[int, int]:
        return (0, 1) if self.child_sampler is None else self.child_sampler.shard()

    def identity(self) -> Any:
        return [[type(each).__name__, each._arguments()] for each in self.chain()]

    def count_rows(self, available: int) -> int | None:
        """The rows in an epoch, or None if only choosing them can tell."""
        child = self.child_sampler
        offered = available if child is None else child.count_rows(available)
        count = None if offered is None else self._count(offered)
        return None if count is None else self._limited(count)

    def select(self, population: Population) -> Iterator[Index]:
        """An epoch's row numbers, in runs, so that a huge or endless order is never held whole."""
        offered = None
        if self.child_sampler is not None:
            inner = replace(population, key=derive(population.key, "child"))
            offered = np.concatenate([np.empty(0, np.int64), *self.child_sampler.select(inner)])
            population = population.narrowed(offered)
        left = self.num_samples or sys.maxsize
        for run in self._runs(population):
            chosen = run[:left]
            if len(outside := chosen[(chosen < 0) | (chosen >= population.count)]):
                raise PipelineError(
                    f"{type(self).__name__} chose row {outside[0]}, which is out of range: "
                    f"there are {population.count} rows"
                )
            yield chosen if offered is None else offered[chosen]
            if not (left := left - len(chosen)):
                return

    def _limited(self, count: int) -> int:
        return min(count, self.num_samples or count)

    def _arguments(self) -> Any:
        # A subclass's other attributes may be state that changes as epochs pass.
        return self.num_samples

    def _count(self, available: int) -> int | None:
        return None

    def _runs(self, population: Population) -> Iterator[Index]:
        sampler = _understudy(self) if population.probing else self
        sampler.dataset_size = population.count
        try:
            rows = map(operator.index, itertools.islice(sampler, self.num_samples or None))
            while len(run := np.fromiter(itertools.islice(rows, _RUN_ROWS), np.int64)):
                yield run
        except Exception as error:
            raise TransformError(f"{type(self).__name__} failed: {summary(error)}") from error


class BuiltinSampler(Sampler):
    """Chooses by arithmetic on whole arrays. Its public attributes are its arguments."""

    def _arguments(self) -> Any:
        return plain({name: value for name, value in vars(self).items() if name != "child_sampler"})

    def _count(self, available: int) -> int | None:
        return available


class IterableSampler(Sampler):
    """Adapts any re-iterable of row numbers, such as a PyTorch sampler."""

    def __init__(self, rows: Iterable[int]) -> None:
        super().__init__()
        self._rows = rows

    def __copy__(self) -> IterableSampler:
        return IterableSampler(_understudy(self._rows))

    def __iter__(self) -> Iterator[int]:
        return iter(self._rows)
