"""`WebDataset`. The modules that hold kernels are imported only when a file is read."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any

from feedline import arguments, config, storage
from feedline.errors import ColumnError, DataError
from feedline.plan.readers import StreamReader
from feedline.plan.rows import Held, Rows
from feedline.runtime.run import Run
from feedline.sources.base import Shuffle, StreamedDataset, check_shards
from feedline.sources.files import OBJECTS_AT_ONCE, Loaded, Patterns, unreadable
from feedline.sources.schema import check_columns_list
from feedline.sources.webdataset import braces
from feedline.sources.webdataset.extensions import IMAGES, KEY, check_choices, kind_of

if TYPE_CHECKING:
    from feedline.sources.webdataset.archive import Chunk
    from feedline.sources.webdataset.samples import Parser

# A tar file has no index, so to shard by row every rank reads all of them. ImageNet is below this.
MOST_BYTES_COUNTED_UNASKED = 200 * 10**9


class _Outline:
    """What reading one version of a file to its end has taught."""

    def __init__(self) -> None:
        self.complete = self.compressed = False
        # The offset, the length and the number of samples of each chunk.
        self.ranges: list[tuple[int, int, int]] = []


class WebDatasetReader(StreamReader):
    name = "WebDataset"

    def __init__(
        self,
        files: Sequence[str],
        columns_list: tuple[str, ...] | None,
        counts_unasked: bool = False,
    ) -> None:
        self.files, self.columns_list = files, columns_list
        self._counts_unasked = counts_unasked
        self._outlines: list[Loaded[_Outline]] = [Loaded() for _ in files]

    def arguments(self) -> Any:
        return [self.files, self.columns_list]

    @property
    def files_at_once(self) -> int:
        if any(map(storage.is_url, self.files)):
            return OBJECTS_AT_ONCE
        gzipped = self.files[0].endswith("gz")
        return min(config.usable_cpus(), OBJECTS_AT_ONCE) if gzipped else 1

    def column_names(self, run: Run) -> tuple[str, ...]:
        return run.once((self, "columns"), self._columns)

    def image_columns(self) -> list[str]:
        columns = self._columns()
        if not (names := [name for name in columns if kind_of(name) in IMAGES]):
            raise ColumnError(
                f"{self.name}: decode=True found no image among the columns {list(columns)}"
            )
        return names

    def _columns(self) -> tuple[str, ...]:
        if self.columns_list:
            return self.columns_list
        from feedline.sources.webdataset.archive import chunks
        from feedline.sources.webdataset.samples import extensions_of_first

        for path in self.files:
            with closing(chunks(self._stat(path))) as found:
                for chunk in found:
                    names = (KEY, *extensions_of_first(chunk))
                    if KEY in names[1:] or not all(names):
                        raise DataError(f"{chunk.describe(0)} has a member that names no column")
                    return names
        raise DataError(f"{self.name} found no valid data in {self.files!s:.300}")

    def _stat(self, path: str) -> storage.File:
        try:
            return storage.stat(path)
        except OSError as error:
            raise unreadable(path, error) from error

    def _open(self, number: int) -> tuple[storage.File, _Outline]:
        file = self._stat(self.files[number])
        return file, self._outlines[number].of([file], _Outline)

    def _scan(self, file: storage.File, outline: _Outline, run: Run) -> Iterator[Chunk]:
        from feedline.sources.webdataset.archive import chunks

        ranges = []
        for chunk in chunks(file):
            run.check_running()
            outline.compressed = chunk.place.compressed
            ranges.append((chunk.place.offset, len(chunk.data), len(chunk)))
            yield chunk
        outline.ranges, outline.complete = ranges, True

    def read(self, file: int, run: Run) -> Iterator[Rows]:
        from feedline.sources.webdataset.archive import Place
        from feedline.sources.webdataset.samples import Parser, Samples

        parser = Parser(self.column_names(run), exhaustive=not self.columns_list)
        found, outline = self._open(file)
        on_cluster = run.executor != "local"
        # For this process, a stream of an object is read further ahead than its workers would.
        if outline.complete and not outline.compressed and (on_cluster or not found.store):
            for offset, nbytes, count in outline.ranges:
                yield Samples(Place(found, offset=offset), nbytes, count, parser)
            return
        for chunk in self._scan(found, outline, run):
            if on_cluster and not chunk.place.compressed:
                yield Samples(chunk.place, len(chunk.data), len(chunk), parser)
            else:
                yield from _parsed(chunk, parser)

    def _require_countable(self) -> None:
        total = sum(file.size for file in storage.stats(self.files) if file)
        if total > MOST_BYTES_COUNTED_UNASKED:
            raise DataError(
                f"{self.name}: to make its shards equally long, every rank would first read all "
                f"{total / 1e9:,.0f} GB. Pass shard_equal_rows=True to allow that. Or pass False "
                "to deal whole files, and keep the ranks in step with .repeat().take(rows)"
            )

    def count(self, file: int, run: Run) -> int:
        if self._counts_unasked:
            run.once((self, "countable"), self._require_countable)
        found, outline = self._open(file)
        if outline.complete:
            return sum(count for _, _, count in outline.ranges)
        return sum(map(len, self._scan(found, outline, run)))


def _parsed(chunk: Chunk, parser: Parser) -> Iterator[Rows]:
    block = parser.parse(chunk)
    if len(block):
        yield Held(block.take(slice(None)), chunk.describe)
    if block.failure:
        raise block.failure


def _match(patterns: Patterns) -> list[str]:
    listed: Sequence[Any] = patterns if isinstance(patterns, list | tuple) else [patterns]
    expanded: list[object] = []
    for pattern in listed:
        given = os.fspath(pattern) if isinstance(pattern, os.PathLike) else pattern
        if isinstance(given, str) and given.startswith("pipe:"):
            raise ValueError(
                "dataset_files: pipe: commands are never run; give a path, or a URL such as s3://"
            )
        expanded += braces.expand(given) if isinstance(given, str) else [given]
    return storage.match("dataset_files", expanded)


class WebDataset(StreamedDataset):
    """A row for each run of tar members that share a key, and a column for each extension."""

    def __init__(
        self,
        dataset_files: Patterns,
        columns_list: arguments.Names | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: Shuffle | bool = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
        *,
        decode: bool = False,
        shard_equal_rows: bool | None = None,
        pad_shards: bool = True,
    ) -> None:
        columns = check_columns_list(columns_list)
        for column in columns or ():
            check_choices(column)
        if shard_equal_rows is None:
            by_row = counts_unasked = check_shards(num_shards, shard_id)[1] > 1
        else:
            by_row, counts_unasked = arguments.flag("shard_equal_rows", shard_equal_rows), False
        reader = WebDatasetReader(_match(dataset_files), columns, counts_unasked)
        super().__init__(
            reader,
            num_samples,
            num_parallel_workers,
            shuffle,
            num_shards,
            shard_id,
            cache,
            pad_shards,
            shard_by_file=not by_row,
            decode=reader.image_columns() if arguments.flag("decode", decode) else (),
        )
