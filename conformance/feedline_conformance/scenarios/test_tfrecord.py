"""Reading TFRecord files, without a cache."""

import glob
from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from ..catalog import Case, scenario, scenarios
from ..driver.engine import Engine
from ..goldens.reference import batches, with_schema
from ..protocol.pipeline import Pipeline, Schema
from ..samples import Sample, SampleData
from ..samples.tfrecord import TYPED_COLUMNS, Columns, write_schema
from .support.checks import (
    assert_equal_shards,
    assert_golden,
    assert_passes,
    assert_reshuffled,
    assert_rows,
    raises,
    row_numbers,
)

SCALAR_COLUMNS = {
    name: (dtype, [] if shape == [1] else shape) for name, (dtype, shape) in TYPED_COLUMNS.items()
}


def four_files(data: SampleData) -> Sample:
    """40 numbers in four files, with a schema, since not every reader can do without one."""
    schema = Schema({"scalars": ("int64", [1])})
    return replace(data.tfrecord_numbers(rows=40, files=4), options={"schema": schema})


def typed(
    data: SampleData, columns: Columns = TYPED_COLUMNS, num_rows: int | None = None, **size: int
) -> Sample:
    """Records of every type, read through a schema file."""
    records = data.tfrecord_types(**size)
    schema = write_schema(data.folder() / "schema.json", columns, num_rows)
    return replace(records, rows=with_schema(records.rows, columns), options={"schema": schema})


@scenarios(
    "A single value has the rank that the schema gives it, and batching adds one",
    Case(
        "tfrecord.rank.scalar",
        "test_tfrecord_shape",
        columns={**SCALAR_COLUMNS, "col_binary": TYPED_COLUMNS["col_binary"]},
    ),
    Case("tfrecord.rank.scalar-byte", columns=SCALAR_COLUMNS),
    Case("tfrecord.rank.vector", "test_tfrecord_shape2", columns=TYPED_COLUMNS),
)
def test_rank(engine: Engine, sample_data: SampleData, columns: Columns) -> None:
    sample = typed(sample_data, columns)
    dataset = engine.build(sample.source().batch(2, drop_remainder=True))
    shapes, expected = dataset.query("shapes"), [[2, *shape] for _, shape in columns.values()]
    assert shapes == expected, f"the shapes are {shapes}, expected {expected}"
    assert_rows(dataset.open().read(), batches(sample.rows, 2))


@scenarios(
    "num_samples limits the rows; without it the schema's numRows does; the size agrees",
    Case("tfrecord.limit.none", "test_tfrecord_read_all_dataset", num_rows=None, samples=None),
    Case("tfrecord.limit.num-samples", "test_tfrecord_num_samples", num_rows=7, samples=8),
    Case("tfrecord.limit.num-rows", "test_tfrecord_num_samples2", num_rows=7, samples=None),
)
def test_limit(
    engine: Engine, sample_data: SampleData, num_rows: int | None, samples: int | None
) -> None:
    sample = typed(sample_data, num_rows=num_rows)
    expected = sample.rows[: samples or num_rows]
    dataset = engine.build(sample.source(shuffle="global", num_samples=samples))
    assert dataset.query("size") == len(expected)
    assert_passes(dataset.open().read(), expected)


@scenarios(
    "Values, shapes and dtypes equal the golden; declared byte strings are padded with spaces",
    Case(
        "tfrecord.golden.schema",
        "test_tfrecord_files_basic",
        columns=TYPED_COLUMNS,
        name="tfrecord_with_schema",
    ),
    Case(
        "tfrecord.golden.no-schema",
        "test_tfrecord_no_schema",
        columns=None,
        name="tfrecord_without_schema",
    ),
    Case(
        "tfrecord.golden.padded",
        "test_tfrecord_pad",
        columns={**TYPED_COLUMNS, "col_binary": ("uint8", [-1, 10])},
        name="tfrecord_padded_bytes",
    ),
)
def test_golden(
    engine: Engine, sample_data: SampleData, columns: Columns | None, name: str
) -> None:
    schema = columns and write_schema(sample_data.folder() / "schema.json", columns)
    source = sample_data.tfrecord_types().source(schema=schema, shuffle="files")
    assert_golden(engine.read(source), name)


@scenario(
    "tfrecord.files.named",
    "Files are named by a path, a glob pattern or a list, and num_samples spans them",
    "test_tfrecord_read_files",
)
def test_named_files(engine: Engine, sample_data: SampleData) -> None:
    sample = typed(sample_data, rows=24, files=2)
    paths = sorted(glob.glob(str(sample.path)))

    def read(files: object, **options: Any) -> list[int]:
        rows = engine.read(replace(sample, args=(files,)).source(shuffle="files", **options))
        return sorted(row_numbers(rows, sample.rows))

    assert read(paths[0]) == list(range(12))
    assert read(paths[1]) == list(range(12, 24))
    assert read(paths, num_samples=24) == list(range(24))
    assert read(str(sample.path), num_samples=24) == list(range(24))
    assert len(set(read(str(sample.path), num_samples=3))) == 3


@scenario(
    "tfrecord.files.several", "Every row of several files comes once", "test_tfrecord_multi_files"
)
def test_several_files(engine: Engine, sample_data: SampleData) -> None:
    sample = four_files(sample_data)
    assert_passes(engine.read(sample.source().then("repeat", 1)), sample.rows)


