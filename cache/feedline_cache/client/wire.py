"""Rows on the network.

A *parcel* is a msgpack head, after its length and that of the body, and then a body of any size,
all cut into gRPC messages. A block in a body is its row numbers and then, for each array, the
rows' shapes and their elements. Each of these is aligned, and the head gives their lengths.
"""

import struct
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline_cache import protocol
from feedline_cache.client.arrays import Arrays, Bytes, RowArray, aligned, layout_of, parse_layout
from feedline_cache.store.index import Integers
from feedline_cache.store.requests import require

MESSAGE_BYTES = 1 << 20

_SIZES = struct.Struct("<IQ")
_INTEGER = np.dtype("<i8")


def _padding(size: int) -> memoryview:
    return memoryview(bytes(aligned(size) - size))


def messages(head: object, body: Sequence[memoryview] = ()) -> Iterator[bytes]:
    """A parcel. Each byte of the body is copied once, as its message is asked for."""
    encoded = protocol.encode(head)
    start = _SIZES.pack(len(encoded), sum(map(len, body))) + encoded
    pieces, room = [memoryview(start), _padding(len(start))], MESSAGE_BYTES
    for piece in body:
        while len(piece) > room:
            yield b"".join([*pieces, piece[:room]])
            pieces, piece, room = [], piece[room:], MESSAGE_BYTES
        pieces.append(piece)
        room -= len(piece)
    yield b"".join(pieces)


class Parcel:
    """A parcel as it arrives, from anyone. `limit` bounds its body."""

    def __init__(self, first: bytes, limit: int) -> None:
        require(len(first) >= _SIZES.size, "A message is too short to have a head.")
        length, size = _SIZES.unpack_from(first)
        require(size <= limit, f"A row of {size} bytes is over the server's limit of {limit}.")
        self.head = protocol.decode(first[_SIZES.size : _SIZES.size + length])
        rest = memoryview(first)[aligned(_SIZES.size + length) :]
        self._filled, self._body = size, np.frombuffer(rest, np.uint8)
        if len(rest) != size:
            self._filled, self._body = 0, np.empty(size, np.uint8)
            self.add(rest)

    def add(self, message: bytes | memoryview) -> None:
        start, self._filled = self._filled, self._filled + len(message)
        require(self._filled <= len(self._body), "A body is longer than its head says.")
        if message:
            self._body[start : self._filled] = np.frombuffer(message, np.uint8)

    def body(self) -> "Body":
        require(self._filled == len(self._body), "A body is shorter than its head says.")
        self._body.flags.writeable = False
        return Body(self._body)


def pack_block(numbers: Integers, arrays: Arrays, body: list[memoryview]) -> list[Any]:
    """Add rows to `body`, and return what the head must say of them."""

    def add(pieces: list[memoryview]) -> int:
        size = sum(map(len, pieces))
        body.extend([*pieces, _padding(size)])
        return size

    def integers(array: Integers) -> list[memoryview]:
        return [np.ascontiguousarray(array, _INTEGER).reshape(-1).view(np.uint8).data]

    layout, sizes = layout_of(arrays), [add(integers(numbers))]
    for array in arrays.values():
        sizes += add(integers(array.shapes)), add(array.runs())
    return [layout, sizes]


class Body:
    """Gives the blocks of a parcel in turn, as views that are known to lie inside it."""

    def __init__(self, data: Bytes) -> None:
        self._data = data

    def _take(self, size: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        fits = 0 <= size <= len(self._data) and not size % dtype.itemsize
        require(fits, "An array lies outside its message.")
        taken, self._data = self._data[:size], self._data[aligned(size) :]
        return taken.view(dtype)

    def block(self, layout: bytes, sizes: list[int]) -> tuple[Integers, dict[str, RowArray]]:
        kinds, arrays = parse_layout(layout), {}
        require(len(sizes) == 1 + 2 * len(kinds), "A block's sizes do not match its layout.")
        numbers = self._take(sizes[0], _INTEGER)
        for (name, dtype, rank), *pair in zip(kinds, sizes[1::2], sizes[2::2], strict=True):
            shapes, buffer = self._take(pair[0], _INTEGER), self._take(pair[1], dtype)
            require(len(shapes) == len(numbers) * rank, f"Array {name!r:.80} lacks some shapes.")
            shapes = shapes.reshape(len(numbers), rank)
            counts = shapes.prod(axis=1)
            arrays[name] = RowArray(buffer, counts.cumsum() - counts, shapes)
            require(arrays[name].is_inside(), f"Array {name!r:.80} lies outside its message.")
        return numbers, arrays
