"""`TFRecordDataset`. The modules that hold kernels are imported only when a file is read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any

from feedline import arguments, config, storage
from feedline.errors import DataError
from feedline.execution.stage import held
from feedline.plan.readers import StreamReader
from feedline.plan.rows import Rows
from feedline.runtime.run import Run
from feedline.sources.base import Shuffle, StreamedDataset
from feedline.sources.files import OBJECTS_AT_ONCE, Loaded, Patterns
from feedline.sources.schema import (
    Field,
    SchemaArgument,
    as_schema,
    check_columns_list,
    select_columns,
)

if TYPE_CHECKING:
    from feedline.sources.tfrecord.example import Parser

_COMPRESSIONS = ("", "GZIP", "ZLIB")


class TFRecordReader(StreamReader):
    name = "TFRecordDataset"

    def __init__(
        self,
        files: Sequence[str],
        fields: Sequence[Field],
        wanted: Sequence[str] | None,
        compression: str,
        skips_errors: bool,
    ) -> None:
        self.files, self.fields, self.wanted = files, fields, wanted
        self.compression, self.skips_errors = compression, skips_errors
        self._counts: list[Loaded[int]] = [Loaded() for _ in files]

    def arguments(self) -> Any:
        entries = [field.entry() for field in self.fields]
        return [self.files, entries, self.wanted, self.compression, self.skips_errors]

    @property
    def files_at_once(self) -> int:
        if self.skips_errors:  # a file that the pass never reaches must report nothing
            return 1
        if any(map(storage.is_url, self.files)):
            return OBJECTS_AT_ONCE
        return min(config.usable_cpus(), OBJECTS_AT_ONCE) if self.compression else 1

    def column_names(self, run: Run) -> tuple[str, ...]:
        return tuple(field.name for field in self._parser(run).fields)

    def _parser(self, run: Run) -> Parser:
        return run.once((self, "parser"), self._make_parser)

    def _make_parser(self) -> Parser:
        from feedline.sources.tfrecord.example import Parser

        self._check_files()
        known = {field.name: field for field in self.fields or self._infer_fields()}
        return Parser(select_columns(self.name, known, self.wanted))

    def _check_files(self) -> None:
        from feedline.sources.tfrecord.framing import RecordFile

        def opens(path: str, compression: str) -> bool:
            return RecordFile(path, compression).begins_with_record()

        paths = list(dict.fromkeys(self.files))
        sound = storage.for_each(lambda path: opens(path, self.compression), paths)
        invalid = [path for path, is_sound in zip(paths, sound, strict=True) if not is_sound]
        for path in invalid:
            for other in _COMPRESSIONS:
                if opens(path, other):
                    raise DataError(
                        f"{self.name}: {path} is {f'{other}-' if other else 'not '}compressed; "
                        f"pass compression_type={other or None!r}, not {self.compression or None!r}"
                    )
        if invalid and not self.skips_errors:
            raise DataError(
                f"{self.name}: these files cannot be opened, are empty or are not valid tfrecord "
                f"files: {', '.join(invalid)}"
            )

    def _infer_fields(self) -> list[Field]:
        from feedline.sources.tfrecord.example import infer_fields
        from feedline.sources.tfrecord.framing import DamagedFileError, RecordFile, chunks

        tolerated = [DamagedFileError] if self.skips_errors else []
        for path in self.files:
            with suppress(*tolerated), closing(chunks(RecordFile(path, self.compression))) as found:
                for chunk in found:
                    return infer_fields(chunk, self.wanted)
        raise DataError(f"{self.name} found no valid data in {self.files!s:.300}")

    def _parts(self, file: int, run: Run) -> Iterator[Rows]:
        from feedline.sources.tfrecord.example import Examples
        from feedline.sources.tfrecord.framing import RecordFile, chunks

        parser = self._parser(run)
        for chunk in chunks(RecordFile(self.files[file], self.compression)):
            run.check_running()
            yield Examples(chunk, parser)

    def _parts_before_damage(self, file: int, run: Run, report: bool) -> Iterator[Rows]:
        from feedline.sources.tfrecord.framing import DamagedFileError

        # How many rows there are depends on their content, so they cannot stay lazy.
        try:
            yield from held(run, self, self._parts(file, run))
        except DamagedFileError as error:
            if report:
                run.record_skip(f"{error}; the rest of that file is skipped too")

    def read(self, file: int, run: Run) -> Iterator[Rows]:
        if self.skips_errors:
            return self._parts_before_damage(file, run, report=True)
        return self._parts(file, run)

    def count(self, file: int, run: Run) -> int:
        return self._counts[file].get([self.files[file]], lambda: self._count(file, run))

    def _count(self, file: int, run: Run) -> int:
        from feedline.sources.tfrecord.framing import RecordFile, count_records

        run.check_running()
        if self.skips_errors:
            return sum(map(len, self._parts_before_damage(file, run, report=False)))
        return count_records(RecordFile(self.files[file], self.compression))


class TFRecordDataset(StreamedDataset):
    """A column for each entry of the schema or, with none, each feature of the first record."""

    def __init__(
        self,
        dataset_files: Patterns,
        schema: SchemaArgument = None,
        columns_list: arguments.Names | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: Shuffle | bool = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        shard_equal_rows: bool = False,
        cache: object = None,
        compression_type: str | None = None,
        *,
        pad_shards: bool = True,
        on_error: str = "raise",
    ) -> None:
        files, given = storage.match("dataset_files", dataset_files), as_schema(schema)
        if compression_type not in (None, ""):
            arguments.choice("compression_type", compression_type, _COMPRESSIONS[1:])
        reader = TFRecordReader(
            files,
            given.fields,
            check_columns_list(columns_list),
            compression_type or "",
            arguments.choice("on_error", on_error, ("raise", "skip")) == "skip",
        )
        super().__init__(
            reader,
            arguments.row_limit(num_samples) or given.num_rows,
            num_parallel_workers,
            shuffle,
            num_shards,
            shard_id,
            cache,
            pad_shards,
            shard_by_file=not arguments.flag("shard_equal_rows", shard_equal_rows),
        )
