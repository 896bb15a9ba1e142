"""The link to a GPU: workers write each batch into pinned memory and start its copy."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate, islice
from typing import Any, NamedTuple

import numpy as np
import torch

from feedline.blocks.block import Block
from feedline.blocks.column import Column, Dense, NumericColumn
from feedline.blocks.unstacked import holds_numbers, split_table
from feedline.device.cuda import Cuda
from feedline.device.link import Batch, Link
from feedline.device.ring import Ring
from feedline.device.tensors import as_tensor, usable, usable_dtype

_ALIGNMENT = 256


class _Parcel(NamedTuple):
    # For each column, how many of `copies` make it, or its value if it stayed on the host.
    columns: list[Any]
    copies: list[Any]
    copied: Any


def _pieces(name: str, column: NumericColumn) -> list[NumericColumn]:
    """What crosses the bus for one row: its values, or its bytes, a table and channel offsets."""
    stored, table, axis = split_table(column)
    if table is not None:
        offsets = np.arange(0, table.size, 256, dtype=np.int32).reshape(-1, *[1] * (-axis - 1))
        offsets = offsets if len(table) > 1 else offsets.reshape(1)
        return [stored, Dense(usable(name, table).reshape(1, -1)), Dense(offsets[None])]
    dtype = column.row_type(0).dtype
    return [column if usable_dtype(dtype) == dtype else Dense(usable(name, column.array()))]


def _look_up(stored: Any, table: Any, offsets: Any) -> Any:
    """The host ran the transforms to make the table, so the values are the host's, bit for bit."""
    return table.index_select(0, (stored + offsets).reshape(-1)).view(stored.shape)


def _written(piece: NumericColumn, buffer: Any, start: int) -> Any:
    dtype, shape = piece.row_type(0)
    kind = torch.from_numpy(np.empty(0, dtype)).dtype
    tensor = buffer[start : start + _nbytes(piece)].view(kind).view(shape)
    piece.write(tensor.numpy()[None])
    return tensor


def _nbytes(piece: Column) -> int:
    dtype, shape = piece.row_type(0)
    return int(np.prod(shape)) * dtype.itemsize


class GpuLink(Link):
    stacks = True

    def __init__(self, gpu: Cuda) -> None:
        self._gpu = gpu
        self._ring = Ring(gpu.pinned)

    def send(self, names: Sequence[str], block: Block) -> tuple[list[Any], Exception | None]:
        parcels = []
        try:
            for row in range(len(block)):
                parcels.append(self._send_row(names, block.take(slice(row, row + 1))))
        except Exception as error:
            return parcels, error
        return parcels, block.failure

    def _send_row(self, names: Sequence[str], row: Block) -> _Parcel:
        columns: list[Any] = []
        pieces: list[NumericColumn] = []
        for name, column in zip(names, row.columns, strict=True):
            if isinstance(column, NumericColumn) and holds_numbers(column):
                pieces += (own := _pieces(name, column))
                columns.append(len(own))
            else:
                columns.append(as_tensor(name, column.values()[0]))
        sizes = (-(-_nbytes(piece) // _ALIGNMENT) * _ALIGNMENT for piece in pieces)
        *starts, total = accumulate(sizes, initial=0)
        buffer = self._ring.take(max(total, _ALIGNMENT))
        copies, copied = self._gpu.upload(
            [_written(piece, buffer, start) for piece, start in zip(pieces, starts, strict=True)]
        )
        self._ring.put(buffer, copied)
        return _Parcel(columns, copies, copied)

    def receive(self, parcel: _Parcel) -> Batch:
        # Tables are applied only now, so that the queue holds bytes, a quarter of the memory.
        self._gpu.claim(parcel.copies, parcel.copied)
        copies = iter(parcel.copies)
        return [self._finished(column, copies) for column in parcel.columns]

    def _finished(self, column: Any, copies: Iterator[Any]) -> Any:
        if isinstance(column, int):
            return next(copies) if column == 1 else _look_up(*islice(copies, column))
        return column.to(self._gpu.device) if isinstance(column, torch.Tensor) else column
