"""Reading a dataset: its iterators, its device queue and its getters."""

from __future__ import annotations

from typing import IO, Any, TypeVar

import numpy as np

from feedline import arguments
from feedline.blocks import pool
from feedline.blocks.column import Array
from feedline.device.transfer import Transfer
from feedline.errors import ArgumentConflictError
from feedline.frameworks.mindspore import as_mindspore
from feedline.frameworks.pytorch import TorchLoader
from feedline.iteration import getters
from feedline.iteration.iterators import EpochIterator, RowIterator, as_dicts, as_lists
from feedline.iteration.size import IterCall, Size
from feedline.operators.batch import Batch, Batching
from feedline.operators.columns import Project
from feedline.operators.repeat import Repeat
from feedline.operators.source import IndexedSource, StreamedSource
from feedline.plan.node import Node

N = TypeVar("N", bound=Node)


def _epoch_count(num_epochs: int) -> int | None:
    if arguments.integer("num_epochs", num_epochs, -1) == 0:
        raise ArgumentConflictError("num_epochs must be -1 (endless) or at least 1, not 0")
    return arguments.count_or_endless("num_epochs", num_epochs)


class Readable:
    def __init__(self, plan: Node) -> None:
        self._plan = plan
        self._next_epoch = 0
        self._size = Size()
        self._iter_call: IterCall | None = None
        self._pool: pool.BufferPool | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_pool": None, "_iter_call": None}

    def _start_reading(self) -> Node:
        # Holding the pool keeps its buffers from one epoch's iterator to the next.
        self._pool = pool.retain()
        self._size.reading_began()
        return self._plan

    def _continue_at(self, epoch: int) -> None:
        self._next_epoch = epoch

    def __iter__(self) -> EpochIterator:
        """This object's next epoch, with each row as a list of arrays."""
        self._next_epoch += 1
        plan, epoch = self._start_reading(), self._next_epoch - 1
        iterator = EpochIterator(plan, epoch, self._continue_at, self._size.epoch_ended)
        self._iter_call = IterCall(iterator)
        return iterator

    def create_dict_iterator(
        self, num_epochs: int = -1, output_numpy: bool = False, do_copy: bool = False
    ) -> RowIterator[dict[str, Array]]:
        """Rows as dicts of NumPy arrays that the caller owns, whatever the last two flags say."""
        return RowIterator(
            self._start_reading(), as_dicts, _epoch_count(num_epochs), on_end=self._size.epoch_ended
        )

    def create_tuple_iterator(
        self,
        columns: arguments.Names | None = None,
        num_epochs: int = -1,
        output_numpy: bool = False,
        do_copy: bool = False,
    ) -> RowIterator[list[Array]]:
        """As `create_dict_iterator`, with each row as a list."""
        plan = self._start_reading()
        if names := arguments.optional_names("columns", columns):
            plan = Project(plan, names)
        return RowIterator(plan, as_lists, _epoch_count(num_epochs), on_end=self._size.epoch_ended)

    def device_que(
        self,
        send_epoch_end: bool = True,
        create_data_info_queue: bool = False,
        queue_name: str = "",
        *,
        device: object = "cpu",
        depth: int | None = None,
    ) -> Transfer:
        """A queue of `depth` batches that `send()` fills in the background."""
        plan = self._start_reading()
        return Transfer(plan, send_epoch_end, create_data_info_queue, queue_name, device, depth)

    to_device = device_que

    def to_torch(self, device: object = "cpu", *, depth: int | None = None) -> TorchLoader:
        """A loader of tensors on `device`, to use in place of a DataLoader."""
        return TorchLoader(self._plan, device, depth)

    def to_mindspore(self) -> Any:
        """These rows as a `mindspore.dataset` dataset, for `Model.train`."""
        return as_mindspore(self._plan)

    def explain(self, file: IO[str] | None = None) -> str:
        """Print the plan, and return that text. A few rows are read to see what fuses."""
        from feedline.inspection.explain import explain

        return explain(self._plan, file)

    def get_dataset_size(self) -> int:
        """The rows in an epoch. Steps whose output depends on data are run to find out."""
        return self._size.of(self._plan)

    def __len__(self) -> int:
        if self._iter_call and self._iter_call.asks_for_hint():
            # `list` does without a hint on a TypeError.
            raise TypeError("a dataset gives no length hint; call get_dataset_size()")
        return self.get_dataset_size()

    def __bool__(self) -> bool:
        return True

    def _outermost(self, kind: type[N]) -> N | None:
        """The last step of a kind, following each step's first input."""
        node = self._plan
        while not isinstance(node, kind):
            if not node.inputs:
                return None
            node = node.input
        return node

    def get_batch_size(self) -> int:
        """The outermost batch's size: 1 if there is none, -1 if it varies."""
        self._plan.check()
        batch = self._outermost(Batching)  # type: ignore[type-abstract]
        if isinstance(batch, Batch) and not callable(batch.batch_size):
            return batch.batch_size
        return -1 if batch else 1

    def get_repeat_count(self) -> int:
        """The outermost repeat's count: 1 if there is none, -1 if it is endless."""
        self._plan.check()
        repeat = self._outermost(Repeat)
        return repeat.count or -1 if repeat else 1

    def get_col_names(self) -> list[str]:
        with getters.probe(self._plan) as at:
            return list(self._plan.column_names(at.run))

    def output_types(self) -> list[np.dtype[Any]]:
        """Each column's dtype in the first row."""
        return [value.dtype for value in getters.first_row(self._plan)]

    def output_shapes(self, estimate: bool = False) -> list[list[int | None]]:
        """Each column's shape in the first row or, with `estimate`, None for a side that varies.

        An estimate reads the first 1,000 rows, and works out whether the last batch can be short.
        """
        if not arguments.flag("estimate", estimate):
            return [list(value.shape) for value in getters.first_row(self._plan)]
        shapes = getters.estimate_shapes(self._plan)
        if batch := self._outermost(Batch):
            with getters.probe(self._plan) as at:
                short = batch.may_end_short(at)
            for shape in shapes:
                if short and shape[:1] == [batch.batch_size]:
                    shape[0] = None
        return shapes

    def num_classes(self) -> int | None:
        """How many classes the source has, if it has any."""
        with getters.probe(self._plan) as at:
            source = self._outermost(IndexedSource)
            if source:
                return source.table(at.run).num_classes()
        return len(self.get_class_indexing()) or None

    def get_class_indexing(self) -> dict[str, Any]:
        """The source's class names and their labels."""
        with getters.probe(self._plan) as at:
            if stream := self._outermost(StreamedSource):
                return stream.reader.class_indexing(at.run)
            source = self._outermost(IndexedSource)
            return source.table(at.run).class_indexing() if source else {}
