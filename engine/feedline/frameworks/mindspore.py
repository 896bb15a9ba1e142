"""What `to_mindspore()` returns."""

from collections.abc import Iterator
from typing import Any

from feedline import extras
from feedline.blocks.column import Array
from feedline.errors import ArgumentConflictError
from feedline.iteration import getters
from feedline.iteration.iterators import RowIterator, as_lists, without_metadata
from feedline.plan.node import Node


class _Epochs:
    """A source for MindSpore's GeneratorDataset. Each pass is the next epoch."""

    def __init__(self, plan: Node) -> None:
        self._plan = plan
        self._epoch = 0

    def __iter__(self) -> Iterator[tuple[Array, ...]]:
        self._epoch += 1
        yield from map(tuple, RowIterator(self._plan, as_lists, 1, self._epoch - 1))


class _SizedEpochs(_Epochs):
    """Spares MindSpore a pass to count the rows. It then insists on that count in each epoch."""

    def __init__(self, plan: Node, size: int) -> None:
        super().__init__(plan)
        self._size = size

    def __len__(self) -> int:
        return self._size


def as_mindspore(plan: Node) -> Any:
    mindspore = extras.require("mindspore", "to_mindspore()")
    if plan.endless:
        raise ArgumentConflictError("to_mindspore() needs epochs that end; use take()")
    with getters.probe(plan) as at:
        names = list(without_metadata(plan, at.run).column_names(at.run))
    size = getters.fixed_size(plan)
    source = _Epochs(plan) if size is None else _SizedEpochs(plan, size)
    return mindspore.dataset.GeneratorDataset(
        source, names, shuffle=False, num_parallel_workers=1, python_multiprocessing=False
    )
