import datetime
import decimal
import json
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from engine_support import assert_same_rows, column_of, rows_before_error, rows_of
from hypothesis import given, settings
from hypothesis import strategies as st
from tables_support import pixels, png, write_parquet

import feedline as ds
from feedline.errors import ColumnError, DataError
from feedline.runtime.run import Run
from feedline.sources.parquet import sections
from feedline.sources.parquet.dataset import ParquetReader


def read(path, **options):
    return ds.ParquetDataset(path, shuffle=False, **options)


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (pa.array([1, -2], pa.int8()), np.int8([1, -2])),
        (pa.array([2**64 - 1], pa.uint64()), np.uint64([2**64 - 1])),
        (pa.array(np.float16([0.5, np.nan])), np.float16([0.5, np.nan])),
        (pa.array([True, False]), [True, False]),
        (pa.array(["né", ""]), ["né", ""]),
        (pa.array(["b", "a", "b"]).dictionary_encode(), ["b", "a", "b"]),
        (pa.array(["x", "yy"] * 1000), ["x", "yy"] * 1000),
        (pa.array([b"a\0", b""]), [np.uint8([97, 0]), np.uint8([])]),
        (pa.array([b"ab"], pa.binary(2)), [np.uint8([97, 98])]),
        (pa.array([datetime.datetime(1970, 1, 2)], pa.timestamp("us")), [86_400_000_000]),
        (pa.array([datetime.date(1970, 1, 3)]), np.int32([2])),
        (pa.array([decimal.Decimal("1.10")]), ["1.10"]),
        (pa.array([[1, 2], [], [3]]), [[1, 2], np.int64([]), [3]]),
        (pa.array([["a"], ["b", "c"]], pa.large_list(pa.large_string())), [["a"], ["b", "c"]]),
        (pa.array([[[1], [2]], [[3, 4]]]), [[[1], [2]], [[3, 4]]]),
        (
            pa.array([[], [[1, 2]]], pa.list_(pa.list_(pa.int64(), 2))),
            [np.ones((0, 2), int), [[1, 2]]],
        ),
        (
            pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(12).reshape(2, 2, 3)),
            np.arange(12).reshape(2, 2, 3),
        ),
    ],
    ids=lambda each: str(getattr(each, "type", "")),
)
def test_types(tmp_path, array, expected):
    path = write_parquet(tmp_path / "a", {"x": array})
    assert_same_rows(rows_of(read(path)), [{"x": value} for value in expected])


def test_structs_and_maps_become_a_column_for_each_member(tmp_path):
    columns = {
        "at": [{"x": 1, "y": {"z": "a"}}],
        "boxes": [[{"box": [1, 2], "id": 1}, {"box": [3, 4], "id": 2}]],
        "map": pa.array([[("k", 7)]], pa.map_(pa.string(), pa.int64())),
    }
    path = write_parquet(tmp_path / "a", columns)
    row = {"at.x": 1, "at.y.z": "a", "boxes.box": [[1, 2], [3, 4]], "boxes.id": [1, 2]}
    assert_same_rows(rows_of(read(path)), [row | {"map.key": ["k"], "map.value": [7]}])
    chosen = read(path, columns_list=["map.value", "at.y", "boxes.id"])
    assert_same_rows(rows_of(chosen), [{"map.value": [7], "at.y.z": "a", "boxes.id": [1, 2]}])
    with pytest.raises(ColumnError, match="nope"):
        rows_of(read(path, columns_list=["nope"]))


@pytest.mark.parametrize(
    ("values", "default", "filled"),
    [
        ([1, None], -1, -1),
        ([1.5, None], 0.0, 0.0),
        (["a", None], "", ""),
        ([[1], None], 0, []),
        ([[1], [2, None]], 0, [2, 0]),
    ],
)
def test_a_null_is_an_error_unless_it_has_a_default(tmp_path, values, default, filled):
    path = write_parquet(tmp_path / "a", {"x": values})
    rows, error = rows_before_error(read(path))
    assert rows == [values[:1]]
    assert f"row 1 of {path}: column 'x' holds a null" in str(error)
    assert column_of(read(path, column_defaults={"x": default}), "x") == [values[0], filled]