@scenario(
    "tfrecord.files.invalid",
    "An error names the files that are missing, or are not TFRecord files, and no others",
    "test_tfrecord_invalid_files",
)
def test_invalid_files(engine: Engine, sample_data: SampleData) -> None:
    good, folder = str(sample_data.tfrecord_types().path), sample_data.folder()
    (folder / "notes.txt").write_text("This is long enough to pass for a record's header.\n")
    bad = [str(folder / "notes.txt"), write_schema(folder / "schema.json", TYPED_COLUMNS)]
    dataset = engine.build(Pipeline.source("TFRecord", [bad[0], good, bad[1]], schema=bad[1]))
    with raises("RuntimeError", "tfrecord", *bad) as caught:
        dataset.open().read(1)
    assert good not in caught[0].message

    missing = str(folder / "missing")
    with raises("ValueError", missing) as caught:
        engine.build(Pipeline.source("TFRecord", [*bad, good, missing]))
    assert not [path for path in (*bad, good) if path in caught[0].message]


@scenario(
    "tfrecord.schema-in-code",
    "A schema built in code reads the same values as a schema file",
    "test_tfrecord_schema",
)
def test_schema_in_code(engine: Engine, sample_data: SampleData) -> None:
    sample = typed(sample_data)
    assert_rows(engine.read(sample.source()), sample.rows, "with the file")
    assert_rows(engine.read(sample.source(schema=Schema(TYPED_COLUMNS))), sample.rows, "in code")


@scenarios(
    "columns_list selects columns; the others are absent",
    Case("tfrecord.columns.no-schema", "test_tfrecord_no_schema_columns_list", dtype="int64"),
    Case("tfrecord.columns.schema", "test_tfrecord_schema_columns_list", dtype="int16"),
)
def test_columns_list(engine: Engine, sample_data: SampleData, dtype: str) -> None:
    schema = Schema(TYPED_COLUMNS) if dtype == "int16" else None
    source = sample_data.tfrecord_types().source(schema=schema, columns_list=["col_sint16"])
    assert_rows(engine.open(source).read(1), [{"col_sint16": np.array([-32768], dtype)}])


@scenario(
    "tfrecord.global-shuffle",
    "Under a seed, a global shuffle is a shuffle of the files followed by shuffle(10000)",
    "test_tfrecord_shuffle",
)
def test_global_shuffle(engine: Engine, sample_data: SampleData) -> None:
    sample = sample_data.tfrecord_numbers(files=4)
    shuffled = list(chain(*engine.epochs(sample.source(shuffle="global"), 2)))
    assert_reshuffled(shuffled, sample.rows, 2)
    in_steps = sample.source(shuffle="files").then("shuffle", 10000)
    assert_rows(list(chain(*engine.epochs(in_steps, 2))), shuffled)


@scenario(
    "tfrecord.shards.by-file",
    "Shards never read the same file in one pass, and over many passes each meets every file",
    "test_tfrecord_shard",
)
def test_shards_by_file(engine: Engine, sample_data: SampleData) -> None:
    sample = four_files(sample_data)
    # With upstream's 16 passes, a correct engine misses a file for 8% of seeds.
    passes, files = 128, []
    for shard in range(2):
        source = sample.source(shuffle="files", num_shards=2, shard_id=shard, num_samples=3)
        numbers = row_numbers(engine.read(source.repeat(passes)), sample.rows)
        assert len(numbers) == 3 * passes
        files.append([number // 10 for number in numbers])
        assert set(files[-1]) == {0, 1, 2, 3}, f"shard {shard} never met some files"
    assert all(a != b for a, b in zip(*files, strict=True)), "two shards read the same file"


@scenario(
    "tfrecord.shards.equal-rows",
    "With shard_equal_rows, shards are equally long, cover the data and overlap only by padding",
    "test_tfrecord_shard_equal_rows",
)
def test_equal_rows(engine: Engine, sample_data: SampleData) -> None:
    sample = four_files(sample_data)

    def shard(count: int, number: int) -> Pipeline:
        return sample.source(
            shuffle="global", num_shards=count, shard_id=number, shard_equal_rows=True
        )

    shards = [engine.read(shard(3, number).repeat(2)) for number in range(3)]
    assert_equal_shards([rows[:14] for rows in shards], sample.rows)
    assert_equal_shards([rows[14:] for rows in shards], sample.rows)
    assert_passes(engine.read(shard(1, 0)), sample.rows)


def cut_short(content: bytes) -> bytes:
    return content[:-7]


def flip_a_bit(content: bytes) -> bytes:
    """In the last record's value, which its four bytes of checksum follow."""
    return content[:-5] + bytes([content[-5] ^ 1]) + content[-4:]


@scenarios(
    "A damaged record is an error: it is neither delivered nor taken for the end of its file",
    Case("tfrecord.damaged.truncated", damage=cut_short),
    Case("tfrecord.damaged.checksum", damage=flip_a_bit),
)
def test_damaged(engine: Engine, sample_data: SampleData, damage: Callable[[bytes], bytes]) -> None:
    sample = sample_data.tfrecord_numbers()
    pipeline = sample.source(schema=Schema({"scalars": ("int64", [1])}))
    assert_rows(engine.read(pipeline), sample.rows, "the intact file")
    sample.path.write_bytes(damage(sample.path.read_bytes()))
    with raises("Exception"):
        engine.read(pipeline)
