"""Columns as PyTorch tensors on the host."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from feedline.blocks.block import Block
from feedline.blocks.column import Array
from feedline.blocks.sparse import SparseTensor
from feedline.device.link import Link
from feedline.errors import DataError


def usable_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.kind == "u" and dtype.itemsize > 1:
        # PyTorch can store these, but can neither index, add nor compute a loss with them.
        return np.dtype("int32" if dtype.itemsize == 2 else "int64")
    return dtype if dtype.isnative else dtype.newbyteorder()


def usable(name: str, array: Array) -> Array:
    """The same values in a dtype that PyTorch computes with; the same array if it has one."""
    if (dtype := usable_dtype(array.dtype)) is array.dtype:
        return array
    if array.dtype.kind == "u" and array.itemsize == 8 and array.max(initial=0) >= 2**63:
        raise DataError(
            f"column {name!r} holds {array.max()}, which does not fit PyTorch's int64. "
            "To keep its bits, map it with TypeCast(np.int64)"
        )
    return array.astype(dtype)


def as_tensor(name: str, value: Array | SparseTensor) -> Any:
    """Strings, which no tensor holds, become Python's."""
    if isinstance(value, SparseTensor):
        indices, values = torch.from_numpy(value.indices.T), as_tensor(name, value.values)
        return torch.sparse_coo_tensor(indices, values, value.shape, check_invariants=False)
    return value.tolist() if value.dtype.kind in "SU" else torch.from_numpy(usable(name, value))


class TensorLink(Link):
    """To the host, as tensors that share the arrays' memory."""

    def send(self, names: Sequence[str], block: Block) -> tuple[list[Any], Exception | None]:
        rows, failure = super().send(names, block)
        parcels = []
        try:
            for row in rows:
                parcels.append(list(map(as_tensor, names, row)))
        except DataError as error:
            failure = error
        return parcels, failure
