"""`ParquetDataset`. The modules that need PyArrow are imported only when a file is read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from feedline import arguments, storage
from feedline.blocks.column import Index
from feedline.errors import ColumnError, DataError
from feedline.plan.node import Pass
from feedline.plan.readers import Span, StreamReader
from feedline.plan.rows import Rows
from feedline.runtime.run import Run
from feedline.runtime.threads import on_threads
from feedline.sources.base import Shuffle, StreamedDataset
from feedline.sources.files import Loaded, Patterns
from feedline.sources.pieces import Piece, decoded_ahead
from feedline.sources.schema import check_columns_list

if TYPE_CHECKING:
    from feedline.sources.parquet.leaves import Leaf

Default = bool | int | float | str | bytes
_FOOTERS_AT_ONCE = 16


@dataclass(frozen=True)
class _Catalogue:
    """What is kept of all the footers, which together may be too large to keep."""

    leaves: list[Leaf]
    # For each file, its sections' first rows and the number of rows.
    bounds: list[Index]


class ParquetReader(StreamReader):
    name = "ParquetDataset"

    def __init__(
        self,
        files: Sequence[str],
        columns_list: Sequence[str] | None,
        column_defaults: Mapping[str, Default] | None,
    ) -> None:
        self.files, self.columns_list, self.column_defaults = files, columns_list, column_defaults
        self._loaded: Loaded[_Catalogue] = Loaded()

    def arguments(self) -> Any:
        return [self.files, self.columns_list, sorted((self.column_defaults or {}).items())]

    def column_names(self, run: Run) -> tuple[str, ...]:
        return tuple(leaf.name for leaf in self._catalogue(run).leaves)

    def class_indexing(self, run: Run) -> dict[str, Any]:
        names = next((leaf.classes for leaf in self._catalogue(run).leaves if leaf.classes), ())
        return {name: label for label, name in enumerate(names)}

    def image_columns(self) -> list[str]:
        leaves = self._selected(self._stat(self.files[:1])[0])
        if not (names := [leaf.name for leaf in leaves if leaf.image]):
            raise ColumnError(
                f"{self.name}: decode=True found no struct of bytes and path among the columns "
                f"{[leaf.name for leaf in leaves]}. For plain bytes, map vision.Decode() instead"
            )
        return names

    def _stat(self, paths: Sequence[str]) -> list[storage.File]:
        found = storage.stats(paths)
        if None in found:
            raise DataError(f"{self.name}: {paths[found.index(None)]} no longer exists")
        return [file for file in found if file]

    def _versions(self, run: Run) -> list[storage.File]:
        return run.once((self, "versions"), lambda: self._stat(self.files))

    def _selected(self, file: storage.File) -> list[Leaf]:
        from feedline.sources.parquet.footer import footer_of
        from feedline.sources.parquet.leaves import select

        leaves = select(f"{self.name} of {file.path}", footer_of(file).leaves, self.columns_list)
        names = Counter(leaf.name for leaf in leaves)
        if twice := [name for name, count in names.items() if count > 1]:
            raise ColumnError(f"{self.name}: column {twice[0]!r} of {file.path} would exist twice")
        return leaves

    def _catalogue(self, run: Run) -> _Catalogue:
        def load() -> _Catalogue:
            return self._loaded.of(files := self._versions(run), lambda: self._survey(files, run))

        return run.once((self, "catalogue"), load)

    def _survey(self, files: list[storage.File], run: Run) -> _Catalogue:
        from feedline.sources.parquet.footer import footer_of

        if not (leaves := self._selected(files[0])):
            raise DataError(f"{self.name}: {files[0].path} has no columns")
        names = [leaf.name for leaf in leaves]
        if unknown := [name for name in self.column_defaults or () if name not in names]:
            raise ColumnError(
                f"{self.name}: column_defaults names {unknown}, but the columns are {names}"
            )

        def bounds(file: storage.File) -> Index:
            run.check_running()
            footer = footer_of(file)
            self._require_alike(files[0].path, leaves, file.path, self._selected(file))
            return footer.rows[footer.sections]

        if any(file.store for file in files):
            return _Catalogue(leaves, on_threads(bounds, files, _FOOTERS_AT_ONCE))
        return _Catalogue(leaves, list(map(bounds, files)))

    def _require_alike(self, first: str, ours: list[Leaf], other: str, theirs: list[Leaf]) -> None:
        here, there = ({leaf.name: leaf for leaf in leaves} for leaves in (ours, theirs))
        for name in here | there:
            if here.get(name) != there.get(name):
                raise DataError(
                    f"{self.name}: the files' schemas differ: column {name!r} is "
                    f"{here.get(name, 'absent')} in {first} and {there.get(name, 'absent')} in "
                    f"{other}. Name only columns on which they agree in columns_list"
                )

    def sections(self, file: int, run: Run) -> Index:
        return self._catalogue(run).bounds[file]

    def count(self, file: int, run: Run) -> int:
        return int(self.sections(file, run)[-1])

    def read(self, file: int, run: Run) -> Iterator[Rows]:
        return decoded_ahead(self._pieces([(file, 0, None)], run), run)

    def read_spans(self, spans: Iterable[Span], at: Pass) -> Iterator[Rows]:
        return decoded_ahead(self._pieces(spans, at.run), at.run)

    def _pieces(self, spans: Iterable[Span], run: Run) -> Iterator[tuple[Piece, int, int]]:
        from feedline.sources.parquet.footer import footer_of
        from feedline.sources.parquet.sections import Section, Slice

        defaults = self.column_defaults or {}
        for number, start, end in spans:
            file, bounds = self._versions(run)[number], self.sections(number, run)
            own = {leaf.name: leaf for leaf in self._selected(file)}
            wanted = tuple((own[name], defaults.get(name)) for name in self.column_names(run))
            firsts, stop = footer_of(file).sections, int(bounds[-1]) if end is None else end
            for at in range(bounds.searchsorted(start, "right") - 1, bounds.searchsorted(stop)):
                section = Section(file, range(firsts[at], firsts[at + 1]), wanted)
                low, high = max(start - section.first_row, 0), stop - section.first_row
                for row in range(low - low % section.step, min(high, section.rows), section.step):
                    piece = Slice(section, row)
                    yield piece, max(low - row, 0), min(high - row, len(piece))


def _check_defaults(defaults: object) -> dict[str, Default] | None:
    if defaults is None:
        return None
    checked = {}
    for name, given in arguments.instance("column_defaults", defaults, dict).items():
        value = given.item() if isinstance(given, np.generic) else given
        if not isinstance(value, Default):
            raise arguments.wrong_type(f"column_defaults[{name!r}]", "a number or string", value)
        checked[arguments.instance("each key of column_defaults", name, str)] = value
    return checked


class ParquetDataset(StreamedDataset):
    """A column for each column of the files, and for each member of a struct."""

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
        column_defaults: dict[str, Default] | None = None,
        pad_shards: bool = True,
    ) -> None:
        reader = ParquetReader(
            storage.match("dataset_files", dataset_files),
            check_columns_list(columns_list),
            _check_defaults(column_defaults),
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
            decode=reader.image_columns() if arguments.flag("decode", decode) else (),
        )
