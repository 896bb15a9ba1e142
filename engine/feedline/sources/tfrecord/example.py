"""From `Example` messages to columns, by the rules of a schema."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from feedline.blocks import pool
from feedline.blocks.block import Block, interleave, longest_prefix
from feedline.blocks.column import Array, Column, Dense, Index, starts_of
from feedline.blocks.listed import Listed
from feedline.blocks.strided import Strided
from feedline.blocks.text import Text, is_utf8
from feedline.errors import DataError
from feedline.plan.rows import Rows
from feedline.sources.schema import Field
from feedline.sources.tfrecord import example_kernels as kernels
from feedline.sources.tfrecord.example_kernels import BYTES, COUNT, FLOATS, INTEGERS, KIND
from feedline.sources.tfrecord.framing import MOST_RECORD_BYTES, Chunk, Damage, DamagedFileError

_NOT_AN_EXAMPLE = "it is not a valid Example message"
_KIND_NAMES = {BYTES: "bytes", FLOATS: "floats", INTEGERS: "integers"}
_NATURAL_TYPES = {BYTES: np.uint8, FLOATS: np.float32, INTEGERS: np.int64}
_PADDING = ord(" ")


class Parser:
    """Reads some features of records as columns."""

    def __init__(self, fields: Sequence[Field]) -> None:
        self.fields = fields
        names = [field.name.encode() for field in fields]
        self._names = np.frombuffer(b"".join(names), np.uint8)
        self._table = np.full((4 << len(names).bit_length(), 3), -1)
        kernels.fill_table(self._names, np.array([*map(len, names)], np.int64), self._table)

    def locate(self, chunk: Chunk, picks: Index) -> Index:
        starts, ends = chunk.payloads(picks)
        found = pool.empty((len(self.fields), kernels.FIRST + 1, len(picks)), np.int64)
        if not kernels.locate(chunk.data, starts, ends, self._names, self._table, found):
            raise Damage(_NOT_AN_EXAMPLE)
        return found

    def parse(self, chunk: Chunk, picks: Index) -> list[Column]:
        pairs = zip(self.fields, self.locate(chunk, picks), strict=True)
        return [_column(field, chunk.data, found) for field, found in pairs]


class Examples(Rows):
    def __init__(self, chunk: Chunk, parser: Parser) -> None:
        super().__init__(len(chunk))
        self._chunk, self._parser = chunk, parser

    def fetch(self, picks: Index) -> Block:
        columns, cause = longest_prefix(
            lambda count: self._parser.parse(self._chunk, picks[:count]), len(picks)
        )
        block = Block(columns or ())
        return block.or_failure(cause and _failure(self.describe(int(picks[len(block)])), cause))

    def describe(self, row: int) -> str:
        return self._chunk.place(row)


def _failure(place: str, cause: Exception) -> DataError:
    error = DamagedFileError if isinstance(cause, Damage) else DataError
    return error(f"cannot read {place}: {cause}")


def _messages_in(at: int, end: int) -> Iterator[tuple[int, int]]:
    while at < end:
        tag, body, at = kernels.field(at, end)
        if tag == kernels.SIZED_FIELD_1:
            yield body, at


def infer_fields(chunk: Chunk, wanted: Sequence[str] | None) -> list[Field]:
    """A flat column for each feature of the first record, sorted by name."""
    first, base = np.zeros(1, np.int64), chunk.data.ctypes.data
    try:
        Parser([]).locate(chunk, first)
        start, end = (base + int(offsets[0]) for offsets in chunk.payloads(first))
        spans = (
            kernels.entry_name(*entry)
            for features in _messages_in(start, end)
            for entry in _messages_in(*features)
        )
        names = {chunk.data[start - base : end - base].tobytes().decode() for start, end in spans}
        if not names:
            raise ValueError("it has no features, so it names no columns")
        fields = [Field(name, np.dtype(np.uint8)) for name in sorted(names)]
        kinds = Parser(fields).locate(chunk, first)[:, KIND, 0].tolist()
        for field, kind in zip(fields, kinds, strict=True):
            if kind == kernels.UNSET and field.name in (wanted or names):
                raise ValueError(f"feature {field.name!r} has no type there; give a schema")
    except ValueError as cause:
        raise _failure(chunk.place(0), cause) from None
    return [
        replace(field, dtype=np.dtype(_NATURAL_TYPES.get(kind, field.dtype)))
        for field, kind in zip(fields, kinds, strict=True)
    ]


def _column(field: Field, data: Array, found: Index) -> Column:
    kinds, counts = found[KIND], found[COUNT]
    kind = int(kinds[0])
    if (kinds != kind).any():
        groups = (np.flatnonzero(kinds == each) for each in np.unique(kinds))
        pieces = [(rows, Block([_column(field, data, found.take(rows, 1))])) for rows in groups]
        return interleave(pieces).columns[0]
    if kind == kernels.ABSENT:
        raise ValueError(f"it has no feature {field.name!r}")
    is_text = field.dtype.kind in "SU"
    if kind == kernels.UNSET:
        kind = BYTES if is_text else INTEGERS
    if kind == BYTES and (is_text or field.dtype in (np.uint8, np.int8)):
        spans = _values(data, found, np.int64, 2).reshape(-1, 2)
        return (_text if is_text else _byte_rows)(field, data, spans, counts)
    if kind == BYTES or is_text or (kind == FLOATS and field.dtype.kind != "f"):
        raise ValueError(
            f"feature {field.name!r} holds {_KIND_NAMES[kind]}, which cannot be read as "
            f"{field.type_name}"
        )
    values = _cast(field, _values(data, found, _NATURAL_TYPES[kind], 1))
    if (counts == counts[0]).all():
        shape = _shapes(field, counts[:1])[0].tolist()
        return Dense(values.reshape(len(counts), *shape))
    return _with_scalars(field, Strided(values, starts_of(counts), _shapes(field, counts)))


def _values(data: Array, found: Index, dtype: type, items_each: int) -> Array:
    out = pool.empty((int(found[COUNT].sum()) * items_each,), dtype)
    if not kernels.write_values(data, found, out.itemsize * items_each, out.view(np.uint8)):
        raise Damage(_NOT_AN_EXAMPLE)
    return out


def _cast(field: Field, values: Array) -> Array:
    if (field.dtype.kind in "iu" and field.dtype.itemsize == 8) or field.dtype == values.dtype:
        return values.view(field.dtype)
    out = pool.empty(values.shape, field.dtype)
    with np.errstate(over="ignore", invalid="ignore"):
        out[...] = values
        if values.dtype.kind == "f":
            return out
        changed = (out.astype(np.int64) if out.dtype.kind == "f" else out) != values
    if changed.any():
        raise ValueError(
            f"feature {field.name!r} holds {values[changed][0]}, which {field.type_name} cannot "
            "hold; give it a wider type in the schema"
        )
    return out


def _shapes(field: Field, counts: Index) -> Index:
    if field.rank == 0 and (counts == 1).all():
        return np.empty((len(counts), 0), np.int64)
    return field.shapes(counts)


def _with_scalars(field: Field, rows: Column) -> Column:
    """At rank 0, a row of one value is a scalar even beside rows that must stay flat."""
    if field.rank or rows.is_uniform():
        return rows
    return Listed([row.reshape(()) if row.size == 1 else row for row in rows.values()])


def _text(field: Field, data: Array, spans: Index, counts: Index) -> Column:
    binary, lengths = field.dtype.kind == "S", spans[:, 1]
    packed, starts = np.empty(0, np.uint8), starts_of(lengths)
    if len(spans):
        packed = Strided(data, spans[:, 0], lengths[:, None]).compact().buffer
    if not binary and not is_utf8(packed, starts[lengths > 0]):
        raise ValueError(f"feature {field.name!r} is not UTF-8 text; read it as uint8 instead")
    rows = Text.of_spans(packed, starts, lengths, _shapes(field, counts), binary)
    return _with_scalars(field, rows)


def _byte_rows(field: Field, data: Array, spans: Index, counts: Index) -> Column:
    """Each row's values joined, padded to the longest, or to the `d`s of a shape [-1, d...]."""
    shape = field.shape or ()
    least = math.prod(shape[1:]) if len(shape) > 1 and shape[0] == -1 else 0
    if (counts == 1).all() and spans[:, 1].min() >= least:
        starts, sizes = spans.T.copy()
    else:
        widths = np.full(len(counts), least)
        np.maximum.at(widths, np.repeat(np.arange(len(counts)), counts), spans[:, 1])
        if (widths > MOST_RECORD_BYTES // counts.clip(1)).any():
            raise ValueError(
                f"padding {field.name!r} passes the limit of {MOST_RECORD_BYTES} bytes"
            )
        sizes = widths * counts
        starts, padded = starts_of(sizes), np.full(sizes.sum(), _PADDING, np.uint8)
        kernels.write_padded(data, spans, np.repeat(widths, counts), padded)
        data = padded
    return _with_scalars(field, Strided(data.view(field.dtype), starts, _shapes(field, sizes)))
