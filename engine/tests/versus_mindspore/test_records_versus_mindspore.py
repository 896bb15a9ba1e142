import gzip
import zlib

import numpy as np
import pytest
from engine_support import assert_same_rows, column_of, rows_of
from mindrecord_support import ALL_TYPES, as_read, row_of_all_types
from tfrecord_support import write_records

import feedline as ds

pytestmark = pytest.mark.mindspore
ms = pytest.importorskip("mindspore.dataset")

IN_ORDER = {"shuffle": False, "num_parallel_workers": 1}


def both(source, *args, **options):
    return [getattr(engine, source)(*args, **IN_ORDER, **options) for engine in (ds, ms)]


def assert_agree(ours, theirs):
    assert_same_rows(rows_of(ours), rows_of(theirs))
    assert ours.get_dataset_size() == theirs.get_dataset_size()


def schema_in(engine, dtype, shape):
    schema = engine.Schema()
    schema.add_column("value", dtype, shape)
    return schema


def one_column(folder, lists, dtype, shape):
    path = str(write_records(folder / "a", [{"value": each} for each in lists]))
    return [e.TFRecordDataset(path, schema_in(e, dtype, shape), **IN_ORDER) for e in (ds, ms)]


@pytest.mark.parametrize(
    ("files", "schema"),
    [
        ("testTFTestAllTypes/*.data", None),
        ("testTFTestAllTypes/*.data", "datasetSchema.json"),
        ("testTFTestAllTypes/*.data", "datasetSchemaNoRow.json"),
        ("testTFTestAllTypes/test.data", "datasetSchema7Rows.json"),
        ("test_tf_file_3_images/*.data", None),
        ("test_tf_file_3_images2/*.data", "datasetSchema.json"),
        ("testTextTFRecord/text.tfrecord", "datasetSchema.json"),
        ("testPyfuncMap/data.data", "schema.json"),
    ],
)
def test_real_tfrecord_files(real_data, files, schema):
    pattern = real_data / "mindspore" / "dataset" / files
    assert_agree(*both("TFRecordDataset", str(pattern), schema and str(pattern.parent / schema)))


@pytest.mark.parametrize("shard_id", range(3))
@pytest.mark.parametrize(
    "options", [{}, {"shard_equal_rows": True}, {"shard_equal_rows": True, "num_samples": 12}]
)
def test_tfrecord_shards(real_data, shard_id, options):
    files = str(real_data / "mindspore" / "dataset" / "tf_file_dataset" / "*.data")
    assert_agree(*both("TFRecordDataset", files, num_shards=3, shard_id=shard_id, **options))


@pytest.mark.parametrize(("kind", "compress"), [("GZIP", gzip.compress), ("ZLIB", zlib.compress)])
def test_compressed_tfrecord_files(tmp_path, kind, compress):
    path = write_records(tmp_path / "a", [{"value": [number]} for number in range(9)])
    path.write_bytes(compress(path.read_bytes()))
    ours, theirs = both("TFRecordDataset", str(path), compression_type=kind)
    assert_same_rows(rows_of(ours), rows_of(theirs))


@pytest.mark.parametrize(
    ("lists", "dtype", "shape"),
    [
        ([[1, 2], [3, 4, 5, 6]], "int32", [-1, 2]),
        ([[1], [2]], "int64", []),
        ([[-1]], "uint64", None),
        ([[0, 1]], "bool", None),
        ([[3]], "float32", None),
        ([[0.1]], "float64", None),
        ([[0.1]], "float16", None),
        ([[b"a"]], "uint8", []),
        ([[b"ab"], [b"c"]], "uint8", [-1]),
        ([[b"abcd"]], "uint8", [2, 2]),
        ([[b"ab", b"c"]], "string", [2, 1]),
        ([[b"a"], [b"b", b"c"]], "string", None),
    ],
)
def test_tfrecord_types_and_shapes(tmp_path, lists, dtype, shape):
    assert_agree(*one_column(tmp_path, lists, dtype, shape))


@pytest.mark.parametrize(("value", "dtype", "theirs"), [(300, "uint8", 44), (1.5, "int32", 1)])
def test_only_mindspore_lets_a_cast_change_a_value(tmp_path, value, dtype, theirs):
    ours, peer = one_column(tmp_path, [[value]], dtype, None)
    assert column_of(peer) == [[theirs]]
    with pytest.raises(ds.errors.DataError, match=dtype):
        rows_of(ours)


@pytest.mark.parametrize(
    ("values", "dtype", "shape", "expected"),
    [
        ([b"a"], "uint8", [-1, 2], [[97, 32]]),
        ([b"ab", b"c"], "uint8", [2, 2], [[97, 98], [99, 32]]),
        ([b"\xffb"], "int8", None, [-1, 98]),
        ([2, 3], "int64", [], [2, 3]),
    ],
)
def test_schemas_that_only_feedline_can_apply(tmp_path, values, dtype, shape, expected):
    ours, theirs = one_column(tmp_path, [values], dtype, shape)
    assert column_of(ours) == [expected]
    with pytest.raises(RuntimeError):
        rows_of(theirs)


