"""Transforms that set each element against one constant."""

import enum
from typing import Any

import numpy as np

from feedline import arguments
from feedline.blocks.column import Column
from feedline.blocks.elements import canonical, in_rows, shapes_of
from feedline.blocks.strided import Strided
from feedline.blocks.text import Text
from feedline.draws import Draws
from feedline.transforms.base import ColumnTransform

Constant = str | bytes | bool | int | float


def check_constant(name: str, value: object) -> Constant:
    plain = value.item() if isinstance(value, np.generic) else value
    if not isinstance(plain, Constant):
        raise arguments.wrong_type(name, "a number, a str or bytes", value)
    return plain


def _same_kind(column: Column, constant: Constant) -> Text | Strided:
    view = canonical(column)
    if isinstance(view, Text) != isinstance(constant, str | bytes):
        raise TypeError(
            f"got {column.row_type(0)} and {constant!r}, which must both be strings or both numbers"
        )
    return view


def _as_text(constant: Constant) -> Text:
    return Text.of_strings([constant], binary=isinstance(constant, bytes))


class Fill(ColumnTransform):
    """Replace every element by `fill_value`, cast to the column's dtype."""

    def __init__(self, fill_value: Constant) -> None:
        self.fill_value = check_constant("fill_value", fill_value)

    def apply_column(self, column: Column, draws: Draws) -> Column:
        view = _same_kind(column, self.fill_value)
        shapes = shapes_of(view)
        count = int(shapes.prod(axis=1).sum())
        if isinstance(view, Strided):
            return in_rows(np.full(count, np.array(self.fill_value), view.dtype), shapes)
        filler = _as_text(self.fill_value)
        starts, lengths = np.zeros(count, np.int64), np.full(count, filler.data.size)
        return Text.of_spans(filler.data, starts, lengths, shapes, view.binary or filler.binary)


class Relational(enum.Enum):
    """A comparison. Each value is the name of its function in both NumPy and Arrow."""

    EQ = "equal"
    NE = "not_equal"
    GT = "greater"
    GE = "greater_equal"
    LT = "less"
    LE = "less_equal"


class Mask(ColumnTransform):
    """Whether each element stands in a relation to `constant`."""

    def __init__(self, operator: Relational, constant: Constant, dtype: Any = np.bool_) -> None:
        self.operator = arguments.instance("operator", operator, Relational)
        self.constant = check_constant("constant", constant)
        self.dtype = arguments.dtype("dtype", dtype)
        if self.dtype.kind in "SU":
            raise arguments.wrong_type("dtype", "a numeric dtype", dtype)

    def apply_column(self, column: Column, draws: Draws) -> Column:
        view = _same_kind(column, self.constant)
        if isinstance(view, Text):
            from feedline.blocks import arrow

            holds = arrow.compared(self.operator.value, view, _as_text(self.constant))
        else:
            holds = getattr(np, self.operator.value)(view.compact().buffer, self.constant)
        return in_rows(holds.astype(self.dtype), shapes_of(view))
