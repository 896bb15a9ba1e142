"""`split`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from feedline import arguments
from feedline.draws import derive, permutation
from feedline.errors import ArgumentConflictError, PipelineError
from feedline.operators.sampling import Sampling
from feedline.plan.node import Node, Pass
from feedline.plan.rows import Joined, Picked, Rows, numbered
from feedline.runtime.run import Run
from feedline.samplers.base import BuiltinSampler

# A stream's part is reshuffled through a buffer of this many rows.
_STREAM_BUFFER = 10000


def check_samplers(plan: Node) -> None:
    samplers = [node.sampler for node in plan.walk() if isinstance(node, Sampling)]
    if not all(isinstance(each, BuiltinSampler) for top in samplers for each in top.chain()):
        raise ArgumentConflictError(
            "split: a Python sampler may give another order each time, and the parts would "
            "overlap. Pass its rows as a list, or split first and then call add_sampler"
        )


def part_sizes(sizes: Sequence[float], total: int) -> list[int]:
    """Row counts from counts or fractions."""
    if not isinstance(sizes, list | tuple):
        raise arguments.wrong_type("sizes", "a list of ints or of floats", sizes)
    if not sizes:
        raise ValueError("sizes must not be empty")
    if all(isinstance(size, int | np.integer) for size in sizes):
        counts = [arguments.integer("a size", size, 1) for size in sizes]
        if sum(counts) != total:
            raise ArgumentConflictError(f"sizes sum to {sum(counts)}, but there are {total} rows")
        return counts
    fractions = [arguments.number("a fraction", size, 0, 1) for size in sizes]
    if abs(sum(fractions) - 1) > 1e-5:
        raise ValueError(f"fractions in sizes must sum to 1, not {sum(fractions)}")
    counts = [round(fraction * total) for fraction in fractions]
    excess = sum(counts) - total
    able = [at for at, count in enumerate(counts) if count > excess]
    if 0 in counts or not able:
        raise ArgumentConflictError(f"sizes {list(sizes)} leave a part of {total} rows empty")
    counts[able[0]] -= excess
    return counts


class Part(Node):
    """Places [start, stop) of an order of the input that is the same in every epoch and process."""

    def __init__(
        self, input: Node, total: int, start: int, stop: int, randomize: bool, seed: int
    ) -> None:
        super().__init__(input)
        self.total, self.start, self.stop = total, start, stop
        self.randomize, self.seed = randomize, seed

    @property
    def name(self) -> str:
        return "split"

    @property
    def reshuffle_buffer(self) -> int:
        return self.stop - self.start if self.random_access else _STREAM_BUFFER

    def arguments(self, run: Run) -> Any:
        return [self.total, self.start, self.stop, self.randomize, self.seed]

    def size(self, at: Pass) -> int:
        return self.stop - self.start

    def _check_total(self, found: int) -> None:
        if found != self.total:
            raise PipelineError(
                f"split: the input had {self.total} rows when it was split and now has {found}, "
                "so the parts could overlap; split it again"
            )

    def parts(self, at: Pass) -> Iterator[Rows]:
        key = derive(self.seed, "split")
        order = permutation(key, self.total) if self.randomize else np.arange(self.total)
        members = order[self.start : self.stop]
        parts = self.input.parts(at.in_fixed_order(key))
        if self.random_access:
            rows = Joined(list(parts))
            self._check_total(len(rows))
            yield Picked(rows, members)
            return
        members, found = np.sort(members), 0
        for position, part in numbered(parts):
            found += len(part)
            first, end = members.searchsorted([position, found])
            yield Picked(part, members[first:end] - position)
        self._check_total(found)
