"""The contract of an operator, and the context in which it runs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from feedline.blocks.column import Index
from feedline.config import UNSET_SEED
from feedline.draws import Draws, derive
from feedline.errors import ColumnError
from feedline.plan.rows import Rows
from feedline.runtime.run import Run

# The size of an endless repeat; large enough to stay so after any batching.
ENDLESS = 2**200
BY_RANK = "shard_by_rank"


@dataclass(frozen=True)
class Pass:
    """One pass over a node's rows, with the keys from which its random choices follow."""

    run: Run
    epoch: int
    draw_key: int
    order_key: int
    # For orders on which the ranks of a job must agree, even with no seed.
    shared_order_key: int
    # Getters measure an endless repeat as a single pass.
    endless_once: bool = False
    # How many of these rows make one row of the dataset, after the batches above.
    batch_rows: int = 1

    @classmethod
    def of_epoch(cls, run: Run, epoch: int, endless_once: bool = False) -> Pass:
        key = derive(run.seed, "epoch", epoch)
        if run.order_seed is not None:
            order = derive(run.order_seed, "epoch", epoch)
            return cls(run, epoch, key, order, order, endless_once)
        shared = key if run.seeded else derive(UNSET_SEED, "epoch", epoch)
        return cls(run, epoch, key, key, shared, endless_once)

    def within(self, *labels: str | int) -> Pass:
        """The context for one pass of a repeat, or one branch of a plan."""
        return replace(
            self,
            draw_key=derive(self.draw_key, *labels),
            order_key=derive(self.order_key, *labels),
            shared_order_key=derive(self.shared_order_key, *labels),
        )

    def below_batch(self, size: int) -> Pass:
        return replace(self, batch_rows=self.batch_rows * size)

    def in_fixed_order(self, key: int) -> Pass:
        """A context whose row order is the same in every epoch, while draws stay fresh."""
        return replace(self, order_key=key, shared_order_key=key)

    def bounded(self) -> Pass:
        """The context below a step that ends an endless input by itself."""
        return replace(self, endless_once=False)


class Node(ABC):
    """A step of an immutable plan. What belongs to one iterator lives in its `Run`."""

    # The workers that this step asks for: 0 if it does no work, None for the default.
    workers: int | None = 0
    # Whether that work is the user's Python code, which may wait on I/O rather than a CPU.
    calls_python = False
    # Whether `size` can differ from pass to pass.
    size_varies = False
    # Whether this step gives each epoch an order of its own.
    reshuffles = False
    # What the user told caches of this step: `cache_key=` and `files=`.
    cache_key: object = None
    input_files: tuple[str, ...] = ()
    _shard: tuple[int, int] | None = None

    def __init__(self, *inputs: Node) -> None:
        self.inputs = inputs
        # How many steps of each kind lie at or below this one; their ordinals key random draws.
        self.kinds: Counter[str] = sum((each.kinds for each in inputs), Counter())

    @property
    def input(self) -> Node:
        return self.inputs[0]

    @property
    def name(self) -> str:
        """What messages and saved states call this step: the method that makes it."""
        return type(self).__name__.lower()

    @abstractmethod
    def parts(self, at: Pass) -> Iterator[Rows]:
        """One pass, as runs of lazy rows. Only steps that depend on data fetch any here."""

    @abstractmethod
    def arguments(self, run: Run) -> Any:
        """The plain data that decides which rows this step yields. Saved states depend on it."""

    def check(self) -> None:
        """Raise if this plan can never run. It opens nothing."""
        for each in self.inputs:
            each.check()

    def size(self, at: Pass) -> int | None:
        """The rows in one pass, or None where only running the pass can tell."""
        return self.input.size(at)

    def column_names(self, run: Run) -> tuple[str, ...]:
        return self.input.column_names(run)

    @property
    def random_access(self) -> bool:
        """Whether parts are only row numbers, so that holding on to them holds no data."""
        return all(each.random_access for each in self.inputs)

    @property
    def serial(self) -> bool:
        """Whether the user's code was given one worker, and so may keep state between calls."""
        return self.calls_python and self.workers == 1

    @property
    def endless(self) -> bool:
        return any(each.endless for each in self.inputs)

    @property
    def shard(self) -> tuple[int, int]:
        """The shard's id and the number of shards. A rank may change until its job has started."""
        if self._shard is None or self.kinds[BY_RANK]:
            self._shard = max((each.shard for each in self.inputs), key=lambda shard: shard[1])
        return self._shard

    @property
    def order_seed(self) -> int | None:
        """The seed that this step sets for every order in its plan, in place of the run's."""
        return None

    def draws(self, at: Pass, rows: Index, first: int = 0) -> Draws:
        """The draws of positions `first + rows`, counted before sharding so that ranks differ."""
        shard_id, num_shards = self.shard
        positions = first + rows if first else rows
        if num_shards > 1:
            positions = positions * num_shards + shard_id
        return Draws(at.draw_key, positions)

    def identity(self, run: Run) -> Any:
        return [self.name, self.arguments(run), [each.identity(run) for each in self.inputs]]

    def next_ordinal(self, kind: str) -> int:
        """Count one more step of a kind; for use while this node is being built."""
        self.kinds[kind] += 1
        return self.kinds[kind] - 1

    def walk(self) -> Iterator[Node]:
        """This node and all below it, outermost first."""
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += reversed(node.inputs)

    def resolve(self, run: Run) -> tuple[str, ...]:
        """Check the plan and name its columns, from the sources up so that calls stay shallow."""
        self.check()
        for node in reversed(list(self.walk())):
            node.column_names(run)
        return self.column_names(run)

    def locate(self, wanted: Sequence[str], run: Run) -> list[int]:
        """Where some columns lie in the input."""
        names = self.input.column_names(run)
        if missing := [name for name in wanted if name not in names]:
            raise ColumnError(
                f"{self.name}: column {', '.join(map(repr, missing))} does not exist; "
                f"the columns are {list(names)}"
            )
        return [names.index(name) for name in wanted]

    def distinct(self, names: Sequence[str]) -> tuple[str, ...]:
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise ColumnError(f"{self.name}: column {twice[0]!r} would exist twice; rename one")
        return tuple(names)
