"""`use_sampler` and `add_sampler` on a dataset that is not a source, such as a concat."""

from collections.abc import Iterator
from typing import Any

from feedline.errors import ArgumentConflictError
from feedline.operators.sampling import Sampling
from feedline.plan.node import Node, Pass
from feedline.plan.rows import Joined, Picked, Rows
from feedline.runtime.run import Run
from feedline.samplers.base import Sampler, shard_within


class Resample(Sampling):
    def __init__(self, input: Node, sampler: Sampler) -> None:
        if not input.random_access or input.endless:
            raise ArgumentConflictError(
                "a sampler needs rows that can be read in any order; a stream, a filter or an "
                "endless repeat has none. Use shard_by_rank, or the source's num_shards"
            )
        super().__init__(input)
        self.sampler = sampler
        self._ordinal = self.next_ordinal("sampler")

    @property
    def name(self) -> str:
        return "sampler"

    @property
    def shard(self) -> tuple[int, int]:
        return shard_within(self.input.shard, self.sampler.shard())

    def arguments(self, run: Run) -> Any:
        return self.sampler.identity()

    def _offered(self, at: Pass) -> int | None:
        return self.input.size(at)

    def parts(self, at: Pass) -> Iterator[Rows]:
        rows = Joined(list(self.input.parts(self._agreed(at))))
        for order in self._orders(at, len(rows), lambda column: None, "resample", self._ordinal):
            yield Picked(rows, order)
