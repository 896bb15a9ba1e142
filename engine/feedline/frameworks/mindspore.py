"""What `to_mindspore()` returns."""

from collections.abc import Iterator
from typing import Any

from feedline import extras
from feedline.blocks.column import Array
from feedline.execution import getters
from feedline.execution.iterators import RowIterator, as_lists, without_metadata
from feedline.plan.node import Node


class _Epochs:
    """A source for MindSpore's GeneratorDataset, which copies it for each of its iterators."""

    def __init__(self, plan: Node, size: int) -> None:
        self._plan, self._size = plan, size
        self._epoch = 0

    def __deepcopy__(self, memo: object) -> "_Epochs":
        return _Epochs(self._plan, self._size)

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[tuple[Array, ...]]:
        self._epoch += 1
        yield from map(tuple, RowIterator(self._plan, as_lists, 1, self._epoch - 1))


def as_mindspore(plan: Node) -> Any:
    mindspore = extras.require("mindspore", "to_mindspore()")
    with getters.probe(plan) as at:
        names = without_metadata(plan, at.run).column_names(at.run)
        source = _Epochs(plan, getters.count_rows(plan, at))
    return mindspore.dataset.GeneratorDataset(
        source, list(names), shuffle=False, num_parallel_workers=1, python_multiprocessing=False
    )
