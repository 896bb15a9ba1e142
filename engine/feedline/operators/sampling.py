"""What the steps that a sampler drives have in common."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace

from feedline.blocks.column import Index
from feedline.draws import derive
from feedline.plan.node import Node, Pass
from feedline.samplers.base import Population, Sampler


class Sampling(Node):
    """A step whose sampler chooses among rows that can be read in any order."""

    sampler: Sampler

    @property
    def reshuffles(self) -> bool:  # type: ignore[override]
        return any(each.reshuffles for each in self.sampler.chain())

    @abstractmethod
    def _offered(self, at: Pass) -> int | None:
        """How many rows the sampler chooses among."""

    def size(self, at: Pass) -> int | None:
        rows = self._offered(at)
        return None if rows is None else self.sampler.count_rows(rows)

    def _agreed(self, at: Pass) -> Pass:
        """Shards are disjoint only if every rank deals from the same order."""
        return replace(at, order_key=at.shared_order_key) if self.sampler.shard()[1] > 1 else at

    def _orders(
        self, at: Pass, count: int, labels: Callable[[str], Index | None], *name: str | int
    ) -> Iterator[Index]:
        """One pass's row numbers, in runs. `name` sets this step's draws apart."""
        key = derive(self._agreed(at).order_key, *name)
        return self.sampler.select(Population(count, key, labels, at.run.probing))
