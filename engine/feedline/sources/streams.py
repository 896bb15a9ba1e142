"""Reads a plain or compressed stream into buffers, keeping what comes before any damage."""

from __future__ import annotations

import io
import zlib
from typing import TYPE_CHECKING

from feedline import storage
from feedline.blocks.column import Array
from feedline.errors import summary
from feedline.sources.files import unreadable

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

WINDOW_BITS = {"GZIP": 16 + zlib.MAX_WBITS, "ZLIB": zlib.MAX_WBITS}
_INFLATE_BYTES = 128 << 10
_READ_ERRORS = (OSError, EOFError, zlib.error)


class Inflating(io.RawIOBase):
    """The decompressed content of one or more gzip or zlib streams that lie end to end."""

    def __init__(self, file: io.RawIOBase, window_bits: int) -> None:
        self._file, self._window_bits = file, window_bits
        self._stream = zlib.decompressobj(window_bits)

    def readinto(self, buffer: WriteableBuffer) -> int:
        target = memoryview(buffer)
        while True:
            stream = self._stream
            packed = stream.unused_data if stream.eof else stream.unconsumed_tail
            packed = packed or self._file.read(_INFLATE_BYTES) or b""
            if stream.eof:
                if not packed:
                    return 0
                self._stream = stream = zlib.decompressobj(self._window_bits)
            if data := stream.decompress(packed, min(len(target), 4 * _INFLATE_BYTES)):
                target[: len(data)] = data
                return len(data)
            if not packed and not stream.eof:
                raise EOFError("the compressed data is cut short")


def raise_if_remote(error: Exception) -> None:
    """A store that fails is no damage to a file, and so is never skipped."""
    if isinstance(error, OSError) and storage.is_url(path := str(error.filename)):
        raise unreadable(path, error) from error


def fill(file: io.RawIOBase, buffer: Array) -> tuple[int, str | None]:
    """How many bytes could be read, and the error that came after them."""
    filled = 0
    try:
        while filled < len(buffer) and (count := file.readinto(buffer[filled:].data)):
            filled += count
    except _READ_ERRORS as error:
        raise_if_remote(error)
        return filled, summary(error)
    return filled, None
