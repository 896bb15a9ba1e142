"""`CSVDataset`: its arguments and its header."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from feedline import arguments
from feedline.errors import DataError
from feedline.plan.rows import Rows
from feedline.runtime.run import Run
from feedline.sources.base import Shuffle, StreamedDataset
from feedline.sources.files import Patterns
from feedline.sources.text.csv_rows import (
    count_cells,
    count_filled,
    delimiter_advice,
    rival_delimiter,
    split_rows,
)
from feedline.sources.text.lines import LineReader, Lines, Parsed, ParsedOnce

_TITLE_ADVICE = "If it is a title above the header, pass skip_lines or remove it"
# With this many columns a parse is slow even for one row, so tasks would never grow.
_WIDE = 100
MOST_COLUMNS = 250_000
# The first line by which a file tells Excel its delimiter.
_EXCEL_HINT = re.compile(rb'"?sep=([^"\n])"?[,;\t]*\n', re.IGNORECASE)
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


def _check_delimiter(value: object) -> str:
    delimiter = arguments.instance("field_delim", value, str)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
        raise ValueError(
            f"field_delim must be one ASCII character, and no quote or line end, not {value!r}"
        )
    return delimiter


def _check_default(value: object) -> int | float | str:
    name = "each of column_defaults"
    if isinstance(value, str):
        return str(value)
    if isinstance(value, float | np.floating):
        bound = _LARGEST_FLOAT32 if np.isfinite(value) else None
        return arguments.number(name, value, bound and -bound, bound)
    if isinstance(value, int | np.integer):
        return arguments.integer(name, value, -(2**31), 2**31 - 1)
    raise arguments.wrong_type(name, "an int, a float or a str", value)


class CSVReader(LineReader):
    name = "CSVDataset"

    def __init__(
        self,
        dataset_files: Patterns,
        field_delim: str,
        column_defaults: Sequence[int | float | str] | None,
        column_names: Sequence[str] | None,
        encoding: str,
        skip_lines: int,
    ) -> None:
        super().__init__(dataset_files, encoding)
        if not isinstance(column_defaults, list | tuple | None):
            raise arguments.wrong_type("column_defaults", "a list", column_defaults)
        self.delimiter = _check_delimiter(field_delim)
        self.defaults = list(map(_check_default, column_defaults or ()))
        self.names = arguments.optional_names("column_names", column_names)
        self.skip_lines = arguments.integer("skip_lines", skip_lines, 0)

    def arguments(self) -> Any:
        # As text, since 0 and 0.0 are equal but give different columns.
        defaults = list(map(repr, self.defaults))
        return [*super().arguments(), self.delimiter, defaults, self.names, self.skip_lines]

    def lines(self, file: int) -> Iterator[Lines]:
        for lines in super().lines(file):
            skipped = self.skip_lines + 1 - lines.first_line
            if not self.skip_lines and lines.first_line == 1 and self._has_hint(lines):
                skipped = 1
            if skipped <= 0:
                yield lines
            elif skipped < len(lines):
                rest = lines.text[lines.starts[skipped] :]
                yield Lines.split(lines.path, lines.first_line + skipped, rest)

    def _has_hint(self, lines: Lines) -> bool:
        hint = _EXCEL_HINT.match(lines.text)
        if hint and (stated := hint[1].decode()) != self.delimiter:
            raise DataError(
                f"{lines.describe(0)} says that {stated!r} separates the cells; "
                f"pass field_delim={stated!r}"
            )
        return bool(hint)

    def column_names(self, run: Run) -> tuple[str, ...]:
        return self.names or run.once((self, "header"), self._first_header)

    def _first_header(self) -> tuple[str, ...]:
        for file in range(len(self.files)):
            for rows in split_rows(self.lines(file), self.delimiter):
                return self._header(rows)
        raise DataError(f"{self.name} found no valid data in {self.files!s:.300}")

    def _header(self, rows: Lines) -> tuple[str, ...]:
        from feedline.sources.text.csv_cells import cells_of

        row, below = rows.take(slice(1)), rows.take(slice(1, 2))
        header = f"{row.describe(0)}: the header {row.row(0)!r:.120}"
        if (width := count_cells(row.row(0), self.delimiter)) > MOST_COLUMNS:
            raise DataError(f"{header} has {width:,} cells, and the limit is {MOST_COLUMNS:,}")
        names = cells_of(row, self.delimiter)
        # pandas and R leave their column of row numbers without a name.
        names[0] = names[0] or "column_0"
        while not names[-1]:
            names.pop()
        if len(names) == 1 and (advice := delimiter_advice(row.row(0), self.delimiter)):
            raise DataError(f"{header} has no {self.delimiter!r}{advice}. {_TITLE_ADVICE}")
        if "" in names:
            raise DataError(
                f"{header} has no name for column {names.index('') + 1}. {_TITLE_ADVICE}"
            )
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise DataError(
                f"{header} names {twice[0]!r} twice. If the file has no header, give column_names"
            )
        if below:
            self._check_below(header, row.row(0), len(names), below)
        return tuple(names)

    def _check_below(self, header: str, text: str, count: int, below: Lines) -> None:
        if self.delimiter == "," and (rival := rival_delimiter(text, below.row(0))):
            raise DataError(
                f"{header} and the line below it hold {rival!r} equally often. If that separates "
                f"the cells, pass field_delim={rival!r}; if not, put the names in quotes"
            )
        if (cells := count_filled(below.row(0), self.delimiter)) > count:
            raise DataError(
                f"{header} names {count} columns, but line {below.line_at(int(below.starts[0]))} "
                f"fills {cells}. {_TITLE_ADVICE}; a cell that holds {self.delimiter!r} needs quotes"
            )

    def _body(self, file: int, names: tuple[str, ...]) -> Iterator[Lines]:
        chunks = split_rows(self.lines(file), self.delimiter)
        if self.names or not (first := next(chunks, None)):
            return chunks
        if (header := self._header(first)) != names:
            raise DataError(
                f"{first.describe(0)}: the header {list(header)} differs from that of the "
                f"first file, {list(names)}"
            )
        return itertools.chain([first.take(slice(1, None))], chunks)

    def read(self, file: int, run: Run) -> Iterator[Rows]:
        from feedline.sources.text.csv_cells import CellParser

        names = self.column_names(run)
        if len(self.defaults) > len(names):
            raise DataError(
                f"{self.files[file]}: column_defaults has {len(self.defaults)} values, for the "
                f"{len(names)} columns {list(names)}"
                + ("" if self.names else f" of its first line. {_TITLE_ADVICE}")
            )
        defaults = self.defaults + [""] * (len(names) - len(self.defaults))
        parser = None
        for rows in filter(None, self._body(file, names)):
            if not parser:
                width = max(len(names), min(count_cells(rows.row(0), self.delimiter), MOST_COLUMNS))
                parser = CellParser(names, defaults, self.delimiter, self.names is None, width)
            yield (ParsedOnce if len(names) >= _WIDE else Parsed)(rows, parser)


class CSVDataset(StreamedDataset):
    """A scalar column for each of the file's. Without `column_names`, each file has a header.

    Each of `column_defaults` fills its column's empty cells and gives its type: int32, float32
    or str. Columns beyond them are str.
    """

    def __init__(
        self,
        dataset_files: Patterns,
        field_delim: str = ",",
        column_defaults: Sequence[int | float | str] | None = None,
        column_names: Sequence[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: Shuffle | bool = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
        *,
        encoding: str = "utf-8",
        skip_lines: int = 0,
        pad_shards: bool = True,
    ) -> None:
        reader = CSVReader(
            dataset_files, field_delim, column_defaults, column_names, encoding, skip_lines
        )
        super().__init__(
            reader,
            num_samples,
            num_parallel_workers,
            shuffle,
            num_shards,
            shard_id,
            cache,
            pad_shards,
        )
