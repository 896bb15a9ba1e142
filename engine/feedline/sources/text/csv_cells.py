"""Turns CSV rows into columns, with PyArrow. Import this module lazily."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from feedline.blocks import arrow
from feedline.blocks.block import Block, longest_prefix
from feedline.blocks.column import Array, Column, Dense
from feedline.blocks.text import Text
from feedline.errors import DataError
from feedline.sources.text.csv_rows import count_cells, count_filled, delimiter_advice
from feedline.sources.text.lines import Lines

Default = int | float | str

# Integers are parsed as float64, which holds every int32. PyArrow's parser of integers refuses
# "+1" and the "1.0" that pandas writes, and wraps hexadecimal numbers round.
_PARSED_AS = {int: pa.float64(), float: pa.float32(), str: pa.string()}
_FAULTS = {
    int: "is not a whole number that fits int32",
    float: "is not a number that fits float32",
    str: "ends in a NUL character, which NumPy would drop",
}
_GROUPED = re.compile(r"\s*[-+]?\d+([., \xa0\u202f']\d+)+\s*")
_THOUSANDS = r"^\s*[-+]?[1-9]\d{0,2}\.000\s*$"
_NUMBER_ADVICE = (
    "Decimal commas and thousands separators are not read, since 1,200 and 1.200 are ambiguous"
)


def _read(rows: Lines, delimiter: str, count: int, types: dict[int, Any]) -> list[Any]:
    """Some of the `count` columns, each as the Arrow type given for its place."""
    text = pa.py_buffer(rows.joined())
    table = pyarrow.csv.read_csv(
        text,
        pyarrow.csv.ReadOptions(
            use_threads=False, block_size=text.size + 1, column_names=list(map(str, range(count)))
        ),
        pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=b'"' in rows.text),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types={str(place): kind for place, kind in types.items()},
            include_columns=list(map(str, types)),
            null_values=[""],
        ),
    )
    return list(map(arrow.whole, table.columns))


def cells_of(row: Lines, delimiter: str) -> list[str]:
    count = count_cells(row.row(0), delimiter)
    columns = _read(row, delimiter, count, dict.fromkeys(range(count), pa.string()))
    return [column[0].as_py() for column in columns]


def _strings(cells: Any, default: str) -> Column:
    data, starts, lengths = arrow.spans(cells)
    empty = lengths == 0
    if not data[(starts + lengths - 1)[~empty]].all():
        raise ValueError("ends in NUL")
    if default and empty.any():
        filler = np.frombuffer(default.encode(), np.uint8)
        starts, lengths = np.where(empty, data.size, starts), np.where(empty, filler.size, lengths)
        data = np.concatenate([data, filler])
    return Text.of_spans(data, starts, lengths)


def _numbers(cells: Any, dtype: type[np.floating[Any]], default: float) -> Array:
    values = arrow.numbers(cells, dtype)
    if cells.null_count:
        return np.where(arrow.flags(cells.is_null()), dtype(default), values)
    return values


class CellParser:
    """`defaults` has a value for every column, whose type is the column's.

    Each row has `width` cells. Those beyond the names come of trailing delimiters, and are empty.
    """

    def __init__(
        self,
        names: Sequence[str],
        defaults: Sequence[Default],
        delimiter: str,
        has_header: bool,
        width: int,
    ) -> None:
        self._names, self._defaults, self._width = names, defaults, width
        self._delimiter, self._has_header = delimiter, has_header

    def __call__(self, rows: Lines) -> Block:
        places = range(len(self._names))
        columns, failure = longest_prefix(
            lambda count: self._columns(rows.take(slice(count)), places), len(rows)
        )
        block = Block(columns or ())
        if failure:
            row = rows.take(slice(len(block), len(block) + 1))
            return block.or_failure(self._explain(row) or failure)
        return block

    def _columns(self, rows: Lines, places: Sequence[int]) -> list[Column]:
        count, width = len(self._names), self._width
        types = {place: _PARSED_AS[type(self._defaults[place])] for place in places}
        spare = dict.fromkeys(range(count, width), pa.string())
        parsed = _read(rows, self._delimiter, width, types | spare)
        if any(arrow.spans(cells)[2].any() for cells in parsed[len(types) :]):
            raise ValueError("a cell has no column")
        # Where semicolons separate cells, 12.000 usually means twelve thousand.
        if self._delimiter == ";" and b".000" in bytes(rows.joined()):
            whole = [place for place in places if isinstance(self._defaults[place], int)]
            if whole and self._are_written_as(rows, whole, _THOUSANDS).any():
                raise ValueError("not an int32")
        return [self._column(rows, *each) for each in zip(places, parsed, strict=False)]

    def _are_written_as(self, rows: Lines, places: Sequence[int], pattern: str) -> Array:
        written = _read(rows, self._delimiter, self._width, dict.fromkeys(places, pa.string()))
        return np.array([arrow.flags(pc.match_substring_regex(each, pattern)) for each in written])

    def _column(self, rows: Lines, place: int, cells: Any) -> Column:
        default = self._defaults[place]
        if isinstance(default, str):
            return _strings(cells, default)
        if isinstance(default, int):
            values = _numbers(cells, np.float64, default)
            with np.errstate(invalid="ignore"):
                integers = values.astype(np.int32)
            if (integers != values).any():
                raise ValueError("not an int32")
            return Dense(integers)
        values = _numbers(cells, np.float32, default)
        infinite = np.isinf(values)
        # PyArrow gives infinity for an overflow too, but only an overflow is written in digits.
        if infinite.any() and (infinite & self._are_written_as(rows, [place], "[0-9]")).any():
            raise ValueError("not a float32")
        return Dense(values)

    def _misfit(self, row: str) -> str | None:
        """What is wrong with a row's number of cells."""
        delimiter, wanted = self._delimiter, len(self._names)
        found, filled = count_cells(row, delimiter), count_filled(row, delimiter)
        if filled <= wanted <= found:
            return (
                None
                if found == self._width
                else (
                    f"{found} cells, where the first row has {self._width}. "
                    f"A trailing {delimiter!r} must be on all rows or none"
                )
            )
        advice = delimiter_advice(row, delimiter)
        if not advice and found > wanted:
            advice = f". A cell that holds {delimiter!r} must be in quotes"
            if self._has_header:
                advice += ", and a title above the header needs skip_lines"
        elif not advice and found == 1:
            advice = ". Remove the line if it is a title or a note"
        source = "the header" if self._has_header else "column_names"
        return f"{max(filled, min(found, wanted))} cells, where {source} has {wanted}{advice}"

    def _explain(self, row: Lines) -> DataError | None:
        wanted = len(self._names)
        if misfit := self._misfit(row.row(0)):
            return DataError(f"{row.describe(0)}: {misfit}")
        sound, failure = longest_prefix(lambda count: self._columns(row, range(count)), wanted)
        if not isinstance(failure, ValueError):
            return None
        place, cells = len(sound or ()), cells_of(row, self._delimiter)
        advice = "Correct it, or give the column another type in column_defaults"
        if cells[:wanted] == list(self._names):
            remedy = (
                "remove it" if self._has_header else "leave out column_names, or pass skip_lines"
            )
            advice = f"This line looks like a header: {remedy}"
        elif _GROUPED.fullmatch(cells[place]):
            advice += f". {_NUMBER_ADVICE}"
        else:
            advice += delimiter_advice(cells[place], self._delimiter)
        return DataError(
            f"{row.describe(0)}, column {place + 1} ({self._names[place]!r}): "
            f"{cells[place]!r:.80} {_FAULTS[type(self._defaults[place])]}. {advice}"
        )
