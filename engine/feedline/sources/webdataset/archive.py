"""Cuts a plain or gzipped tar file into runs of whole samples."""

from __future__ import annotations

import io
from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from feedline import storage
from feedline.blocks import pool
from feedline.blocks.column import Array, Index, read_only
from feedline.errors import DataError
from feedline.sources.files import unreadable
from feedline.sources.streams import WINDOW_BITS, Inflating, fill
from feedline.sources.webdataset import tar_kernels as kernels
from feedline.sources.webdataset.tar_kernels import BLOCK, HEADER, MOST_SAMPLE_BYTES, NAME, NAME_END

MOST_PADDING_BYTES = 64 << 20
_FIRST_READ_BYTES, _USUAL_READ_BYTES = 64 << 10, 4 << 20
_GZIP = b"\x1f\x8b\x08"
_OTHER_FORMATS = {
    b"BZh": "bzip2",
    b"\xfd7zXZ": "xz",
    b"\x28\xb5\x2f\xfd": "Zstandard",
    b"PK\x03\x04": "zip",
}
_TOO_LARGE = f"a sample's members have more than the limit of {MOST_SAMPLE_BYTES} bytes"
_CAUSES = {
    kernels.BAD_CHECKSUM: "a header does not match its checksum, so this is damaged or no tar file",
    kernels.BAD_SIZE: "a header's size is no number",
    kernels.BAD_EXTENSION: (
        f"a long name or PAX header is damaged, or above {kernels.MOST_EXTENDED_BYTES} bytes"
    ),
    kernels.TOO_LARGE: _TOO_LARGE,
    kernels.LINK: "a member is a link; pack with tar --dereference --hard-dereference",
    kernels.SPARSE: "a member is sparse; pack without tar --sparse",
}


@dataclass(frozen=True)
class Place:
    """Where some samples begin."""

    file: storage.File
    compressed: bool = False
    offset: int = 0

    def error(self, offset: int, cause: str) -> DataError:
        unit = " of the decompressed data" if self.compressed else ""
        where = f"{self.file.path} at offset {self.offset + offset}{unit}"
        return DataError(f"cannot read {where}: {cause}")


@dataclass(frozen=True)
class Chunk:
    """Whole samples in memory. Sample i has the members from `firsts[i]` up to `firsts[i + 1]`."""

    place: Place
    data: Array
    members: Index
    firsts: Index
    names: Array

    def __len__(self) -> int:
        return len(self.firsts) - 1

    def text(self, start: int, stop: int) -> str:
        return self.names[start:stop].tobytes().decode(errors="replace")

    def key(self, sample: int) -> str:
        return self.text(*self.members[self.firsts[sample], [NAME, kernels.DOT]])

    def extension(self, member: int) -> str:
        """Only ASCII letters are put in lower case, as in the kernel that compares them."""
        dot, end = self.members[member, [kernels.DOT, NAME_END]]
        return self.names[dot + 1 : end].tobytes().lower().decode(errors="replace")

    def describe(self, sample: int) -> str:
        return f"sample {self.key(sample)!r} of {self.place.file.path}"


def scan(place: Place, data: Array, last: bool = False) -> tuple[Chunk, int, int, int]:
    """The whole samples in `data`, why and where the scan stopped, and the length that it needs.

    With `last`, the data is known to end where a sample does.
    """
    lines = len(data) // BLOCK + 1
    members = pool.empty((lines, kernels.FIELDS), np.int64)
    firsts, names = np.empty(lines, np.int64), pool.empty((len(data),), np.uint8)
    samples, status, at, needed = kernels.scan(read_only(data), members, firsts, names)
    end = len(data) if last else at
    if status != kernels.END and not last:
        samples = max(samples - 1, 0)
        end = int(members[firsts[samples], HEADER]) if samples else 0
    members = members[: firsts[samples]].copy()
    names = names[: members[-1, NAME_END] if samples else 0].copy()
    chunk = Chunk(place, read_only(data[:end]), members, firsts[: samples + 1].copy(), names)
    return chunk, status, at, needed


def chunks(file: storage.File) -> Generator[Chunk, None, None]:
    """A file's samples, up to the first that may be damaged."""
    try:
        with storage.open_stream(file) as stream:
            head = stream.read(8) or b""
            stream.seek(0)
            compressed = head.startswith(_GZIP)
            source = Inflating(stream, WINDOW_BITS["GZIP"]) if compressed else stream
            yield from chunks_of_stream(Place(file, compressed), source)
    except OSError as error:
        raise unreadable(file.path, error) from error


def chunks_of_stream(place: Place, stream: io.RawIOBase) -> Generator[Chunk, None, None]:
    size, rest = _FIRST_READ_BYTES, np.empty(0, np.uint8)
    while True:
        data = pool.empty((size,), np.uint8)
        data[: len(rest)] = rest
        count, cause = fill(stream, data[len(rest) :])
        data = data[: len(rest) + count]
        chunk, status, at, needed = scan(place, data)
        if len(chunk):
            yield chunk
        if status == kernels.END:
            _require_only_padding(place, stream, data, at, cause)
            return
        used = len(chunk.data)
        if status == kernels.BAD_CHECKSUM and not place.offset + at:
            raise place.error(0, _other_format(data) or _CAUSES[status])
        if status != kernels.MORE:
            raise place.error(at, _CAUSES[status])
        if needed - used > MOST_SAMPLE_BYTES:
            raise place.error(used, _TOO_LARGE)
        if len(data) < size:
            short = _other_format(data) if not place.offset + at else None
            raise place.error(at, cause or short or "the file is cut short")
        rest = data[used:]
        place = Place(place.file, place.compressed, place.offset + used)
        # Room for the headers that follow. Doubling keeps the cost of a large sample linear.
        least = max(needed - used + _FIRST_READ_BYTES, min(2 * len(rest), MOST_SAMPLE_BYTES))
        size = max(min(4 * size, _USUAL_READ_BYTES), least)


def _other_format(data: Array) -> str | None:
    head = data[:8].tobytes()
    for magic, name in _OTHER_FORMATS.items():
        if head.startswith(magic):
            return f"it is a {name} file, and only .tar and .tar.gz are read"
    return None


def _require_only_padding(
    place: Place, stream: io.RawIOBase, data: Array, end: int, cause: str | None
) -> None:
    """A header that was wiped looks like the end. Reading on also has gzip check its CRC."""
    seen, tail, buffer = 0, data[end:], np.empty(_FIRST_READ_BYTES, np.uint8)
    while len(tail) and not cause:
        if tail.any():
            cause = "data follows the end marker; join archives with tar --concatenate, not cat"
        elif (seen := seen + len(tail)) > MOST_PADDING_BYTES:
            cause = f"more than {MOST_PADDING_BYTES} zeros follow the end marker"
        else:
            count, cause = fill(stream, buffer)
            tail = buffer[:count]
    if cause:
        raise place.error(end, cause)
