"""`shard_by_rank`: deals an order that all ranks share."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from feedline.errors import ArgumentConflictError
from feedline.operators.bucket import Bucket
from feedline.operators.flat_map import FlatMap
from feedline.operators.map import Dropping
from feedline.operators.split import Part
from feedline.plan.node import BY_RANK, Node, Pass
from feedline.plan.rows import Picked, Rows, between, numbered
from feedline.runtime import ranks
from feedline.runtime.run import Run

# Ranks run the same program, so these counts tell them which of their splits correspond.
_splits_seen: Counter[tuple[int, int, int]] = Counter()


class RankShard(Node):
    """The rank is looked up on use, since a launcher may start after the dataset is built."""

    def __init__(self, input: Node, seed: int, pad: bool) -> None:
        super().__init__(input)
        self.seed, self.pad = seed, pad
        self.next_ordinal(BY_RANK)
        self._split_seeds: dict[str, str] = {}
        for part in input.walk():
            if isinstance(part, Part):
                _splits_seen[rows := (part.total, part.start, part.stop)] += 1
                self._split_seeds[f"split {rows} {_splits_seen[rows]}"] = str(part.seed)

    @property
    def name(self) -> str:
        return BY_RANK

    @property
    def shard(self) -> tuple[int, int]:
        return ranks.placement()

    @property
    def order_seed(self) -> int | None:
        return self.seed if self.shard[1] > 1 else None

    def arguments(self, run: Run) -> Any:
        # Without the rank, so that one rank's saved state serves them all.
        return [self.shard[1], self.seed, self.pad]

    def size(self, at: Pass) -> int | None:
        rank, count = self.shard
        if (rows := self.input.size(at)) is None:
            return None
        return -(-(rows if self.pad else rows - rank) // count)

    def _check_splits(self) -> None:
        for topic, seed in self._split_seeds.items():
            if (other := ranks.first_claim(topic, seed)) != seed:
                raise ArgumentConflictError(
                    f"shard_by_rank: this rank split the data under seed {seed} and another under "
                    f"{other}, so their parts overlap. Split before each rank sets its own seed"
                )

    def parts(self, at: Pass) -> Iterator[Rows]:
        rank, count = self.shard
        at.run.once((self, "splits"), self._check_splits)
        if count > 1 and not self.input.random_access:
            # Below this step a draw may decide which rows there are, and ranks must agree on that.
            at = replace(at, draw_key=at.shared_order_key)
        leading: list[Rows] = []
        total = 0
        for position, part in numbered(self.input.parts(at)):
            total += len(part)
            if position < count:
                leading.append(part)
            if len(own := np.arange((rank - position) % count, len(part), count)):
                yield Picked(part, own)
        if self.pad and 0 < total % count <= rank:
            yield from between(leading, wrapped := (rank - total % count) % total, wrapped + 1)


def check_equal_steps(node: Node, uneven: Node | None = None) -> None:
    """Refuse a plan that would leave some ranks waiting for ever for another's last steps."""
    if isinstance(node, RankShard) and node.pad and uneven and node.shard[1] > 1:
        raise ArgumentConflictError(
            f"{uneven.name} after shard_by_rank can give the ranks different numbers of steps. "
            "Shard after it, end with repeat().take(steps), or pass pad_shards=False to allow it"
        )
    if node.endless or not node.kinds[BY_RANK]:
        return
    if isinstance(node, Dropping | Bucket | FlatMap):
        uneven = node
    for each in node.inputs:
        check_equal_steps(each, uneven)