@pytest.mark.parametrize(
    ("array", "defaults", "message"),
    [
        ([1, None], {"x": 0.5}, "default 0.5 is no int64"),
        ([{"y": 1}, None], None, "holds a null"),
        ([[[1]], [[1], [2, 3]]], None, "differing lengths"),
        (pa.array([b"a", b"\xff"]).view(pa.string()), None, "not UTF-8"),
    ],
)
def test_a_row_that_makes_no_array_is_named(tmp_path, array, defaults, message):
    path = write_parquet(tmp_path / "a", {"x": array})
    with pytest.raises(DataError, match=f"row 1 of .*{message}"):
        rows_of(read(path, column_defaults=defaults))


def test_hugging_face_features(tmp_path):
    features = {"image": {"_type": "Image"}, "label": {"_type": "ClassLabel", "names": ["a", "b"]}}
    columns = {"image": [{"bytes": png(n), "path": None} for n in (0, 1)], "label": [1, 0]}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    path = write_parquet(tmp_path / "a", columns, metadata)
    assert [bytes(each) for each in column_of(read(path), "image")] == [png(0), png(1)]
    decoded = read(path, decode=True)
    assert_same_rows(rows_of(decoded), [{"image": pixels(n), "label": 1 - n} for n in (0, 1)])
    assert (decoded.get_class_indexing(), decoded.num_classes()) == ({"a": 0, "b": 1}, 2)


def test_files_whose_schemas_differ(tmp_path):
    write_parquet(tmp_path / "a", {"x": ["a"], "y": [1]})
    write_parquet(tmp_path / "b", {"y": [1.5], "x": pa.array(["b"], pa.large_string())})
    with pytest.raises(DataError, match=r"'y' is int64 in .*/a and double in .*/b"):
        rows_of(read(tmp_path / "*"))
    assert column_of(read(tmp_path / "*", columns_list="x"), "x") == ["a", "b"]


def test_damage(tmp_path):
    options = {"row_group_size": 5, "write_page_checksum": True, "use_dictionary": False}
    path = write_parquet(tmp_path / "a", {"x": range(10)}, **options)
    content = bytearray(path.read_bytes())
    chunk = pq.read_metadata(path).row_group(1).column(0)
    content[chunk.data_page_offset + chunk.total_compressed_size - 1] ^= 1
    path.write_bytes(content)
    rows, error = rows_before_error(read(path))
    assert len(rows) == 5
    assert f"row group 1 of {path}" in str(error)
    path.write_bytes(content[:-1])
    with pytest.raises(DataError, match="cut short"):
        rows_of(read(path))


def test_a_huge_row_group_is_read_in_slices_whose_pickles_hold_no_data(tmp_path, monkeypatch):
    monkeypatch.setattr(sections, "MOST_WHOLE_BYTES", 10_000)
    monkeypatch.setattr(sections, "SLICE_BYTES", 10_000)
    path = write_parquet(tmp_path / "a", {"value": range(20_000)})
    assert column_of(read(path).batch(10_000)) == np.arange(20_000).reshape(2, -1).tolist()
    with Run(1) as run:
        parts = list(ParquetReader([str(path)], None, None).read(0, run))
        assert max(map(len, parts)) <= 10_000 // 8
        for number in (5, 3):
            parts[number].fetch(np.array([0]))
            pickled = pickle.dumps(parts[number])
            assert len(pickled) < 2000
            [value] = pickle.loads(pickled).fetch(np.array([1])).columns[0].views()
            assert value == number * len(parts[0]) + 1


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(
    st.lists(st.lists(st.integers(0, 9), max_size=3), min_size=1, max_size=30),
    st.integers(1, 8),
    st.integers(0, 30),
)
def test_any_lists_in_any_row_groups(tmp_path_factory, lists, group, skipped):
    array = pa.array(lists, pa.list_(pa.int64()))
    path = write_parquet(tmp_path_factory.mktemp("p") / "a", {"x": array}, row_group_size=group)
    assert column_of(read(path).skip(skipped), "x") == lists[skipped:]


def test_slices_of_several_row_groups_end_at_a_damaged_one(tmp_path, monkeypatch):
    monkeypatch.setattr(sections, "MOST_WHOLE_BYTES", 1000)
    monkeypatch.setattr(sections, "SLICE_BYTES", 1000)
    options = {"row_group_size": 500, "write_page_checksum": True, "use_dictionary": False}
    path = write_parquet(tmp_path / "a", {"value": range(1500)}, compression="none", **options)
    path.write_bytes(path.read_bytes().replace((1200).to_bytes(8, "little"), bytes(8)))
    seen = []
    with pytest.raises(DataError, match="row group 2"):
        seen.extend(value.item() for (value,) in read(path))
    assert seen == list(range(1000))
