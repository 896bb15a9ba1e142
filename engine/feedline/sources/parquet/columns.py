"""From a batch that PyArrow has decoded to columns, which share its memory."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedline.blocks import arrow
from feedline.blocks.column import Array, Column, Index, starts_of
from feedline.blocks.elements import in_rows
from feedline.blocks.strided import Strided
from feedline.blocks.text import Text
from feedline.sources.parquet.leaves import LISTS, Leaf


def column_of(batch: Any, leaf: Leaf, default: object) -> Column:
    """Raises ValueError, with a text that follows the column's name, if any row has no value."""
    values, shapes = _flattened(batch, leaf, default)
    if leaf.kind not in ("string", "binary") and not leaf.kind.startswith("decimal"):
        numbers = _numbers(values, default)
        return in_rows(numbers, shapes)
    data, starts, lengths = _strings(values, leaf, default)
    if shapes.size:
        return Text.of_spans(data, starts, lengths, shapes, leaf.kind == "binary")
    if leaf.kind == "binary":
        return Strided(data, starts, lengths[:, None])
    return Text.of_spans(data, starts, lengths)


def _flattened(batch: Any, leaf: Leaf, default: object) -> tuple[Any, Index]:
    """The leaf's values in all rows, end to end, and each row's shape."""
    steps, sides = iter(leaf.steps), iter(leaf.sides)
    array, shapes = batch.column(next(steps)), np.empty((len(batch), 0), np.int64)
    while True:
        if isinstance(array, pa.ExtensionArray):
            array = array.storage
        if array.null_count and default is None:
            raise ValueError(_null_advice(leaf))
        if isinstance(array.type, pa.MapType):
            array = pa.ListArray.from_arrays(array.offsets, array.values)
        if isinstance(array.type, pa.StructType):
            array = pc.struct_field(array, [array.type.get_field_index(next(steps))])
        elif isinstance(array.type, LISTS):
            shapes = np.column_stack([shapes, _side(array, shapes, next(sides))])
            array = array.flatten()
        else:
            break
    if leaf.tensor:
        if not shapes[:, -1].all():
            raise ValueError("is a null tensor, for which no default can stand")
        shapes = np.column_stack([shapes[:, :-1], np.tile(leaf.tensor, (len(shapes), 1))])
    return array, shapes


def _null_advice(leaf: Leaf) -> str:
    if leaf.steps[-1] == "bytes" and not leaf.name.endswith("bytes"):
        return f"holds no file. If only its path is stored, read '{leaf.name}.path' instead"
    return (
        f"holds a null. Pass column_defaults={{{leaf.name!r}: ...}} to replace nulls, "
        "or leave the column out of columns_list"
    )


def _side(lists: Any, shapes: Index, fixed: int | None) -> Index:
    """The length that each row's lists share, given the shapes in which the rows hold them."""
    counted = pc.list_value_length(lists).cast(pa.int64())
    lengths = arrow.numbers(counted.fill_null(0) if lists.null_count else counted, np.int64)
    if not shapes.size:
        return lengths
    counts = shapes.prod(axis=1)
    side = np.full(len(shapes), fixed or 0)
    side[counts > 0] = lengths[starts_of(counts)[counts > 0]]
    if not np.array_equal(np.repeat(side, counts), lengths):
        raise ValueError(
            "holds lists of differing lengths, which make no array. "
            "Leave the column out of columns_list"
        )
    return side


def _filled(values: Any, default: object) -> Any:
    if not values.null_count:
        return values
    try:
        stand_in = pa.scalar(default, values.type)
        if pa.types.is_integer(values.type) and stand_in.as_py() != default:
            raise ValueError
    except (ValueError, TypeError, OverflowError):
        raise ValueError(f"is null, and its default {default!r} is no {values.type}") from None
    return pc.if_else(values.is_valid(), values, stand_in)


def _numbers(values: Any, default: object) -> Array:
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if pa.types.is_null(values.type):
        values = values.cast(pa.float64() if default is None else pa.scalar(default).type)
    if pa.types.is_temporal(values.type):
        values = values.view(pa.int64() if values.type.bit_width == 64 else pa.int32())
    kind = values.type
    if pa.types.is_boolean(kind):
        return arrow.flags(_filled(values, default))
    if not pa.types.is_integer(kind) and not pa.types.is_floating(kind):
        raise ValueError(f"has the unsupported type {kind}. Leave it out of columns_list")
    letter = "f" if pa.types.is_floating(kind) else "i" if pa.types.is_signed_integer(kind) else "u"
    return arrow.numbers(_filled(values, default), f"{letter}{kind.bit_width // 8}")


def _is_valid(values: Any) -> bool:
    try:
        values.validate(full=True)
    except ValueError:
        return False
    return True


def _strings(values: Any, leaf: Leaf, default: object) -> tuple[Array, Index, Index]:
    if pa.types.is_dictionary(values.type):
        if not values.null_count and _is_valid(values):
            # Rows that repeat a string share its bytes.
            data, starts, lengths = _strings(values.dictionary, leaf, default)
            picks = _numbers(values.indices, None)
            return data, starts[picks], lengths[picks]
        values = values.dictionary_decode()
    wide = pa.large_binary() if leaf.kind == "binary" else pa.large_string()
    values = _filled(values.cast(wide), default)
    if not _is_valid(values):
        raise ValueError("is not UTF-8 text")
    data, starts, lengths = arrow.spans(values)
    return data, starts, lengths
