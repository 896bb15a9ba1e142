"""Parcels in the form in which Ray moves them without a copy: as lists of arrays."""

import numpy as np

from feedline.blocks import pool
from feedline.blocks.block import Block
from feedline.blocks.column import Array
from feedline.errors import WorkerError, summary
from feedline.execution.processes.cargo import Raised, pack_rows
from feedline.execution.processes.link import Parcel


def as_arrays(parcel: Parcel) -> list[Array]:
    return [np.frombuffer(piece, np.uint8) for piece in parcel]


def owned(parcel: Parcel) -> list[Array]:
    """A writable copy, which does not hold on to the object store's memory."""
    copies = [pool.empty(piece.shape, np.uint8) for piece in parcel]
    for copy, piece in zip(copies, parcel, strict=True):
        copy[:] = piece
    return copies


def pack_block(block: Block) -> tuple[list[Array], Raised | None]:
    """The rows that can travel, and the failure that follows them."""
    parcel, unfit = pack_rows(block)
    failure = WorkerError(f"a row cannot be pickled ({summary(unfit)})") if unfit else block.failure
    return as_arrays(parcel), Raised.of(failure, with_cause=True) if failure else None
