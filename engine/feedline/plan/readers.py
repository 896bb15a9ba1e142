"""What a source supplies. A reader knows a format; which rows are read is decided above it."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from feedline.blocks.column import Index
from feedline.draws import Draws
from feedline.execution.run import Run
from feedline.plan.node import Pass
from feedline.plan.rows import Picked, Rows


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

    def sizes(self) -> list[int]:
        """Each file's bytes, by which a saved state notices that rows were added or removed."""
        # A file that is gone is reported by `read`, after the rows of those before it.
        return [os.path.getsize(file) for file in self.files if os.path.exists(file)]

    def read_pass(self, file: int, at: Pass) -> Iterator[Rows]:
        """`read`. A reader that runs user code overrides this to draw by epoch and position."""
        return self.read(file, at.run)

    @property
    def countable(self) -> bool:
        """False if `count` may never end, or would run the user's code."""
        return True

    def count(self, file: int, run: Run) -> int:
        return sum(map(len, self.read(file, run)))
