"""Messages between a worker and its parent: a note over a socket, data through a memory file."""

import io
import os
import pickle
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from feedline.blocks import pool

# A pickle, followed by the buffers that were left out of it.
Parcel = Sequence[Any]

_LARGE_BYTES = 32 << 10
_ALIGNMENT = 64


def pack(value: object, pickler: Callable[..., Any] = pickle.Pickler) -> Parcel:
    """Large arrays are not copied: the parcel refers to their memory."""
    large: list[memoryview] = []

    def stays_inside(buffer: pickle.PickleBuffer) -> bool:
        if (raw := buffer.raw()).nbytes >= _LARGE_BYTES:
            large.append(raw)
        return raw.nbytes < _LARGE_BYTES

    stream = io.BytesIO()
    pickler(stream, protocol=5, buffer_callback=stays_inside).dump(value)
    return [stream.getvalue(), *large]


def unpack(parcel: Parcel) -> Any:
    return pickle.loads(parcel[0], buffers=parcel[1:])


def _offsets(sizes: Sequence[int]) -> list[int]:
    """Where each piece lies in the file, and then where the last one ends."""
    offsets: list[int] = np.cumsum([0, *(size + -size % _ALIGNMENT for size in sizes)]).tolist()
    return offsets


class Link:
    """One end. The two ends take turns, so one file serves both directions.

    The file is written and read by system calls and never mapped. So running out of room is an
    error and not a SIGBUS, and what is received is ordinary memory that holds no descriptor.
    """

    def __init__(self, socket: int, file: int) -> None:
        self._connection, self._file = Connection(socket), file

    def send(self, note: object, parcel: Parcel = ()) -> None:
        sizes = list(map(len, parcel))
        if sum(sizes) >= _LARGE_BYTES and self._stored(parcel, sizes):
            self._connection.send((note, None, sizes))
        else:
            self._connection.send((note, list(map(bytearray, parcel)), None))

    def _stored(self, parcel: Parcel, sizes: Sequence[int]) -> bool:
        """False if the file has no room, which leaves the slower socket."""
        try:
            for piece, offset in zip(parcel, _offsets(sizes), strict=False):
                view, done = memoryview(piece), 0
                while done < len(view):
                    done += os.pwrite(self._file, view[done:], offset + done)
        except OSError:
            return False
        return True

    def wait(self, seconds: float) -> bool:
        """Whether a message, or the end of the link, came in time."""
        return self._connection.poll(seconds)

    def receive(self) -> tuple[Any, Parcel]:
        note, parcel, sizes = self._connection.recv()
        if sizes is None:
            return note, parcel
        offsets = _offsets(sizes)
        data, done = pool.empty((offsets[-2] + sizes[-1],), np.uint8).data, 0
        while done < len(data):
            if not (count := os.preadv(self._file, [data[done:]], done)):
                raise EOFError
            done += count
        return note, [data[at : at + size] for at, size in zip(offsets, sizes, strict=False)]

    def release_memory(self) -> None:
        os.ftruncate(self._file, 0)

    def close(self) -> None:
        if not self._connection.closed:
            self._connection.close()
            os.close(self._file)
