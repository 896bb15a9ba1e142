"""From the values that Python code returns to columns."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline.blocks.block import Block, longest_prefix
from feedline.blocks.column import Array, Column, Dense
from feedline.blocks.listed import Listed
from feedline.blocks.sparse import SparseTensor
from feedline.blocks.text import Text

_NUMPY_SCALARS = frozenset(np.dtype(code).type for code in "?bhilqBHILQefdFD")
_IMMUTABLE = _NUMPY_SCALARS | {bool, float, complex, str, bytes}
_INT64 = range(-(2**63), 2**63)


def is_pil_image(value: object) -> bool:
    pil = sys.modules.get("PIL.Image")
    return pil is not None and isinstance(value, getattr(pil, "Image", ()))


def capture(value: Any) -> Any:
    """A value that a column can hold, copied, since its maker may reuse or share its memory."""
    kind = type(value)
    if kind is np.ndarray and value.dtype.kind in "biufcSU" and value.dtype.isnative:
        return value.copy()
    if kind in _IMMUTABLE or (kind is int and value in _INT64):
        return value
    if isinstance(value, SparseTensor) or is_pil_image(value):
        return value.copy()
    array = np.asarray(value)
    if array.dtype.kind in "OT" and all(isinstance(each, str) for each in array.flat):
        return np.array(array.tolist(), str)
    if array.dtype.kind not in "biufcSU":
        raise TypeError(
            f"a column cannot hold {kind.__name__} ({value!r:.80}); "
            "give numbers, strings, bytes, arrays of them, a PIL image or a SparseTensor"
        )
    if array.dtype.kind == "S" and isinstance(value, list | tuple):
        _refuse_trailing_nul(np.array(value, object).ravel().tolist())
    return array.astype(array.dtype.newbyteorder("="), order="C")


def _refuse_trailing_nul(values: Sequence[Any]) -> None:
    if any(isinstance(each, bytes) and each.endswith(b"\0") for each in values):
        raise ValueError("bytes end in NUL, which NumPy would drop; return them as uint8 instead")


def as_array(value: Any) -> Any:
    """A captured value as a row: scalars become arrays of rank 0."""
    if type(value) in _IMMUTABLE or type(value) is int:
        _refuse_trailing_nul([value])
        return np.array(value)
    return value


def column_of_values(values: Sequence[Any]) -> Column:
    """A column of captured values. No row's dtype depends on the other rows."""
    kinds = set(map(type, values))
    kind = kinds.pop() if len(kinds) == 1 else object
    if kind in (str, bytes):
        return Text.of_strings(values, binary=kind is bytes)
    if kind in _IMMUTABLE or kind is int:
        return Dense(np.array(values, kind))
    if kind is not np.ndarray:
        return Listed(list(map(as_array, values)))
    first = values[0]
    if first.dtype.kind in "SU" and all(
        (row.dtype.kind, row.ndim) == (first.dtype.kind, first.ndim) for row in values
    ):
        strings = [string for row in values for string in row.ravel().tolist()]
        shapes = np.array([row.shape for row in values], np.int64)
        return Text.of_strings(strings, shapes, first.dtype.kind == "S")
    return Listed(list(values))


def block_of_rows(rows: Sequence[tuple[Any, ...]]) -> Block:
    """A block of captured values, up to the first row that does not fit those before it."""
    if len(set(map(len, rows))) > 1:
        odd = next(at for at, row in enumerate(rows) if len(row) != len(rows[0]))
        misfit = ValueError(f"got {len(rows[odd])} values, after {len(rows[0])} in earlier rows")
        return block_of_rows(rows[:odd]).or_failure(misfit)
    columns, failure = longest_prefix(
        lambda count: list(map(column_of_values, zip(*rows[:count], strict=True))), len(rows)
    )
    return Block(columns or (), failure)


def column_of_array(array: Array) -> Column:
    """A column whose rows are the slices of a numeric, `U` or `S` array. Numbers are not copied."""
    if array.dtype.kind not in "SU":
        return Dense(array)
    shapes = np.tile(np.array(array.shape[1:], np.int64), (len(array), 1))
    return Text.of_strings(array.ravel().tolist(), shapes, array.dtype.kind == "S")
