"""A block's columns as the store's named arrays, and back.

An array's name says which column it belongs to and how that is encoded, as in `0 numbers`.
"""

from collections.abc import Iterator

import numpy as np

from feedline.blocks.block import Block
from feedline.blocks.column import Column, Dense, starts_of
from feedline.blocks.listed import Listed
from feedline.blocks.strided import Strided
from feedline.blocks.text import Text
from feedline.caching.items import decode_item, encode_items, item_bytes
from feedline_cache import CacheError
from feedline_cache.client import Arrays, RowArray


def encode(block: Block) -> Arrays:
    return {
        f"{number} {kind}": array
        for number, column in enumerate(block.columns)
        for kind, array in _encode(column)
    }


def _encode(column: Column) -> Iterator[tuple[str, RowArray]]:
    if isinstance(column, Text):
        _, lengths, shapes = column.flat()
        counts = shapes.prod(axis=1)
        ends = np.append(0, lengths.cumsum())[counts.cumsum()]
        sizes = np.diff(ends, prepend=0)
        if shapes.shape[1]:
            yield "lengths", RowArray(lengths, starts_of(counts), shapes)
        data = RowArray(column.strings().compact().buffer, ends - sizes, sizes[:, None])
        yield "bytes" if column.binary else "text", data
    elif _is_numbers(column):
        packed = Strided.of(column).compact()
        yield "numbers", RowArray(packed.buffer, packed.starts, packed.shapes)
    else:
        yield "items", encode_items(column.views())


def _is_numbers(column: Column) -> bool:
    """Whether the rows are arrays of one numeric dtype and one rank."""
    if not isinstance(column, Dense | Strided) and (
        column.kind_changes() or not isinstance(column.views()[0], np.ndarray)
    ):
        return False
    dtype = column.row_type(0).dtype
    return dtype.kind in "biufc" and dtype.isnative


def decode(arrays: Arrays) -> Block:
    columns: list[Column] = []
    for name, array in arrays.items():
        number, kind = name.split()
        if kind == "numbers":
            columns.append(Strided(*array))
        elif kind == "items":
            columns.append(Listed(list(map(decode_item, item_bytes(array)))))
        elif kind != "lengths":
            columns.append(_text(array, arrays.get(f"{number} lengths"), kind == "bytes"))
    return Block(columns)


def _text(data: RowArray, lengths: RowArray | None, binary: bool) -> Text:
    if lengths is None:
        return Text.of_spans(data.buffer, data.starts, data.shapes[:, 0], binary=binary)
    sizes = Strided(*lengths).compact().buffer
    # The kernels that follow these spans check no bounds.
    ends = np.append(0, sizes.cumsum())[lengths.sizes().cumsum()]
    fits = ((sizes >= 0) & (sizes <= len(data.buffer))).all()
    if not (fits and np.array_equal(ends, data.shapes[:, 0].cumsum())):
        raise CacheError("The cache is damaged: a row's strings lie outside it.")
    shifts = np.repeat(data.starts - starts_of(data.shapes[:, 0]), lengths.sizes())
    return Text.of_spans(data.buffer, starts_of(sizes) + shifts, sizes, lengths.shapes, binary)
