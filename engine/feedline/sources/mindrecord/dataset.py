"""`MindDataset`: its arguments, its padded samples and its ways of shuffling files."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from typing import TYPE_CHECKING, Any

import numpy as np

from feedline import arguments, storage
from feedline.blocks.block import Block
from feedline.blocks.column import Array, Index
from feedline.blocks.convert import column_of_array
from feedline.draws import permutation
from feedline.errors import ArgumentConflictError, DataError, summary
from feedline.plan.readers import IndexedReader, Table
from feedline.plan.rows import Held, Picked, Rows, joined
from feedline.runtime.run import Run
from feedline.samplers.base import BuiltinSampler, Population
from feedline.sources.base import MappableDataset, SamplerArgument, Shuffle, choose_sampler
from feedline.sources.files import Loaded, Patterns
from feedline.sources.mindrecord.shard import Shard
from feedline.sources.schema import Field, check_columns_list, select_columns

if TYPE_CHECKING:
    from feedline.sources.mindrecord.table import Records

# A label for each row's file. No column can have this name.
_FILE_LABEL = ""


class _FileSampler(BuiltinSampler):
    """Shuffles the order of the files, or the rows within each."""

    def __init__(self, mode: Shuffle) -> None:
        super().__init__()
        self.mode = mode

    @property
    def reshuffles(self) -> bool:
        return True

    def _runs(self, population: Population) -> Iterator[Index]:
        files = population.labels(_FILE_LABEL)
        assert files is not None
        if self.mode is Shuffle.FILES:
            yield np.argsort(permutation(population.key, files[-1] + 1)[files], kind="stable")
        else:
            rows = permutation(population.key, population.count)
            yield rows[np.argsort(files[rows], kind="stable")]


def _padding_value(field: Field, value: object) -> Array:
    if field.dtype.kind == "U":
        return np.array(arguments.instance("it", value, str))
    if isinstance(value, bytes):
        return np.frombuffer(value, field.dtype).reshape(field.shape or -1)
    return np.array(value, field.dtype).reshape(field.shape or (-1,) * field.rank)


def _copies(fields: Sequence[Field], sample: Mapping[str, Any], count: int) -> Rows:
    columns = []
    for field in fields:
        try:
            columns.append(column_of_array(_padding_value(field, sample[field.name])[None]))
        except (TypeError, ValueError, OverflowError) as error:
            raise DataError(
                f"padded_sample[{field.name!r}] does not fit {field.entry()}: {summary(error)}"
            ) from error
    return Picked(Held(Block([each.frozen() for each in columns])), np.zeros(count, np.int64))


class _Padded(Table):
    """The stored rows, then the copies of a padded sample, if any, as part of the last file."""

    def __init__(self, records: Records, padding: Sequence[Rows]) -> None:
        self._records, self._rows = records, joined([records, *padding])
        super().__init__(len(self._rows))

    def fetch(self, picks: Index) -> Block:
        return self._rows.fetch(picks)

    def describe(self, row: int) -> str | None:
        return self._rows.describe(row) or "padded_sample"

    def files(self) -> Sequence[str]:
        return self._records.files()

    def labels(self, column: str) -> Index | None:
        if column == _FILE_LABEL:
            return self._records.file_numbers(np.arange(len(self)))
        return self._records.labels(column)


class MindReader(IndexedReader):
    name = "MindDataset"

    def __init__(
        self,
        paths: Sequence[str],
        with_siblings: bool,
        wanted: Sequence[str] | None,
        padded_sample: dict[str, Any],
        num_padded: int,
        num_shards: int,
    ) -> None:
        self.paths, self.with_siblings, self.wanted = paths, with_siblings, wanted
        self.padded_sample, self.num_padded = padded_sample, num_padded
        self._num_shards = num_shards
        self._loaded: Loaded[Records] = Loaded()

    def arguments(self) -> Any:
        return [self.paths, self.with_siblings, self.wanted, self.padded_sample, self.num_padded]

    def _fields(self, shard: Shard) -> list[Field]:
        known = {field.name: field for field in shard.layout.fields}
        return select_columns(self.name, known, self.wanted)

    def column_names(self, run: Run) -> tuple[str, ...]:
        return tuple(field.name for field in self._fields(Shard(self.paths[0])))

    def _load(self, paths: Sequence[str]) -> Records:
        from feedline.sources.mindrecord.table import Records

        shards = storage.for_each(Shard, paths)
        for shard in shards:
            if shard.layout != shards[0].layout:
                raise DataError(
                    f"{self.name}: {shard.path} and {paths[0]} differ in schema or version"
                )
        return Records(shards, self._fields(shards[0]))

    def open(self, run: Run) -> Table:
        paths = Shard(self.paths[0]).siblings if self.with_siblings else self.paths
        files = storage.stats(paths)
        if missing := [path for path, file in zip(paths, files, strict=True) if not file]:
            raise DataError(
                f"{self.name}: {missing} of the dataset of {self.paths[0]} do not exist; "
                "pass a list to read only some of its files"
            )
        records = self._loaded.of(files, lambda: self._load(paths))
        if not self.num_padded:
            return _Padded(records, [])
        if (len(records) + self.num_padded) % self._num_shards:
            raise DataError(
                f"{self.name}: {len(records)} rows and num_padded={self.num_padded} together do "
                f"not divide into {self._num_shards} shards"
            )
        return _Padded(records, [_copies(records.fields, self.padded_sample, self.num_padded)])


def _check_files(dataset_files: Patterns) -> list[str]:
    listed = dataset_files if isinstance(dataset_files, list | tuple) else [dataset_files]
    if not (paths := [storage.locate("dataset_files", each) for each in listed]):
        raise ValueError("dataset_files must not be empty")
    found = storage.stats([*paths, *(path + ".db" for path in paths)])
    for path, file, index in zip(paths, found, found[len(paths) :], strict=False):
        if not file:
            raise ValueError(f"dataset_files {path} does not exist or is not a file")
        if not index:
            raise DataError(f"MindDataset needs the index {path}.db, which does not exist")
    return paths


def _check_padding(
    sample: dict[str, Any] | None, count: int | None, wanted: Sequence[str] | None
) -> tuple[dict[str, Any], int]:
    if sample is None and count is None:
        return {}, 0
    if sample is None or count is None or wanted is None:
        raise ArgumentConflictError("padding needs padded_sample, num_padded and columns_list")
    arguments.instance("padded_sample", sample, dict)
    if missing := [name for name in wanted if name not in sample]:
        raise ValueError(f"padded_sample cannot match columns_list: it lacks {missing}")
    return {name: deepcopy(sample[name]) for name in wanted}, arguments.integer(
        "num_padded", count, 0
    )


class MindDataset(MappableDataset):
    """A path reads every file that was written with it; a list reads just those files."""

    def __init__(
        self,
        dataset_files: Patterns,
        columns_list: arguments.Names | None = None,
        num_parallel_workers: int | None = None,
        shuffle: Shuffle | bool | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        sampler: SamplerArgument = None,
        padded_sample: dict[str, Any] | None = None,
        num_padded: int | None = None,
        num_samples: int | None = None,
        cache: object = None,
        *,
        pad_shards: bool = True,
    ) -> None:
        of_rows = shuffle is Shuffle.GLOBAL if isinstance(shuffle, Shuffle) else shuffle
        chosen = choose_sampler(sampler, of_rows, num_samples, num_shards, shard_id, pad_shards)
        if shuffle is Shuffle.FILES or shuffle is Shuffle.INFILE:
            chosen.add_child(_FileSampler(shuffle))
        wanted = check_columns_list(columns_list)
        reader = MindReader(
            _check_files(dataset_files),
            not isinstance(dataset_files, list | tuple),
            wanted,
            *_check_padding(padded_sample, num_padded, wanted),
            num_shards=chosen.shard()[1],
        )
        super().__init__(reader, chosen, num_parallel_workers, cache)
