"""Finds where the rows of a CSV file begin and end, and checks their quotes.

PyArrow would take a stray or unclosed quote as text, and knows no line numbers.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from feedline.blocks.column import Index
from feedline.errors import DataError
from feedline.sources.text.lines import MOST_ROW_CHARACTERS, NEWLINE, Lines

_QUOTE = ord('"')
_QUOTED = re.compile('"[^"]*"')
_USUAL_DELIMITERS = ",;\t|"


def delimiter_advice(row: str, delimiter: str) -> str:
    """The remedy, if a row looks as if another character separated its cells."""
    bare = _QUOTED.sub("", row)
    likeliest = max(delimiter + _USUAL_DELIMITERS, key=bare.count)
    if likeliest == delimiter:
        return ""
    return f". If cells are separated by {likeliest!r}, pass field_delim={likeliest!r}"


def rival_delimiter(header: str, row: str) -> str | None:
    """A semicolon or tab that divides both lines alike, as in `name;price, EUR` and `tea;1,5`."""
    rivals = (each for each in ";\t" if 1 < count_cells(header, each) == count_cells(row, each))
    return next(rivals, None)


def count_cells(row: str, delimiter: str) -> int:
    return _QUOTED.sub("", row).count(delimiter) + 1


def count_filled(row: str, delimiter: str) -> int:
    """The cells up to the last that holds anything."""
    return _QUOTED.sub("x", row.replace('""', "")).rstrip(delimiter).count(delimiter) + 1


def split_rows(chunks: Iterable[Lines], delimiter: str) -> Iterator[Lines]:
    """The rows that hold anything. A row runs over several lines where a quoted cell does."""
    unclosed: Lines | None = None
    pieces: list[bytes] = []
    for lines in chunks:
        if unclosed:
            if sum(map(len, pieces)) > MOST_ROW_CHARACTERS:
                raise _unclosed(unclosed, delimiter, f"within {MOST_ROW_CHARACTERS:,} bytes")
            pieces.append(lines.text)
            if _stays_quoted(lines, delimiter):
                continue
            lines = Lines.split(lines.path, unclosed.first_line, b"".join(pieces))
        rows, stray, unclosed = lines, None, None
        if b'"' in lines.text:
            quotes = np.flatnonzero(lines.data == _QUOTE)
            stray = _first_stray(lines, quotes, delimiter)
            stops = lines.stops[quotes.searchsorted(lines.stops) % 2 == 0]
            stops = stops if stray is None else stops[stops <= stray]
            rows = replace(lines, starts=np.append(0, stops)[:-1], stops=stops)
        if filled := _without_blank(rows, delimiter):
            yield filled
        end = int(rows.stops[-1]) if rows else 0
        if stray is not None:
            raise _stray_quote(lines, end, stray, delimiter)
        if end < len(lines.text):
            unclosed = Lines.split(lines.path, lines.line_at(end), lines.text[end:])
            pieces = [unclosed.text]
    if unclosed:
        raise _unclosed(unclosed, delimiter, "before the end of the file")


def _stays_quoted(lines: Lines, delimiter: str) -> bool:
    """Whether lines that begin inside a quoted cell hold no row's end and no stray quote."""
    opened = Lines.split(lines.path, lines.first_line, b'"' + lines.text)
    quotes = np.flatnonzero(opened.data == _QUOTE)
    inside = quotes.searchsorted(opened.stops) % 2 == 1
    return bool(inside.all()) and _first_stray(opened, quotes, delimiter) is None


def _first_stray(lines: Lines, quotes: Index, delimiter: str) -> int | None:
    """Quotes open and close in turn, and outside each lies a cell's edge or its double."""
    allowed = np.zeros(256, bool)
    allowed[[ord(delimiter), NEWLINE, _QUOTE]] = True
    outside = quotes + 1
    # Before the first byte this wraps round to the last, which is a line feed.
    outside[0::2] -= 2
    sound = allowed[lines.data[outside]]
    return None if sound.all() else int(quotes[sound.argmin()])


def _without_blank(rows: Lines, delimiter: str) -> Lines:
    rows = rows.without_empty()
    first, second = rows.data[rows.starts], rows.data[rows.starts + 1]
    suspects = (first == ord(delimiter)) | (first <= ord(" "))
    suspects |= (first == _QUOTE) & (second == _QUOTE)
    return rows.without_matches(f'[ \t]*|("")?(\\x{ord(delimiter):02x}("")?)*', suspects)


def _column_at_end(row: str, delimiter: str) -> int:
    return _QUOTED.sub("", row).partition('"')[0].count(delimiter) + 1


def _stray_quote(lines: Lines, row_start: int, quote: int, delimiter: str) -> DataError:
    column = _column_at_end(lines.text[row_start:quote].decode(), delimiter)
    row = lines.text[row_start : lines.text.index(b"\n", quote)].decode()
    began, line = lines.line_at(row_start), lines.line_at(quote)
    return DataError(
        f"{lines.path}, line {line}, column {column}: stray quote"
        + (f" in the row that begins on line {began}" if began < line else "")
        + ". Quotes must enclose a whole cell, with no space outside them, and a quote within "
        f"them is doubled{delimiter_advice(row, delimiter)}"
    )


def _unclosed(row: Lines, delimiter: str, where: str) -> DataError:
    column = _column_at_end(row.text.decode(), delimiter)
    return DataError(f"{row.describe(0)}, column {column}: a quote is not closed {where}")
