"""From the stored bytes of rows to columns. Each step is pure, and raises if any row is bad."""

import struct
from collections.abc import Iterator, Sequence
from operator import itemgetter

import msgpack
import numpy as np

from feedline.blocks import pool
from feedline.blocks.column import Array, Column, Dense, Index, read_only, starts_of
from feedline.blocks.strided import Strided
from feedline.blocks.text import Text
from feedline.sources.mindrecord import kernels
from feedline.sources.mindrecord.shard import Layout
from feedline.sources.schema import Field

_MESSAGEPACK_ARRAY = struct.Struct(">BI")


def scalar_columns(fields: Sequence[Field], bodies: Strided) -> Iterator[tuple[str, Column]]:
    # As the items of one array, all rows take a single call.
    opening = _MESSAGEPACK_ARRAY.pack(0xDD, len(bodies))
    rows = msgpack.unpackb(b"".join([opening, bodies.compact().buffer.data]))
    for field in fields:
        values = list(map(itemgetter(field.name), rows))
        if field.dtype.kind == "U":
            yield field.name, Text.of_strings(values)
        else:
            yield field.name, Dense(np.fromiter(values, field.dtype, len(values)))


def blob_columns(
    fields: Sequence[Field], layout: Layout, bodies: Strided
) -> Iterator[tuple[str, Column]]:
    pieces = dict(zip(layout.blob_names, _split(bodies, len(layout.blob_names)), strict=True))
    for field in fields:
        piece = pieces[field.name]
        if field.dtype == np.uint8:
            yield field.name, piece
            continue
        packed = layout.packs_integers and field.dtype.kind == "i"
        values, counts = _unpacked(piece) if packed else _plain(piece, field.dtype)
        values = values.astype(field.dtype, copy=False)
        yield field.name, Strided(values, starts_of(counts), field.shapes(counts))


def _leading_number(rows: Strided, width: int) -> tuple[Index, Strided]:
    """The big-endian number with which each row begins, and the rest of the row."""
    if (rows.sizes < width).any():
        raise ValueError("its blob is too short")
    numbers = rows.crop(0, np.zeros(1, np.int64), width).array().view(f">u{width}")
    rest = Strided(rows.buffer, rows.starts + width, rows.shapes - width)
    return numbers[:, 0].astype(np.int64), rest


def _split(bodies: Strided, count: int) -> Iterator[Strided]:
    """Each blob field's bytes. A lone field has no length before it."""
    if count == 1:
        yield bodies
        return
    for _ in range(count):
        sizes, rest = _leading_number(bodies, 8)
        if ((sizes < 0) | (sizes > rest.sizes)).any():
            raise ValueError("a field passes the end of its blob")
        yield Strided(rest.buffer, rest.starts, sizes[:, None])
        bodies = Strided(rest.buffer, rest.starts + sizes, rest.shapes - sizes[:, None])


def _plain(rows: Strided, dtype: np.dtype[np.generic]) -> tuple[Array, Index]:
    if (rows.sizes % dtype.itemsize).any():
        raise ValueError(f"its blob is not a whole number of {dtype} values")
    return rows.compact().buffer.view(dtype), rows.sizes // dtype.itemsize


def _unpacked(rows: Strided) -> tuple[Array, Index]:
    counts, rest = _leading_number(rows, 4)
    if (counts <= rest.sizes).all():
        out = pool.empty((int(counts.sum()),), np.int64)
        if kernels.unpack_integers(read_only(rest.buffer), rest.starts, rest.sizes, counts, out):
            return out, counts
    raise ValueError("its packed integers do not match their count")
