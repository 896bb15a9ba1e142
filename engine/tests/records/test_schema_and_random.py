import json
import subprocess
import sys

import numpy as np
import pytest
from engine_support import assert_same_rows, rows_of

import feedline as ds
from feedline.errors import ColumnError, DataError


def schema_of(**columns):
    schema = ds.Schema()
    for name, (dtype, shape) in columns.items():
        schema.add_column(name, dtype, shape)
    return schema


def as_bytes(rows):
    return [b"".join(value.tobytes() for value in row.values()) for row in rows]


PHOTO = schema_of(image=(np.uint8, [8, 6, 3]), label=("int32", [1]))
COLUMNS = {"b": {"type": "int8", "rank": 0}, "B": {"type": "float32", "rank": 1, "shape": [2, 3]}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_schema_file_gives_sorted_columns_and_the_row_count(tmp_path, encoding):
    path = tmp_path / "schema.json"
    path.write_text(json.dumps({"datasetType": "TF", "numRows": 7, "columns": COLUMNS}), encoding)
    data = ds.RandomDataset(schema=path)
    assert data.get_col_names() == ["B", "b"]
    assert data.output_shapes() == [[2, 3], []]
    assert len(rows_of(data)) == ds.Schema.get_num_rows(path) == 7
    assert len(ds.RandomDataset(3, path)) == 3


def test_json_round_trip_keeps_the_order_of_added_columns():
    schema = schema_of(z=("string", []), a=(np.float64, [-1, 2]), m=("bool", None))
    assert json.loads(schema.to_json())["columns"] == [
        {"name": "z", "type": "string", "rank": 0},
        {"name": "a", "type": "float64", "rank": 2, "shape": [-1, 2]},
        {"name": "m", "type": "bool", "rank": 1},
    ]
    copy = ds.Schema()
    copy.from_json(json.loads(str(schema)))
    assert copy.to_json() == schema.to_json()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "line 1"),
        ("[]", "must be a dict"),
        ("{}", "'columns'"),
        ('{"columns": {}}', "empty"),
        ('{"columns": {"a": {"rank": 1}}}', "'a' has no 'type'"),
        ('{"columns": {"a": {"type": "int8"}}}', "'a' has no 'rank'"),
        ('{"columns": {"a": {"type": "int9", "rank": 1}}}', "int9"),
        ('{"columns": {"a": {"type": "int8", "rank": 1, "shap": [1]}}}', "'shap'"),
        ('{"columns": {"a": {"type": "int8", "rank": 1, "shape": [-2]}}}', "at least -1"),
        ("[" * 100000, "recursion"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_schema_file_is_named_with_the_cause(tmp_path, text, cause):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(DataError, match=rf"bad\.json.*{cause}"):
        ds.Schema(tmp_path / "bad.json")


def test_bad_arguments_fail_at_the_call(tmp_path):
    with pytest.raises(ValueError, match="twice"):
        schema_of(a=("int8", None)).add_column("a", "int8")
    with pytest.raises(ValueError, match="does not exist"):
        ds.RandomDataset(schema=tmp_path / "absent.json")
    with pytest.raises(TypeError, match="schema"):
        ds.RandomDataset(schema=3)
    with pytest.raises(ValueError, match="numeric"):
        ds.RandomDataset(schema=schema_of(a=("string", [1])))
    with pytest.raises(ValueError, match="up to"):
        ds.RandomDataset(schema=schema_of(a=("uint8", [2**20, 2**20])))


@pytest.mark.parametrize(
    ("columns", "count"),
    [
        ({"a": ("uint8", [1])}, 256),
        ({"a": ("bool", [3]), "b": ("int8", []), "c": ("bool", [])}, 4096),
        ({"a": ("float16", [])}, 2048),
        ({"a": ("float32", [-1]), "b": ("uint64", [2])}, 5000),
        ({"a": ("float64", [2])}, 5000),
    ],
)
def test_rows_are_distinct_as_long_as_the_schema_has_room(columns, count):
    rows = rows_of(ds.RandomDataset(count, schema_of(**columns)))
    assert len(set(as_bytes(rows))) == count
    assert [value.dtype.name for value in rows[0].values()] == [t for t, _ in columns.values()]
    assert all(np.isfinite(row["a"]).all() for row in rows)


def test_free_sides_vary_from_1_to_32():
    rows = rows_of(ds.RandomDataset(1000, schema_of(a=("int16", [-1, 3]), b=("int8", None))))
    assert {row["a"].shape for row in rows} == {(side, 3) for side in range(1, 33)}
    assert {row["b"].shape for row in rows} == {(side,) for side in range(1, 33)}


def test_values_depend_on_schema_and_row_number_alone():
    rows = rows_of(ds.RandomDataset(10, PHOTO))
    ds.config.set_seed(3)
    assert_same_rows(rows_of(ds.RandomDataset(50, PHOTO, num_samples=10)), rows)
    shard = ds.RandomDataset(10, PHOTO, num_shards=3, shard_id=1)
    assert_same_rows(rows_of(shard), [*rows[1::3], rows[0]])
    exact = ds.RandomDataset(10, PHOTO, num_shards=3, shard_id=1, pad_shards=False)
    assert_same_rows(rows_of(exact), rows[1::3])
    labels = rows_of(ds.RandomDataset(10, PHOTO, ["label"]))
    assert_same_rows(labels, [{"label": row["label"]} for row in rows])
    shuffled = as_bytes(rows_of(ds.RandomDataset(10, PHOTO, shuffle=True)))
    assert shuffled != as_bytes(rows)
    assert sorted(shuffled) == sorted(as_bytes(rows))


def test_another_process_gets_the_same_rows():
    code = "import feedline as ds; print([row[0].tolist() for row in ds.RandomDataset(3)])"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert json.loads(printed) == [row[0].tolist() for row in ds.RandomDataset(3)]


def test_a_dataset_keeps_the_schema_that_it_was_made_with():
    schema = schema_of(a=("int8", [1]))
    data = ds.RandomDataset(2, schema)
    schema.add_column("b", "int8")
    assert data.get_col_names() == ["a"]


def test_an_unknown_column_is_named():
    with pytest.raises(ColumnError, match="'lable'"):
        rows_of(ds.RandomDataset(2, PHOTO, ["lable"]))
