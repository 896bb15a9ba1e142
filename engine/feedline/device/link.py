"""How a queue's batches reach their device. The queue itself is the same for all of them."""

from collections.abc import Sequence
from typing import Any

from feedline.blocks.block import Block
from feedline.iteration.iterators import as_lists, deliver

Batch = list[Any]


class Link:
    """To the host, as NumPy arrays."""

    # Whether `send` writes batches itself, and so wants them before their rows are stacked.
    stacks = False

    def send(self, names: Sequence[str], block: Block) -> tuple[list[Any], Exception | None]:
        """On a worker: a parcel for each row up to the first that fails, and the failure."""
        return deliver(as_lists, names, block)

    def receive(self, parcel: Any) -> Batch:
        """On the consumer's thread: a parcel's columns, ready for use."""
        batch: Batch = parcel
        return batch
