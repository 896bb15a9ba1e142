"""From the values that Python code returns to columns."""

import itertools
import operator
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from feedline.blocks.block import Block, longest_prefix
from feedline.blocks.column import Array, Column, Dense
from feedline.blocks.listed import Listed
from feedline.blocks.sparse import SparseTensor
from feedline.blocks.text import Text

_NUMPY_SCALARS = frozenset(np.dtype(code).type for code in "?bhilqBHILQefdFD")
_IMMUTABLE = _NUMPY_SCALARS | {bool, float, complex, str, bytes}
_NUMBERS = frozenset(map(np.dtype, _NUMPY_SCALARS))
# Up to this size, copying rows into one array costs less than handling each of them again.
_SMALL_ROW_BYTES = 2048
_dtype_and_shape = operator.attrgetter("dtype", "shape")


def is_pil_image(value: object) -> bool:
    pil = sys.modules.get("PIL.Image")
    return pil is not None and isinstance(value, getattr(pil, "Image", ()))


def capture(value: Any) -> Any:
    """A value that a column can hold, copied, since its maker may reuse or share its memory."""
    kind = type(value)
    if kind is np.ndarray and value.dtype in _NUMBERS:
        return value.copy()
    if kind in _IMMUTABLE or (kind is int and value.bit_length() < 64):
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
    alike = operator.countOf(map(_dtype_and_shape, values), _dtype_and_shape(first))
    if alike == len(values) and first.nbytes <= _SMALL_ROW_BYTES:
        return Dense(np.array(values))
    return Listed(list(values))


def _block_of_values(values: Sequence[Any], width: int) -> Block:
    """Captured values, row after row, up to the first row that no column can hold."""
    columns, failure = longest_prefix(
        lambda count: [column_of_values(values[at : count * width : width]) for at in range(width)],
        len(values) // max(width, 1),
    )
    return Block(columns or (), failure)


class WidthError(ValueError):
    """Rows differ in their number of values. Which of them is wrong cannot be told here."""


def misfit(row: Sequence[Any], width: int) -> WidthError:
    return WidthError(f"got {len(row)} values, after {width} in earlier rows")


def block_of_rows(rows: Sequence[tuple[Any, ...]]) -> Block:
    """A block of captured values, up to the first row that does not fit those before it."""
    width = len(rows[0]) if rows else 0
    if len(set(map(len, rows))) > 1:
        odd = next(at for at, row in enumerate(rows) if len(row) != width)
        return block_of_rows(rows[:odd]).or_failure(misfit(rows[odd], width))
    return _block_of_values(list(itertools.chain.from_iterable(rows)), width)


def capture_rows(rows: Iterable[tuple[Any, ...]]) -> Block:
    """`block_of_rows`, capturing each row before the next is made. An exception ends the block."""
    values: list[Any] = []
    width, failure = 0, None
    try:
        for row in rows:
            if len(row) != width:
                if width:
                    raise misfit(row, width)
                width = len(row)
            for value in row:
                # Scalars are spared the call, which a cheap function would notice.
                values.append(value if type(value) in _IMMUTABLE else capture(value))
    except Exception as error:
        failure = error
    return _block_of_values(values, width).or_failure(failure)


def column_of_array(array: Array) -> Column:
    """A column whose rows are the slices of a numeric, `U` or `S` array. Numbers are not copied."""
    if array.dtype.kind not in "SU":
        return Dense(array)
    shapes = np.tile(np.array(array.shape[1:], np.int64), (len(array), 1))
    return Text.of_strings(array.ravel().tolist(), shapes, array.dtype.kind == "S")