def test_without_a_schema_both_pad_bytes_with_spaces(tmp_path):
    path = write_records(tmp_path / "a", [{"value": [b"ab", b"c"]}])
    assert_agree(*both("TFRecordDataset", str(path)))


def test_under_a_schema_only_feedline_pads_bytes(tmp_path):
    ours, theirs = one_column(tmp_path, [[b"c", b"ab"]], "uint8", None)
    assert (column_of(ours), column_of(theirs)) == ([list(b"c ab")], [list(b"cab")])


def test_only_feedline_reads_one_byte_at_rank_0_as_a_scalar(real_data):
    folder = real_data / "mindspore" / "dataset" / "testTFTestAllTypes"
    paths = str(folder / "test.data"), str(folder / "datasetSchemaRank0.json")
    ours, theirs = map(rows_of, both("TFRecordDataset", *paths))
    assert {row["col_binary"].shape for row in theirs} == {(1,)}
    assert_same_rows(ours, [{**row, "col_binary": row["col_binary"][0]} for row in theirs])


def test_only_feedline_notices_a_flipped_bit(tmp_path):
    path = write_records(tmp_path / "a", [{"value": [b"xyz"]}])
    path.write_bytes(path.read_bytes().replace(b"xyz", b"xxz"))
    ours, theirs = both("TFRecordDataset", str(path))
    assert column_of(theirs) == [list(b"xxz")]
    with pytest.raises(ds.errors.DataError, match="CRC"):
        rows_of(ours)


def test_random_rows_have_the_same_form_but_only_ours_honour_num_samples():
    from mindspore import dtype

    schemas = {engine: schema_in(engine, dtype.int16, [2, 3]) for engine in (ds, ms)}
    ours, theirs = (rows_of(e.RandomDataset(6, schemas[e], num_samples=4)) for e in schemas)
    forms = {(row["value"].dtype.name, row["value"].shape) for row in ours + theirs}
    assert forms == {("int16", (2, 3))}
    assert (len(ours), len(theirs)) == (4, 6)


def with_bytes_as_uint8(rows):
    def value(array):
        return np.frombuffer(array.tobytes(), np.uint8) if array.dtype.kind == "S" else array

    return [{name: value(array) for name, array in row.items()} for row in rows]


def assert_same_records(ours, theirs):
    assert_same_rows(rows_of(ours), with_bytes_as_uint8(rows_of(theirs)))


def write_with_mindspore(path, names, count, files=1):
    from mindspore.mindrecord import FileWriter

    writer = FileWriter(str(path), files)
    writer.set_page_size(1 << 15)
    writer.add_schema({name: ALL_TYPES[name] for name in names})
    rows = [{name: row_of_all_types(number)[name] for name in names} for number in range(count)]
    for first in range(0, count, 700):
        writer.write_raw_data([dict(row) for row in rows[first : first + 700]])
    writer.commit()
    return rows


def test_the_real_mindrecord_file(real_data):
    path = real_data / "mindspore" / "mindrecord" / "testTwoImageData" / "twobytes.mindrecord"
    assert_same_records(*both("MindDataset", str(path)))


@pytest.mark.parametrize("names", [list(ALL_TYPES), ["tokens"], ["data"], ["box"], ["id", "name"]])
def test_mindrecord_files_of_many_pages(tmp_path, names):
    rows = write_with_mindspore(tmp_path / "a", names, 2000)
    ours, theirs = both("MindDataset", str(tmp_path / "a"))
    assert_same_rows(rows_of(ours), list(map(as_read, rows)))
    assert_same_records(ours, theirs)


SAMPLE = {"id": -1, "name": "none", "tokens": np.array([5, 6]), "box": np.ones((2, 2), "f4")}
PADDING = {"columns_list": list(SAMPLE), "padded_sample": SAMPLE, "num_padded": 2}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"num_samples": 5},
        {"num_shards": 4, "shard_id": 3},
        {"num_shards": 4, "shard_id": 3, **PADDING},
        PADDING,
    ],
)
def test_several_mindrecord_files(tmp_path, options):
    write_with_mindspore(tmp_path / "a", list(ALL_TYPES), 22, files=3)
    assert_same_records(*both("MindDataset", str(tmp_path / "a1"), **options))


def test_a_list_of_mindrecord_files_with_an_empty_one(tmp_path):
    write_with_mindspore(tmp_path / "a", ["id", "data"], 3, files=4)
    files = [str(tmp_path / f"a{file}") for file in (2, 3, 0)]
    assert_same_records(*both("MindDataset", files))
