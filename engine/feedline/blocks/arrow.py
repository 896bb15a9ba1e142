"""Between Arrow's arrays and columns. Import this module lazily: PyArrow loads slowly.

Buffers are read directly, since PyArrow's own conversions import pandas where it is installed.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike

from feedline.blocks.column import Array, Index
from feedline.blocks.text import Text


def _view(array: Any, buffer: int, dtype: DTypeLike, extra: int = 0) -> Array:
    values: Array = np.frombuffer(array.buffers()[buffer], dtype, array.offset + len(array) + extra)
    return values[array.offset :]


def whole(column: Any) -> Any:
    """A table's column as one array."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def numbers(array: Any, dtype: DTypeLike) -> Array:
    """The values of a numeric array of that dtype. Those of nulls are arbitrary."""
    return _view(array, 1, dtype)


def flags(array: Any) -> Array:
    return numbers(array.cast(pa.uint8()), np.bool_)


def offsets(array: Any) -> Index:
    """Where each string or list begins, and where the last ends."""
    wide = array.type in (pa.large_string(), pa.large_binary())
    return _view(array, 1, np.int64 if wide else np.int32, extra=1).astype(np.int64)


def spans(array: Any) -> tuple[Array, Index, Index]:
    """A string array's bytes, and each string's start and length."""
    bounds = offsets(array)
    return np.frombuffer(array.buffers()[2] or b"", np.uint8), bounds[:-1], np.diff(bounds)


def _pieces(kind: Any, data: bytes | Array, bounds: Index) -> Any:
    buffers = [None, pa.py_buffer(bounds), pa.py_buffer(data)]
    return pa.Array.from_buffers(kind, len(bounds) - 1, buffers)


def binary_array(text: Text) -> Any:
    """The bytes of every string of every row, in order."""
    packed = text.strings().compact()
    return _pieces(pa.large_binary(), packed.buffer, np.append(packed.starts, packed.buffer.size))


def compared(function: str, text: Text, constant: Text) -> Array:
    """One of Arrow's comparisons, of every string with the only one of `constant`."""
    return flags(pc.call_function(function, [binary_array(text), binary_array(constant)[0]]))


def matching(text: bytes, bounds: Index, pattern: str) -> Array:
    """For each piece of `text` between two bounds, whether a regular expression finds a match."""
    return flags(pc.match_substring_regex(_pieces(pa.large_string(), text, bounds), pattern))
