"""The rows of a set of MindRecord files."""

from collections.abc import Sequence

import numpy as np

from feedline import storage
from feedline.blocks import pool
from feedline.blocks.block import Block, longest_prefix
from feedline.blocks.column import Array, Column, Index, starts_of
from feedline.blocks.strided import Strided
from feedline.errors import DataError, summary
from feedline.plan.readers import Table
from feedline.sources.mindrecord import bodies
from feedline.sources.mindrecord.kernels import PREFIX_BYTES, copy_rows, read_rows
from feedline.sources.mindrecord.shard import BLOBS, SCALARS, Shard
from feedline.sources.schema import Field

# Rows of an object that lie this close come in one request.
_NEAR_BYTES = 64 << 10


def _neighbours(rows: Index, starts: Index, sizes: Index) -> list[Index]:
    rows = rows[np.argsort(starts[rows])]
    gaps = starts[rows[1:]] - (starts + sizes)[rows[:-1]]
    return np.split(rows, np.flatnonzero(gaps > _NEAR_BYTES) + 1)


def _download(
    runs: Sequence[tuple[storage.File, Index]],
    starts: Index,
    sizes: Index,
    places: Index,
    out: Array,
) -> None:
    stops = starts + sizes
    spans = [(file, int(starts[rows[0]]), int(stops[rows].max())) for file, rows in runs]
    for (_, rows), data in zip(runs, storage.read_object_ranges(spans), strict=True):
        offsets = starts[rows] - starts[rows[0]]
        if not copy_rows(np.frombuffer(data, np.uint8), offsets, sizes[rows], places[rows], out):
            raise DataError("its index does not fit the file")


class Records(Table):
    """It holds no file open, so a dataset may have any number of them."""

    def __init__(self, shards: Sequence[Shard], fields: Sequence[Field]) -> None:
        by_path = {shard.path: shard for shard in shards}
        self._files, self._layout = [shard.file for shard in shards], shards[0].layout
        indexes = storage.for_each(lambda path: by_path[path].row_index(), self.files())
        self._index = np.concatenate(indexes, axis=2)
        super().__init__(self._index.shape[2])
        self._firsts = starts_of(np.array([index.shape[2] for index in indexes]))
        self.fields = fields

    def file_numbers(self, picks: Index) -> Index:
        return self._firsts.searchsorted(picks, "right") - 1

    def describe(self, row: int) -> str:
        (file,) = self.file_numbers(np.array([row]))
        return f"row {row - self._firsts[file]} of {self._files[file].path}"

    def files(self) -> Sequence[str]:
        return [file.path for file in self._files]

    def fetch(self, picks: Index) -> Block:
        return self._fetch(self.fields, picks)

    def _fetch(self, fields: Sequence[Field], picks: Index) -> Block:
        lost: list[OSError] = []

        def columns_of(count: int) -> list[Column]:
            # Each step of the search would wait again for a store that has gone.
            if lost:
                raise lost[0]
            try:
                return self._columns(fields, picks[:count])
            except OSError as error:
                if storage.is_outage(error):
                    lost.append(error)
                raise

        columns, cause = longest_prefix(columns_of, len(picks))
        block = Block(columns or ())
        if cause is None:
            return block
        place = self.describe(int(picks[len(block)]))
        return block.or_failure(DataError(f"cannot read {place}: {summary(cause)}"))

    def _columns(self, fields: Sequence[Field], picks: Index) -> list[Column]:
        columns: dict[str, Column] = {}
        blob_names = self._layout.blob_names
        if scalars := [field for field in fields if field.name not in blob_names]:
            columns.update(bodies.scalar_columns(scalars, self._read(SCALARS, picks)))
        if blobs := [field for field in fields if field.name in blob_names]:
            columns.update(bodies.blob_columns(blobs, self._layout, self._read(BLOBS, picks)))
        return [columns[field.name] for field in fields]

    def _read(self, plane: int, picks: Index) -> Strided:
        starts, sizes = self._index[plane][:, picks]
        places, out = starts_of(sizes), pool.empty((int(sizes.sum()),), np.uint8)
        files = self.file_numbers(picks)
        by_file = np.argsort(files, kind="stable")
        remote: list[tuple[storage.File, Index]] = []
        for rows in np.split(by_file, np.flatnonzero(np.diff(files[by_file])) + 1):
            if (file := self._files[files[rows[0]]]).store:
                remote += [(file, run) for run in _neighbours(rows, starts, sizes)]
                continue
            with storage.open_random(file.path) as local:
                if not read_rows(local.fileno(), starts[rows], sizes[rows], places[rows], out):
                    raise DataError("the file changed while it was being read, or a read failed")
        if remote:
            _download(remote, starts, sizes, places, out)
        return Strided(out, places + PREFIX_BYTES, sizes[:, None] - PREFIX_BYTES)

    def labels(self, column: str) -> Index | None:
        fields = [each for each in self._layout.fields if each.name == column and not each.rank]
        if not fields:
            return None
        block = self._fetch(fields, np.arange(len(self)))
        if block.failure:
            raise block.failure
        (labels,) = block.columns
        classes: Index = np.unique(labels.stack(len(self)).views()[0], return_inverse=True)[1]
        return classes
