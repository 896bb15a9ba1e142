"""Ragged rows of numbers or strings, taken apart so that array arithmetic can work on them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from feedline.blocks.block import Block, interleave
from feedline.blocks.column import Array, Column, Dense, Index
from feedline.blocks.convert import column_of_values
from feedline.blocks.strided import Strided
from feedline.blocks.text import Text


def canonical(column: Column) -> Text | Strided:
    """A column whose rows share a dtype and a rank, in the form that holds any such rows."""
    if not isinstance(column, Text) and column.row_type(0).dtype.kind in "SU":
        column = column_of_values(column.views())
    return column if isinstance(column, Text) else Strided.of(column)


def as_text(column: Column) -> Text:
    if not isinstance(text := canonical(column), Text):
        raise TypeError(f"expected strings, got {column.row_type(0)}")
    return text


def shapes_of(column: Text | Strided) -> Index:
    return Strided.of(column.spans).shapes[:, :-1] if isinstance(column, Text) else column.shapes


def in_rows(values: Array, shapes: Index) -> Column:
    """Numbers dealt in order into rows of the given shapes."""
    if (shapes == shapes[0]).all():
        return Dense(values.reshape(len(shapes), *shapes[0].tolist()))
    return Strided.packed(values.reshape(-1), shapes)


def for_each_shape(column: Column, work: Callable[[Column], Column]) -> Column:
    """Do work that needs rows of one shape on each group of such rows."""
    if column.is_uniform():
        return work(column)
    column = canonical(column)
    shapes = shapes_of(column)
    order = np.lexsort(shapes.T)
    groups = np.split(order, np.flatnonzero(np.diff(shapes[order], axis=0).any(axis=1)) + 1)
    return interleave([(rows, Block([work(column.take(rows))])) for rows in groups]).columns[0]


def rearranged(column: Column, move: Callable[[Array], Array]) -> Column:
    """Move the elements of uniform rows. `move` gets all rows, and for strings one more axis."""
    view = column if isinstance(column, Dense) else canonical(column)
    if isinstance(view, Text):
        return replace(view, spans=rearranged(view.spans, move))
    return Dense(move(view.array()))
