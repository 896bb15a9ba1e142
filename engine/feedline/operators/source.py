"""The leaves of a plan: a reader, and the selection of its rows."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import Any, Generic, TypeVar

from feedline.draws import derive, permutation
from feedline.errors import DataError
from feedline.operators.sampling import Sampling
from feedline.plan.describe import plain
from feedline.plan.node import Node, Pass
from feedline.plan.readers import IndexedReader, Reader, Span, StreamReader, Table
from feedline.plan.rows import Rows, between
from feedline.runtime.run import Run
from feedline.runtime.threads import on_threads
from feedline.samplers.base import Sampler

R = TypeVar("R", bound=Reader)


class Source(Node, Generic[R]):
    def __init__(self, reader: R, workers: int | None) -> None:
        super().__init__()
        self.reader = reader
        self.workers = workers
        self.calls_python = reader.calls_python

    @property
    def name(self) -> str:
        return self.reader.name

    def column_names(self, run: Run) -> tuple[str, ...]:
        return run.once((self.reader, "names"), lambda: self.reader.column_names(run))

    def _no_rows(self) -> DataError:
        return DataError(
            f"{self.name} found no valid data in {plain(self.reader.arguments())!s:.300}"
        )


class IndexedSource(Source[IndexedReader], Sampling):
    def __init__(self, reader: IndexedReader, sampler: Sampler, workers: int | None) -> None:
        super().__init__(reader, workers)
        self.sampler = sampler

    def table(self, run: Run) -> Table:
        table = run.once(self.reader, lambda: self.reader.open(run))
        if not len(table) and not self.reader.may_be_empty:
            raise self._no_rows()
        return table

    def arguments(self, run: Run) -> Any:
        return [plain(self.reader.arguments()), len(self.table(run)), self.sampler.identity()]

    @cached_property
    def shard(self) -> tuple[int, int]:
        return self.sampler.shard()

    def _offered(self, at: Pass) -> int:
        return len(self.table(at.run))

    def parts(self, at: Pass) -> Iterator[Rows]:
        table = self.table(at.run)
        position = 0
        for order in self._orders(at, len(table), table.labels, "sampler"):
            yield table.in_order(order, at, partial(self.draws, at, first=position))
            position += len(order)


@dataclass(frozen=True)
class StreamSelection:
    """Which rows of a list of files one pass yields."""

    shuffle_files: bool = False
    shard_id: int = 0
    num_shards: int = 1
    shard_by_file: bool = False
    pad_shards: bool = True
    limit: int | None = None


class StreamedSource(Source[StreamReader]):
    def __init__(
        self, reader: StreamReader, selection: StreamSelection, workers: int | None
    ) -> None:
        super().__init__(reader, workers)
        self.selection = selection
        self.reshuffles = selection.shuffle_files
        self.size_varies = selection.shard_by_file and selection.shuffle_files and self._sharded

    def arguments(self, run: Run) -> Any:
        return [plain(self.reader.arguments()), asdict(self.selection), *self.reader.sizes()]

    @property
    def random_access(self) -> bool:
        return self.reader.random_access

    @cached_property
    def shard(self) -> tuple[int, int]:
        return self.selection.shard_id, self.selection.num_shards

    @property
    def _sharded(self) -> bool:
        return self.selection.num_shards > 1

    def _count(self, file: int, run: Run) -> int:
        return run.once((self.reader, "count", file), lambda: self.reader.count(file, run))

    def _counts(self, files: list[int], run: Run) -> list[int]:
        if (most := self.reader.files_at_once) == 1:
            return [self._count(file, run) for file in files]
        return on_threads(lambda file: self._count(file, run), files, most)

    def _file_order(self, at: Pass) -> list[int]:
        count = len(self.reader.files)
        if not self.selection.shuffle_files:
            return list(range(count))
        return self._permutation(count, at, "files")

    def _permutation(self, count: int, at: Pass, *labels: str | int) -> list[int]:
        key = at.shared_order_key if self._sharded else at.order_key
        order: list[int] = permutation(derive(key, *labels), count).tolist()
        return order

    def _spans(self, at: Pass) -> Iterator[Span]:
        """The (file, first row, end row) runs of this shard."""
        files = self._file_order(at)
        shard_id, shards = self.shard
        if self.selection.shard_by_file and len(files) < shards:
            raise DataError(
                f"{self.name} cannot deal {len(files)} files to {shards} shards; "
                "pass shard_equal_rows=True to shard by row"
            )
        if self.selection.shard_by_file or not self._sharded:
            yield from ((file, 0, None) for file in files[shard_id::shards])
            return
        counts = self._counts(files, at.run)
        if not (total := sum(counts)):
            raise self._no_rows()
        if self.selection.pad_shards:
            length = -(-total // shards)
            start = shard_id * length % total
        else:
            start = total * shard_id // shards
            length = total * (shard_id + 1) // shards - start
        for file, count in itertools.cycle(zip(files, counts, strict=True)):
            if not length:
                return
            if start < count:
                taken = min(count - start, length)
                yield file, start, start + taken
                length -= taken
            start = max(start - count, 0)

    def size(self, at: Pass) -> int | None:
        if not self.reader.countable:
            return None
        total, limit = 0, self.selection.limit
        spans = list(self._spans(at))
        if not limit:
            self._counts([file for file, _, _ in spans], at.run)
        for file, start, stop in spans:
            total += (self._count(file, at.run) if stop is None else stop) - start
            if limit and total >= limit:
                return limit
        if not total and not self._sharded:
            raise self._no_rows()
        return total

    def parts(self, at: Pass) -> Iterator[Rows]:
        spans = self._spans(at)
        if self.selection.shuffle_files:
            spans = (each for span in spans for each in self._in_shuffled_sections(span, at))
        return between(self._read(spans, at), 0, self.selection.limit)

    def _in_shuffled_sections(self, span: Span, at: Pass) -> Iterator[Span]:
        """Where the rows of a span lie, once its file's sections have been permuted."""
        file, start, stop = span
        if (bounds := self.reader.sections(file, at.run)) is None:
            yield span
            return
        position = 0
        for section in self._permutation(len(bounds) - 1, at, "sections", file):
            rows = range(bounds[section], bounds[section + 1])
            end = None if stop is None else max(stop - position, 0)
            if taken := rows[max(start - position, 0) : end]:
                yield file, taken.start, taken.stop
            position += len(rows)

    def _read(self, spans: Iterable[Span], at: Pass) -> Iterator[Rows]:
        found = False
        for part in self.reader.read_spans(spans, at):
            found = True
            yield part
        if not found and not self._sharded:
            raise self._no_rows()
