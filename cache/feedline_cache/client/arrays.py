"""Blocks of rows, and how they lie in a table's files.

A block is written as one descriptor per row and then each array's elements, aligned. Rows with the
same array names, dtypes and ranks have the same *layout*.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from feedline_cache import protocol
from feedline_cache.store.index import ALIGNMENT, WORD, Integers

Bytes = NDArray[np.uint8]


class RowArray(NamedTuple):
    """One array per row: row `i` starts at element `starts[i]` and has the shape `shapes[i]`."""

    buffer: NDArray[Any]
    starts: Integers
    shapes: Integers

    @classmethod
    def stacked(cls, array: NDArray[Any]) -> "RowArray":
        """The rows along an array's first axis."""
        shapes = np.broadcast_to(np.array(array.shape[1:], np.int64), (len(array), array.ndim - 1))
        return cls(array.reshape(-1), np.arange(len(array)) * array[:1].size, shapes)

    def sizes(self) -> Integers:
        sizes: Integers = self.shapes.prod(axis=1)
        return sizes

    def row(self, position: int) -> NDArray[Any]:
        start, shape = self.starts[position], self.shapes[position]
        return self.buffer[start : start + shape.prod()].reshape(shape)

    def select(self, positions: Integers | slice) -> "RowArray":
        return RowArray(self.buffer, self.starts[positions], self.shapes[positions])


Arrays = Mapping[str, RowArray]


def layout_of(arrays: Arrays) -> bytes:
    for name, array in arrays.items():
        if array.buffer.dtype.kind not in "biufcmM":
            raise TypeError(f"Array {name!r} has the dtype {array.buffer.dtype}, not a number's.")
    return protocol.encode([(n, a.buffer.dtype.str, a.shapes.shape[1]) for n, a in arrays.items()])


def descriptor_words(arrays: Arrays) -> int:
    return sum(1 + array.shapes.shape[1] for array in arrays.values())


def _aligned(size: Any) -> Any:
    return -(-size // ALIGNMENT) * ALIGNMENT


def leading_bytes(arrays: Arrays, count: int) -> Integers:
    """The space that the first row takes, the first two take, and so on."""
    total: Integers = _aligned(np.arange(1, count + 1) * WORD * max(1, descriptor_words(arrays)))
    for array in arrays.values():
        total += _aligned(array.sizes().cumsum() * array.buffer.itemsize)
    return total


def pack(arrays: Arrays, count: int, start: int) -> Iterator[tuple[int, Bytes]]:
    """What to write, and where, to lay a block out from byte `start` of a file."""
    descriptors = np.empty((count, descriptor_words(arrays)), np.int64)
    position, word = start + _aligned(descriptors.nbytes), 0
    for array in arrays.values():
        sizes, rank = array.sizes(), array.shapes.shape[1]
        offsets = sizes.cumsum() - sizes
        descriptors[:, word] = position // array.buffer.itemsize + offsets
        descriptors[:, word + 1 : word + 1 + rank] = array.shapes
        data = _elements(array, offsets, sizes).view(np.uint8)
        yield position, data
        position += _aligned(len(data))
        word += 1 + rank
    yield start, descriptors.reshape(-1).view(np.uint8)


def _elements(array: RowArray, offsets: Integers, sizes: Integers) -> NDArray[Any]:
    """The rows' elements end to end, copying whole runs of neighbouring rows, or nothing."""
    ends = array.starts + sizes
    if array.starts.min() < 0 or ends.max() > len(array.buffer) or array.shapes.min(initial=0) < 0:
        raise ValueError("A row lies outside its buffer.")
    breaks = np.flatnonzero(np.diff(array.starts - offsets))
    firsts, lasts = array.starts[np.append(0, breaks + 1)], ends[np.append(breaks, -1)]
    runs = [array.buffer[a:b] for a, b in zip(firsts.tolist(), lasts.tolist(), strict=True)]
    if len(runs) == 1:
        return np.ascontiguousarray(runs[0])
    return np.concatenate(runs, dtype=array.buffer.dtype)


class GroupView:
    """Finds the rows of one layout in one mapped file."""

    def __init__(self, layout: bytes, data: Bytes) -> None:
        self._arrays = []
        self.bytes, self.words = data.data, data.data.cast("q")
        word = 0
        for name, dtype, rank in protocol.decode(layout):
            self._arrays.append((name, data.view(dtype), word, slice(word + 1, word + 1 + rank)))
            word += 1 + rank
        # One item per position, so that a block's descriptors come in a single gather.
        self._words = word
        self._descriptors: NDArray[np.void] = np.ndarray(
            len(data) // WORD - word + 1, f"V{word * WORD}", data, strides=(WORD,)
        )

    def read(self, positions: Integers) -> dict[str, RowArray]:
        if not self._words:
            return {}
        found = self._descriptors[positions].view(np.int64).reshape(-1, self._words)
        return {
            name: RowArray(buffer, found[:, start].copy(), found[:, shape].copy())
            for name, buffer, start, shape in self._arrays
        }
