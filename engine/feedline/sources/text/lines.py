"""Text files as runs of lines, which are parsed only when they are fetched."""

from __future__ import annotations

import io
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from feedline import arguments, storage
from feedline.blocks.block import Block
from feedline.blocks.column import Array, Index, Picks
from feedline.errors import DataError
from feedline.plan.readers import StreamReader
from feedline.plan.rows import Held, Rows
from feedline.sources.files import OBJECTS_AT_ONCE, Patterns, unreadable

CHUNK_CHARACTERS = 2 << 20
MOST_ROW_CHARACTERS = 64 << 20
_BUFFER_BYTES = 64 << 10
NEWLINE = ord("\n")
_ADVICE = "name the file's encoding, such as encoding='cp1252', 'gbk' or 'utf-16'"
_BYTE_ORDER_MARK = "\ufeff"


@dataclass(frozen=True, eq=False)
class Lines:
    """Rows within a piece of a file, which is held as UTF-8. Each row includes its line feed."""

    path: str
    first_line: int
    text: bytes
    starts: Index
    stops: Index

    @classmethod
    def split(cls, path: str, first_line: int, text: bytes) -> Lines:
        stops = np.flatnonzero(np.frombuffer(text, np.uint8) == NEWLINE) + 1
        return cls(path, first_line, text, np.append(0, stops)[:-1], stops)

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def data(self) -> Array:
        return np.frombuffer(self.text, np.uint8)

    def take(self, picks: Picks | Array) -> Lines:
        return replace(self, starts=self.starts[picks], stops=self.stops[picks])

    def without_empty(self) -> Lines:
        filled = self.stops - self.starts > 1
        return self if filled.all() else self.take(filled)

    def without_matches(self, pattern: str, suspects: Array) -> Lines:
        """Drop the rows that a regular expression matches in full. Only suspects are tried."""
        if not suspects.any():
            return self
        from feedline.blocks import arrow

        tried, kept = self.take(suspects), ~suspects
        bounds = np.append(0, np.cumsum(tried.stops - tried.starts))
        kept[suspects] = ~arrow.matching(bytes(tried.joined()), bounds, f"^(?:{pattern})\n$")
        return self.take(kept)

    def joined(self) -> bytes | memoryview:
        """The rows end to end. Adjacent ones are not copied."""
        gaps = self.starts[1:] != self.stops[:-1]
        starts = self.starts[np.append(True, gaps)].tolist()
        stops = self.stops[np.append(gaps, True)].tolist()
        view = memoryview(self.text)
        runs = [view[start:stop] for start, stop in zip(starts, stops, strict=True)]
        return runs[0] if len(runs) == 1 else b"".join(runs)

    def row(self, row: int) -> str:
        return self.text[self.starts[row] : self.stops[row] - 1].decode()

    def line_at(self, offset: int) -> int:
        return self.first_line + self.text.count(b"\n", 0, offset)

    def describe(self, row: int) -> str:
        return f"{self.path}, line {self.line_at(int(self.starts[row]))}"


def check_encoding(encoding: object) -> str:
    name = arguments.instance("encoding", encoding, str)
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"encoding must name a text encoding, not {name!r}") from None
    return name


def read_lines(path: str, encoding: str) -> Iterator[Lines]:
    """Every line of a file, without byte order marks and with line ends made line feeds."""
    line = 1
    try:
        # Escaping puts off a decoding error until the lines before it have been delivered.
        binary = io.BufferedReader(storage.open_stream(path), _BUFFER_BYTES)
        with io.TextIOWrapper(binary, encoding, "surrogateescape") as file:
            while text := file.read(CHUNK_CHARACTERS):
                text += file.readline(MOST_ROW_CHARACTERS)
                encoded, fault = _whole_lines(text, encoding)
                if lines := Lines.split(path, line, encoded):
                    yield lines
                line += len(lines)
                if fault:
                    raise DataError(f"{path}, line {line}: {fault}")
    except UnicodeError as error:
        raise DataError(f"{path} is not {encoding} text ({error}); {_ADVICE}") from error
    except OSError as error:
        raise unreadable(path, error) from error


def _whole_lines(text: str, encoding: str) -> tuple[bytes, str | None]:
    """The sound lines as UTF-8, and what is wrong with the line after them."""
    # Files that were joined with `cat` have a mark at the start of a later line too.
    text = text.removeprefix(_BYTE_ORDER_MARK).replace("\n" + _BYTE_ORDER_MARK, "\n")
    text += "" if text.endswith("\n") else "\n"
    last, fault = text.rfind("\n", 0, -1) + 1, None
    if len(text) - last > MOST_ROW_CHARACTERS:
        text, fault = text[:last], f"longer than the limit of {MOST_ROW_CHARACTERS:,} characters"
    if "\0" in text and (nul := text.find("\0\n")) >= 0:
        text = _lines_before(text, nul)
        fault = f"ends in a NUL character, which NumPy would drop; remove it, or {_ADVICE}"
    try:
        return text.encode(), fault
    except UnicodeEncodeError as error:
        return _lines_before(text, error.start).encode(), f"not {encoding} text; {_ADVICE}"


def _lines_before(text: str, place: int) -> str:
    return text[: text.rfind("\n", 0, place) + 1]


class Parsed(Rows):
    """Counting, skipping and sharding these rows parses none of them."""

    def __init__(self, lines: Lines, parse: Callable[[Lines], Block]) -> None:
        super().__init__(len(lines))
        self._lines, self._parse = lines, parse

    def fetch(self, picks: Index) -> Block:
        return self._parse(self._lines.take(picks))

    def describe(self, row: int) -> str:
        return self._lines.describe(row)


class ParsedOnce(Parsed):
    """For rows where a parse of one costs nearly as much as a parse of all."""

    def __init__(self, lines: Lines, parse: Callable[[Lines], Block]) -> None:
        super().__init__(lines, parse)
        self._lock = threading.Lock()
        self._parsed: Held | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy serves one task, which would gain nothing from parsing the other rows.
        return Parsed, (self._lines, self._parse)

    def fetch(self, picks: Index) -> Block:
        with self._lock:
            if self._parsed is None:
                columns = self._parse(self._lines).columns
                self._parsed = Held(Block([column.frozen() for column in columns]))
        # A bad row ends the parse, but fails only the fetch that picks it.
        sound = picks.max() < len(self._parsed)
        return self._parsed.fetch(picks) if sound else super().fetch(picks)


class LineReader(StreamReader):
    def __init__(self, dataset_files: Patterns, encoding: str) -> None:
        self.files: Sequence[str] = storage.match("dataset_files", dataset_files)
        self.encoding = check_encoding(encoding)

    def arguments(self) -> Any:
        return [self.files, self.encoding]

    @property
    def files_at_once(self) -> int:
        return OBJECTS_AT_ONCE if any(map(storage.is_url, self.files)) else 1

    def lines(self, file: int) -> Iterator[Lines]:
        return read_lines(self.files[file], self.encoding)
