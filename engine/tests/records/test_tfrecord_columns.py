"""How features become columns."""

import numpy as np
import pytest
from engine_support import assert_same_rows, column_of, rows_of
from tfrecord_support import write_records

import feedline as ds
from feedline.errors import ColumnError, DataError


@pytest.fixture
def one_column(tmp_path):
    """A dataset whose rows hold these lists as the feature `value`."""

    def make(lists, dtype, shape=None):
        schema = ds.Schema()
        schema.add_column("value", dtype, shape)
        path = write_records(tmp_path / "a.tfrecord", [{"value": each} for each in lists])
        return ds.TFRecordDataset(path, schema, shuffle=False)

    return make


def test_without_a_schema_the_first_record_names_flat_sorted_columns(tmp_path):
    first = {"b": [b"hi"], "a": [1.5], "B": [-1, 2**62], "é": [7]}
    later = {"b": [b""], "a": [], "B": [3], "é": [8], "extra": [1]}
    path = write_records(tmp_path / "a", [first, later])
    expected = [
        {"B": [-1, 2**62], "a": np.float32([1.5]), "b": np.uint8([104, 105]), "é": [7]},
        {"B": [3], "a": np.float32([]), "b": np.uint8([]), "é": [8]},
    ]
    assert_same_rows(rows_of(ds.TFRecordDataset(path, shuffle=False)), expected)
    assert ds.TFRecordDataset(path, columns_list=["é", "B"]).get_col_names() == ["é", "B"]
    with pytest.raises(ColumnError, match="'extra'"):
        rows_of(ds.TFRecordDataset(path, columns_list=["extra"]))


def test_a_feature_with_no_type_needs_a_schema_only_if_it_is_read(tmp_path):
    path = write_records(tmp_path / "a", [{"value": [1], "none": []}])
    assert column_of(ds.TFRecordDataset(path, columns_list=["value"])) == [[1]]
    with pytest.raises(DataError, match="'none' has no type there; give a schema"):
        rows_of(ds.TFRecordDataset(path))


def test_many_columns_keep_their_own_values(tmp_path):
    features = {f"c{number:03}": [number] for number in range(300)}
    path = write_records(tmp_path / "a", [features])
    assert_same_rows(rows_of(ds.TFRecordDataset(path)), [features])


A, B, C, SPACE = b"abc "


@pytest.mark.parametrize(
    ("lists", "dtype", "shape", "expected"),
    [
        ([[1, 2, 3, 4]], "int16", [2, 2], [[[1, 2], [3, 4]]]),
        ([[1, 2], [], [3, 4, 5, 6]], "int32", [2, -1], [[[1], [2]], [[], []], [[3, 4], [5, 6]]]),
        ([[1], [2]], "int8", [], [1, 2]),
        ([[1], [2, 3], [4]] * 9, "int64", [], [1, [2, 3], 4] * 9),
        ([[-1]], "uint64", None, [[2**64 - 1]]),
        ([[0, 1]], "bool", None, [[False, True]]),
        ([[3], [0.5]] * 9, "float64", None, [[3.0], [0.5]] * 9),
        ([[0.25]], "float16", [1], [[0.25]]),
        ([[b"ab", b"c"], [b"a"]] * 9, "uint8", None, [[A, B, C, SPACE], [A]] * 9),
        ([[b"a"], [b"bc", b""]], "uint8", [-1, 2], [[[A, SPACE]], [[B, C], [SPACE, SPACE]]]),
        ([[b"a"]], "uint8", [-1, 2, 2], [[[[A, SPACE], [SPACE, SPACE]]]]),
        ([[b"abca"]], "uint8", [-1, 2], [[[A, B], [C, A]]]),
        ([[b"a"], [b"b"]], "uint8", [], [A, B]),
        ([[b"\xff\0"], [-2]] * 9, "int8", None, [[-1, 0], [-2]] * 9),
        ([["é中".encode()], [b""], [b"a", b"b"]] * 9, "string", [], ["é中", "", ["a", "b"]] * 9),
        ([[b"a", b"bc"], []], "string", None, [["a", "bc"], []]),
        ([[b"\xff\0a"]], "bytes", [1], [[b"\xff\0a"]]),
    ],
)
def test_values_take_the_schemas_type_and_shape(one_column, lists, dtype, shape, expected):
    data = one_column(lists, dtype, shape)
    assert column_of(data) == expected
    wanted = np.dtype("str" if dtype == "string" else dtype).type
    assert {row["value"].dtype.type for row in rows_of(data)} == {wanted}


@pytest.mark.parametrize(
    ("good", "bad", "dtype", "shape", "cause"),
    [
        ([255], [300], "uint8", None, "holds 300, which uint8 cannot hold"),
        ([1], [-1], "uint32", None, "holds -1"),
        ([1], [2], "bool", None, "holds 2"),
        ([2**24], [2**24 + 1], "float32", None, "holds 16777217"),
        ([2**62], [2**63 - 1], "float64", None, "holds 9223372036854775807"),
        ([1], [1.0], "int64", None, "holds floats, which cannot be read as int64"),
        ([1], [b"a"], "int32", None, "holds bytes"),
        ([b"a"], [1], "string", None, "holds integers"),
        ([b"a"], [b"\xc3", b"\xa9"], "string", None, "not UTF-8 text; read it as uint8"),
        ([1, 2], [1, 2, 3], "int64", [2], r"has 3 values, which do not fit its shape \[2\]"),
        ([1, 2], [1, 2, 3], "int64", [-1, 2], "has 3 values"),
        ([b"a"], [b"abc"], "uint8", [-1, 2], "has 3 values"),
        ([b"a"], [b"a" * 40000] + [b""] * 40000, "uint8", None, "limit of 1073741824 bytes"),
    ],
)
def test_a_misfit_is_named_after_the_rows_before_it(one_column, good, bad, dtype, shape, cause):
    rows = iter(one_column([good] * 30 + [bad, good], dtype, shape))
    for _ in range(30):
        next(rows)
    with pytest.raises(DataError, match=rf"record 30 of .*a\.tfrecord.*'value'.*{cause}"):
        next(rows)


def test_a_missing_feature_is_an_error_even_when_damage_is_skipped(tmp_path):
    path = write_records(tmp_path / "a", [{"value": [1]}, {"other": [1]}])
    for on_error in ("raise", "skip"):
        with pytest.raises(DataError, match=r"record 1 .* no feature 'value'"):
            rows_of(ds.TFRecordDataset(path, on_error=on_error))


def test_a_shape_has_one_free_side_at_most(one_column):
    with pytest.raises(DataError, match="only one -1"):
        rows_of(one_column([[1]], "int64", [-1, -1]))


def test_rows_belong_to_the_caller(one_column):
    rows = rows_of(one_column([[b"ab"], [b"c"]] * 20, "uint8"))
    for row in rows[::2]:
        row["value"][...] = 0
    assert [row["value"].tolist() for row in rows] == [[0, 0], [C]] * 20
