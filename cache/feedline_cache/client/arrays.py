"""Blocks of rows, and how they lie in a table's files.

A block is written as one descriptor per row and then each array's elements, aligned. Rows with the
same array names, dtypes and ranks have the same *layout*.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from feedline_cache import protocol
from feedline_cache.errors import CacheError, RequestError
from feedline_cache.store.index import ALIGNMENT, WORD, Integers

Bytes = NDArray[np.uint8]

MAX_RANK = 32  # NumPy 1's
_NUMBER = re.compile(r"[<>|]([biufc]\d\d?|[mM]8(\[\w+\])?)", re.ASCII)
_SHORT_ROW_BYTES = 4096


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

    def is_inside(self) -> bool:
        """Whether every row lies inside the buffer, whatever the numbers are."""
        if min(self.starts.min(initial=0), self.shapes.min(initial=0)) < 0:
            return False
        # A rough bound settles it for short rows, where the exact one would cost more than they do.
        longest = int(self.shapes.max(initial=0)) ** self.shapes.shape[1]
        if int(self.starts.max(initial=0)) + longest <= len(self.buffer):
            return True
        # In floats, which cannot wrap round, and are exact up to any buffer's length.
        with np.errstate(all="ignore"):
            ends = self.starts + self.shapes.prod(axis=1, dtype=np.float64)
        return bool(ends.max(initial=0) <= len(self.buffer))

    def runs(self) -> list[memoryview]:
        """The bytes of the rows in order, in few pieces. Only short scattered rows are copied."""
        if not self.is_inside():
            raise ValueError("A row lies outside its buffer.")
        width, data = self.buffer.itemsize, np.ascontiguousarray(self.buffer).view(np.uint8)
        starts, sizes = self.starts * width, self.sizes() * width
        breaks = np.flatnonzero(starts[1:] != (starts + sizes)[:-1])
        if len(breaks) and 0 < (size := sizes[0]) <= _SHORT_ROW_BYTES and (sizes == size).all():
            return [_windows(data, int(size), 1)[starts].view(np.uint8).data]
        firsts, lasts = starts[np.append(0, breaks + 1)], (starts + sizes)[np.append(breaks, -1)]
        whole = data.data
        return [whole[a:b] for a, b in zip(firsts.tolist(), lasts.tolist(), strict=True)]


Arrays = Mapping[str, RowArray]


class Part(NamedTuple):
    """The rows of a read that share a layout and a file, and their positions in that read."""

    positions: Integers | slice
    arrays: dict[str, RowArray]


def select(arrays: Arrays, positions: Integers | slice) -> Arrays:
    return {name: array.select(positions) for name, array in arrays.items()}


def _windows(data: Bytes, size: int, step: int) -> NDArray[np.void]:
    """One item of `size` bytes at every `step`, so that scattered spans come in a single gather."""
    return np.ndarray(max(0, (len(data) - size) // step + 1), f"V{size}", data, strides=(step,))


def layout_of(arrays: Arrays) -> bytes:
    for name, array in arrays.items():
        if array.buffer.dtype.kind not in "biufcmM":
            raise TypeError(f"Array {name!r} has the dtype {array.buffer.dtype}, not a number's.")
    return protocol.encode([(n, a.buffer.dtype.str, a.shapes.shape[1]) for n, a in arrays.items()])


def parse_layout(layout: bytes) -> list[tuple[str, np.dtype[Any], int]]:
    """Each array's name, dtype and rank. The layout may have come from anyone."""
    try:
        arrays = [(name, kind, rank) for name, kind, rank in protocol.decode(layout)]
        if len({name for name, _, _ in arrays}) == len(arrays) and all(
            (type(name), type(rank)) == (str, int)
            and 0 <= rank <= MAX_RANK
            and _NUMBER.fullmatch(kind)
            for name, kind, rank in arrays
        ):
            return [(name, np.dtype(kind), rank) for name, kind, rank in arrays]
    except (TypeError, ValueError):
        pass
    raise RequestError(f"A layout lists distinct arrays of numbers with up to {MAX_RANK} axes.")


def descriptor_words(arrays: Arrays) -> int:
    return sum(1 + array.shapes.shape[1] for array in arrays.values())


def aligned(size: Any) -> Any:
    return -(-size // ALIGNMENT) * ALIGNMENT


def leading_bytes(arrays: Arrays, count: int) -> Integers:
    """The space that the first row takes, the first two take, and so on."""
    total: Integers = aligned(np.arange(1, count + 1) * WORD * max(1, descriptor_words(arrays)))
    for array in arrays.values():
        total += aligned(array.sizes().cumsum() * array.buffer.itemsize)
    return total


def pack(arrays: Arrays, count: int, start: int) -> Iterator[tuple[int, memoryview]]:
    """What to write, and where, to lay a block out from byte `start` of a file."""
    descriptors = np.empty((count, descriptor_words(arrays)), np.int64)
    position, word = start + aligned(descriptors.nbytes), 0
    for array in arrays.values():
        sizes, rank = array.sizes(), array.shapes.shape[1]
        offsets = sizes.cumsum() - sizes
        descriptors[:, word] = position // array.buffer.itemsize + offsets
        descriptors[:, word + 1 : word + 1 + rank] = array.shapes
        runs = array.runs()
        data = runs[0] if len(runs) == 1 else memoryview(b"".join(runs))
        yield position, data
        position += aligned(len(data))
        word += 1 + rank
    yield start, descriptors.reshape(-1).view(np.uint8).data


class GroupView:
    """Finds the rows of one layout in one mapped file."""

    def __init__(self, layout: bytes, data: Bytes) -> None:
        self._arrays = []
        self.bytes, self.words = data.data, data.data.cast("q")
        word = 0
        for name, dtype, rank in parse_layout(layout):
            self._arrays.append((name, data.view(dtype), word, slice(word + 1, word + 1 + rank)))
            word += 1 + rank
        self._words = word
        self._descriptors = _windows(data, max(1, word) * WORD, WORD)

    def read(self, positions: Integers) -> dict[str, RowArray]:
        if not self._words:
            return {}
        found = self._descriptors[positions].view(np.int64).reshape(-1, self._words)
        arrays = {
            name: RowArray(buffer, found[:, start].copy(), found[:, shape].copy())
            for name, buffer, start, shape in self._arrays
        }
        if not all(array.is_inside() for array in arrays.values()):
            raise CacheError("The cache is damaged: a row lies outside its file.")
        return arrays
