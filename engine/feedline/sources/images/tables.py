"""The two ways in which images are stored: a file each, or as records in a few large files."""

import copy
import os
import posixpath
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from feedline import storage
from feedline.blocks.block import Block
from feedline.blocks.column import Array, Column, Dense, Index, read_only
from feedline.blocks.strided import Strided
from feedline.plan.readers import Table
from feedline.sources.files import Decrypt, as_column


class Stored(Protocol):
    """A value for each row of a table: a column, or something that makes one."""

    def take(self, picks: Index) -> Column: ...


def dense(array: Array) -> Dense:
    return Dense(read_only(array))


def grouped(values: Array, counts: Index) -> Strided:
    """Row i is the next `counts[i]` lines of a matrix."""
    shapes = np.column_stack([counts, np.full_like(counts, values.shape[1])])
    return Strided.packed(read_only(values.ravel()), shapes)


class Paths:
    """Paths below one folder, packed: a list would take several times the memory."""

    def __init__(self, folder: str, groups: Iterable[Sequence[str]]) -> None:
        """`groups` gives the relative paths, one list at a time."""
        self._prefix = os.path.join(folder, "")
        texts, lengths = [], [np.zeros(1, np.int64)]
        for names in groups:
            if storage.is_url(folder):
                names = list(map(posixpath.normpath, names))
            texts.append("".join(names))
            lengths.append(np.fromiter(map(len, names), np.int64, len(names)))
        self._text = "".join(texts)
        self._bounds = np.concatenate(lengths).cumsum()
        self.group_sizes = list(map(len, lengths[1:]))

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, row: int) -> str:
        return self._prefix + self._text[self._bounds[row] : self._bounds[row + 1]]

    def urls(self) -> Iterable[str]:
        """At least one URL in each store that the paths lie in."""
        mixed = not self._prefix and "://" in self._text
        return filter(storage.is_url, self.take(np.arange(len(self))) if mixed else [self._prefix])

    def take(self, picks: Index) -> list[str]:
        spans = zip(self._bounds[picks].tolist(), self._bounds[picks + 1].tolist(), strict=True)
        return [self._prefix + self._text[start:stop] for start, stop in spans]


class FileTable(Table):
    """A column of whole files for each of `paths`, then the columns that describe them."""

    def __init__(
        self,
        paths: Sequence[Paths],
        columns: Sequence[Stored],
        *,
        other_files: Sequence[str] = (),
        decrypt: Decrypt | None = None,
        labels: Array | None = None,
        classes: Mapping[str, Any] | None = None,
        class_count: int | None = None,
    ) -> None:
        super().__init__(len(paths[0]))
        self._paths, self._columns = paths, columns
        self._other_files, self._decrypt = other_files, decrypt
        self._labels, self._classes, self._class_count = labels, classes or {}, class_count

    def fetch(self, picks: Index) -> Block:
        return self._assemble(picks, lambda _, paths: map(self._decrypt or storage.read, paths))

    def _assemble(
        self, picks: Index, contents: Callable[[int, Sequence[str]], Iterator[bytes]]
    ) -> Block:
        """`contents` reads the files of one column, given its number."""
        columns: list[Column] = []
        failure = None
        for number, paths in enumerate(self._paths):
            files = as_column(taken := paths.take(picks), contents(number, taken))
            failure = files.failure or failure
            if not len(files):
                return Block(failure=failure)
            picks = picks[: len(files)]
            columns = [*(column.take(slice(len(files))) for column in columns), *files.columns]
        return Block([*columns, *(column.take(picks) for column in self._columns)], failure)

    def describe(self, row: int) -> str:
        return " and ".join(paths[row] for paths in self._paths)

    def files(self) -> Sequence[str]:
        rows = np.arange(len(self))
        return [*self._other_files, *(path for each in self._paths for path in each.take(rows))]

    def labels(self, column: str) -> Index | None:
        return self._labels if column == "label" else None

    def class_indexing(self) -> dict[str, Any]:
        return copy.deepcopy(dict(self._classes))

    def num_classes(self) -> int | None:
        return self._class_count


class RecordTable(Table):
    """Images in memory, then columns of labels."""

    def __init__(
        self,
        images: Column,
        labels: Mapping[str, Array],
        counts: Mapping[str, int],
        other_files: Sequence[str] = (),
    ) -> None:
        """`counts` gives each file of images, in order, and how many records it holds."""
        super().__init__(len(images))
        self._labels: dict[str, Array] = {
            name: each.astype(np.uint32) for name, each in labels.items()
        }
        self._block = Block([images.frozen(), *map(dense, self._labels.values())])
        self._counts, self._other_files = counts, other_files

    def fetch(self, picks: Index) -> Block:
        return self._block.take(picks)

    def describe(self, row: int) -> str:
        bounds = np.cumsum([0, *self._counts.values()])
        file = int(bounds.searchsorted(row, "right")) - 1
        return f"record {row - bounds[file]} of {list(self._counts)[file]}"

    def files(self) -> Sequence[str]:
        return [*self._counts, *self._other_files]

    def labels(self, column: str) -> Index | None:
        # A sampler's default column stands for the first, which in CIFAR-100 is `coarse_label`.
        return next(iter(self._labels.values())) if column == "label" else self._labels.get(column)
