"""What a source supplies. A reader knows a format; which rows are read is decided above it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from feedline import storage
from feedline.blocks.column import Index
from feedline.draws import Draws
from feedline.plan.node import Pass
from feedline.plan.rows import Picked, Rows, between
from feedline.runtime.lookahead import chained
from feedline.runtime.run import Run

# A file's number, the first of some of its rows, and their end, or None for the file's.
Span = tuple[int, int, int | None]


class Table(Rows):
    """All rows of a random-access source, as they stood when it was opened."""

    def in_order(self, order: Index, at: Pass, draws: Callable[[Index], Draws]) -> Rows:
        """The rows of one pass. A table that runs user code overrides this to draw by position."""
        return Picked(self, order)

    def files(self) -> Sequence[str]:
        """Every file on which the rows depend."""
        return ()

    def labels(self, column: str) -> Index | None:
        """Each row's class, or a line of classes, where that is known without reading the rows."""
        return None

    def class_indexing(self) -> dict[str, Any]:
        return {}

    def num_classes(self) -> int | None:
        return len(self.class_indexing()) or None


class Reader(ABC):
    # The public class that makes this reader.
    name: str
    calls_python = False
    # True under `on_error="skip"`, when which rows there are depends on what can be read.
    skips_errors = False

    @abstractmethod
    def column_names(self, run: Run) -> tuple[str, ...]: ...

    @abstractmethod
    def arguments(self) -> Any:
        """The paths and row-shaping arguments: plain data, arrays and the user's callables."""


class IndexedReader(Reader):
    # Finding no rows in files is nearly always a wrong path, and so an error.
    may_be_empty = False
    # True if its tables hold nothing open and fetching from them is next to free.
    in_memory = False

    @abstractmethod
    def open(self, run: Run) -> Table:
        """List the rows afresh. Called once for each iterator."""


class StreamReader(Reader):
    """Reads files from front to back."""

    files: Sequence[str]
    # True if the parts from `read` hold no data of their own.
    random_access = False

    @abstractmethod
    def read(self, file: int, run: Run) -> Iterator[Rows]:
        """One file's rows, a few megabytes at a time. Parsing is best left to `Rows.fetch`."""

    @property
    def files_at_once(self) -> int:
        """How many files may be read at a time, each on a thread, as `read` waits or inflates."""
        return 1

    def sizes(self) -> list[int]:
        """Each file's bytes, by which a saved state notices that rows were added or removed."""
        # A file that is gone is reported by `read`, after the rows of those before it.
        return [file.size for file in storage.stats(self.files) if file]

    def read_pass(self, file: int, at: Pass) -> Iterator[Rows]:
        """`read`. A reader that runs user code overrides this to draw by epoch and position."""
        return self.read(file, at.run)

    def read_spans(self, spans: Iterable[Span], at: Pass) -> Iterator[Rows]:
        """All the rows of a pass. A reader overrides this to work ahead from file to file."""
        files = (between(self.read_pass(file, at), start, stop) for file, start, stop in spans)
        most = 1 if at.run.probing else self.files_at_once
        return chained(at.run, files, most) if most > 1 else chain.from_iterable(files)

    def sections(self, file: int, run: Run) -> Index | None:
        """The bounds of a file's runs of rows, if it is cheap to read those in any order."""
        return None

    def class_indexing(self, run: Run) -> dict[str, Any]:
        return {}

    @property
    def countable(self) -> bool:
        """False if `count` may never end, or would run the user's code."""
        return True

    def count(self, file: int, run: Run) -> int:
        return sum(map(len, self.read(file, run)))
