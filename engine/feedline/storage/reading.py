"""Reads whole files, ranges and streams."""

from __future__ import annotations

import io
import os
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing
from typing import TYPE_CHECKING

from feedline.storage.ahead import AHEAD_BYTES, in_order
from feedline.storage.looking import stat
from feedline.storage.stores import store_of
from feedline.storage.urls import is_url
from feedline.storage.version import File, Home, local_file, replaced

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer


_FIRST_PIECE_BYTES, PIECE_BYTES = 256 << 10, 4 << 20
_HEAD_BYTES = 64 << 10
# What an object of unknown size counts as.
_USUAL_BYTES = 512 << 10


def _read_local(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()


def read(path: str) -> bytes:
    if not is_url(path):
        return _read_local(path)
    file = stat(path)
    assert file.store
    if file.size <= PIECE_BYTES:
        return file.store.read(path, file.size).result()
    return read_ranges(file, [(0, file.size)])[0]


def read_each(files: Iterable[File | str]) -> Generator[bytes, None, None]:
    """Whole files in order, up to the first that fails. Objects are fetched concurrently."""
    listed = list(files)
    paths = [each if isinstance(each, str) else each.path for each in listed]
    remote = (each for each, path in zip(listed, paths, strict=True) if is_url(path))
    with closing(in_order(map(_start_read, remote))) as requests:
        for path in paths:
            yield next(requests).result() if is_url(path) else _read_local(path)


def read_heads(files: Sequence[File], count: int) -> list[bytes]:
    """The first `count` bytes of each file, or all that it has."""
    objects = iter(read_object_ranges((file, 0, count) for file in files if file.store))
    return [next(objects) if file.store else _local_head(file.path, count) for file in files]


def _local_head(path: str, count: int) -> bytes:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, count)
    finally:
        os.close(descriptor)


def _start_read(file: File | str) -> tuple[Future[bytes], int]:
    if isinstance(file, str):
        return store_of(file).read(file, _USUAL_BYTES), _USUAL_BYTES
    assert file.store
    return file.store.read(file.path, file.size), file.size


def read_ranges(file: File, spans: Iterable[tuple[int, int]]) -> list[bytes]:
    """The bytes of each (start, stop), cut off at the file's end. An object's come concurrently."""
    if file.store:
        return read_object_ranges((file, start, stop) for start, stop in spans)
    with open(file.path, "rb") as local:
        found = []
        for start, stop in spans:
            local.seek(start)
            found.append(local.read(max(min(stop, file.size) - start, 0)))
        if local_file(file.path, os.fstat(local.fileno())) != file:
            raise replaced(file.path)
        return found


def read_object_ranges(spans: Iterable[tuple[File, int, int]]) -> list[bytes]:
    """`read_ranges` for several objects at once."""
    ranges = [
        (file, range(start, min(stop, file.size), PIECE_BYTES)) for file, start, stop in spans
    ]

    def started() -> Iterator[tuple[Future[bytes], int]]:
        for file, starts in ranges:
            assert file.store
            for start in starts:
                stop = min(start + PIECE_BYTES, starts.stop)
                yield file.store.read_range(file, start, stop), stop - start

    with closing(in_order(started())) as requests:
        return [b"".join([next(requests).result() for _ in starts]) for _, starts in ranges]


def open_stream(file: File | str) -> io.RawIOBase:
    """For reading from front to back. An object is read ahead, the further the more was read."""
    return _open(file, ahead=True)


def open_random(file: File | str) -> io.RawIOBase:
    """For reading here and there. Each read of an object is a request for just those bytes."""
    return _open(file, ahead=False)


def _open(file: File | str, ahead: bool) -> io.RawIOBase:
    path = file if isinstance(file, str) else file.path
    if not is_url(path):
        return io.FileIO(path)
    known = stat(file) if isinstance(file, str) else file
    assert known.store
    return _Stream(known, known.store) if ahead else _Object(known)


class _Object(io.RawIOBase):
    def __init__(self, file: File) -> None:
        self._file, self._position = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def readall(self) -> bytes:
        data = read_ranges(self._file, [(self._position, self._file.size)])[0]
        self._position += len(data)
        return data

    def readinto(self, buffer: WriteableBuffer) -> int:
        target = memoryview(buffer).cast("B")
        data = self._next(len(target))
        target[: len(data)] = data
        self._position += len(data)
        return len(data)

    def _next(self, most: int) -> bytes | memoryview:
        return read_ranges(self._file, [(self._position, self._position + most)])[0]


class _Stream(_Object):
    def __init__(self, file: File, store: Home) -> None:
        super().__init__(file)
        self._store = store
        self._pieces: deque[tuple[int, int, Future[bytes]]] = deque()
        # Where the present run of reads began.
        self._began = 0

    def _next(self, most: int) -> bytes | memoryview:
        position, pieces = self._position, self._pieces
        if not pieces or not pieces[0][0] <= position <= pieces[-1][1]:
            self._began = position
        while pieces and not pieces[0][0] <= position < pieces[0][1]:
            pieces.popleft()[2].cancel()
        if position >= self._file.size:
            return b""
        # A look at a file's head costs one small request.
        reach = position + min(max(most, 16 * (position - self._began - _HEAD_BYTES)), AHEAD_BYTES)
        start = pieces[-1][1] if pieces else position
        while start < min(reach, self._file.size):
            size = min(max(_FIRST_PIECE_BYTES, 2 * (start - self._began)), PIECE_BYTES)
            stop = min(start + size, self._file.size)
            pieces.append((start, stop, self._store.read_range(self._file, start, stop)))
            start = stop
        if not pieces:
            return b""
        start, _, request = pieces[0]
        return memoryview(request.result())[position - start : position - start + most]

    def close(self) -> None:
        while self._pieces:
            self._pieces.pop()[2].cancel()
        super().close()
