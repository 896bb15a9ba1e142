"""`use_sampler` and `add_sampler` on a dataset that is not a source, such as a concat."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from feedline.draws import derive
from feedline.errors import ArgumentConflictError
from feedline.execution.run import Run
from feedline.plan.node import Node, Pass
from feedline.plan.rows import Joined, Picked, Rows
from feedline.samplers.base import Population, Sampler, shard_within


class Resample(Node):
    def __init__(self, input: Node, sampler: Sampler) -> None:
        if not input.random_access or input.endless:
            raise ArgumentConflictError(
                "a sampler needs rows that can be read in any order; a stream, a filter or an "
                "endless repeat has none. Use shard_by_rank, or the source's num_shards"
            )
        super().__init__(input)
        self.sampler = sampler
        self.reshuffles = any(each.reshuffles for each in sampler.chain())
        self._ordinal = self.next_ordinal("sampler")

    @property
    def name(self) -> str:
        return "sampler"

    @property
    def shard(self) -> tuple[int, int]:
        return shard_within(self.input.shard, self.sampler.shard())

    def arguments(self, run: Run) -> Any:
        return self.sampler.identity()

    def size(self, at: Pass) -> int | None:
        rows = self.input.size(at)
        return None if rows is None else self.sampler.count_rows(rows)

    def parts(self, at: Pass) -> Iterator[Rows]:
        if self.sampler.shard()[1] > 1:
            # Shards are disjoint only if every rank deals from the same order.
            at = replace(at, order_key=at.shared_order_key)
        rows = Joined(list(self.input.parts(at)))
        key = derive(at.order_key, "resample", self._ordinal)
        for order in self.sampler.select(Population(len(rows), key, _no_labels, at.run.probing)):
            yield Picked(rows, order)


def _no_labels(column: str) -> None:
    return None
