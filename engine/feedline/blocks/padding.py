"""Pads or truncates rows to one shape."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from feedline import arguments
from feedline.blocks import pool
from feedline.blocks.block import Block
from feedline.blocks.column import Column, Dense
from feedline.blocks.elements import canonical
from feedline.blocks.listed import Listed
from feedline.blocks.strided import Strided
from feedline.blocks.text import Text
from feedline.errors import ShapeError

Shape = Sequence[int | None]
# For each column, a shape and a fill value. An empty mapping pads every column.
Padding = Mapping[str, tuple[Shape | None, Any]]


def check_padding(pad_info: Any) -> Padding | None:
    if pad_info is None:
        return None
    checked = {}
    for name, entry in arguments.instance("pad_info", pad_info, dict).items():
        entry = (None, None) if entry is None else entry
        if not isinstance(entry, tuple | list) or len(entry) != 2:
            raise ValueError(f"pad_info[{name!r}] must be (shape, value), not {entry!r}")
        shape, value = entry
        if shape is not None:
            if not isinstance(shape, list | tuple):
                raise arguments.wrong_type(f"the shape in pad_info[{name!r}]", "a list", shape)
            shape = [
                None if side is None else arguments.integer("a side in pad_info", side, 1)
                for side in shape
            ]
        checked[arguments.instance("a key of pad_info", name, str)] = (shape, value)
    return checked


def pad_columns(block: Block, names: Sequence[str], padding: Padding) -> Block:
    columns = list(block.columns)
    for at, name in enumerate(names):
        if name in padding or not padding:
            try:
                columns[at] = pad(columns[at], *padding.get(name, (None, None)))
            except (TypeError, ValueError, OverflowError) as error:
                raise ShapeError(f"column {name!r} cannot be padded: {error}") from error
    return Block(columns)


def pad(column: Column, shape: Shape | None, value: Any) -> Column:
    """Fill or cut the end of each axis. None stands for the longest row's side, or for zero."""
    if column.kind_changes() and (column := _empty_rows_retyped(column)).kind_changes():
        raise ValueError("its rows differ in dtype or rank")
    if isinstance(column, Listed) and not _holds_long_runs(column):
        column = canonical(column)
    rank = len(column.row_type(0).shape)
    sides = [None] * rank if shape is None else list(shape)
    if len(sides) != rank:
        raise ValueError(f"its rows have rank {rank}, and the padded shape is {sides}")
    if isinstance(column, Text):
        if not isinstance(value, str | bytes | None):
            raise TypeError(f"strings need a string to pad with, not {value!r}")
        filler = np.frombuffer(value.encode() if isinstance(value, str) else value or b"", np.uint8)
        column = Text.packed([column]) if filler.size else column
        spans = _pad_numbers(column.spans, [*sides, 2], [column.data.size, filler.size])
        data = np.concatenate([column.data, filler]) if filler.size else column.data
        return replace(column, data=data, spans=spans)
    if isinstance(value, str | bytes):
        raise TypeError(f"numbers need a number to pad with, not {value!r}")
    if not rank or (shape is None and value is None and column.is_uniform()):
        return column
    return _pad_numbers(column, sides, 0 if value is None else value)


def _holds_long_runs(column: Listed) -> bool:
    """Whether copying these numbers row by row costs less than packing them first."""
    first = column.views()[0]
    return type(first) is np.ndarray and first.dtype.kind in "biufc" and first.nbytes >= 8192


def _empty_rows_retyped(column: Column) -> Column:
    """An empty Python list has no dtype of its own, though NumPy calls it float64."""
    rows = [np.asarray(row) for row in column.views()]
    dtype = next((row.dtype for row in rows if row.size), rows[0].dtype)
    return Listed([row if row.size else np.empty(row.shape, dtype) for row in rows])


def _pad_numbers(column: Column, sides: Shape, value: Any) -> Column:
    view = None if isinstance(column, Listed) else Strided.of(column)
    shapes = view.shapes if view else np.array([row.shape for row in column.views()])
    longest = shapes.max(axis=0).tolist()
    shape = [most if side is None else side for side, most in zip(sides, longest, strict=True)]
    out = pool.empty((len(column), *shape), column.row_type(0).dtype)
    out[...] = value
    if view and (view.rank == 1 or (shapes[:, 1:] == shape[1:]).all()):
        view.write_leading(out)
    else:
        for target, row in zip(out, column.views(), strict=True):
            kept = tuple(map(slice, map(min, shape, row.shape)))
            target[kept] = row[kept]
    return Dense(out)
