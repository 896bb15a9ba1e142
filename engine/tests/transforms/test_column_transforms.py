import numpy as np
import pytest
from engine_support import assert_same_rows, column_of, rows_before_error, rows_of

import feedline as ds
from feedline import transforms as T
from feedline.errors import TransformError

GENERATOR = np.random.default_rng(0)
RAGGED = [GENERATOR.integers(0, 6, GENERATOR.integers(2, 8), np.int16) for _ in range(120)]
WORDS = [np.array(["", "a", "早上", "b", "ab", "é"])[row] for row in RAGGED]
LONG = [np.tile(row, 2100) for row in RAGGED[:20]]
GRIDS = [np.outer(row[: 2 + at % 2], row) for at, row in enumerate(RAGGED)]


def dataset(rows):
    return ds.range(len(rows)).map(lambda at: rows[at])


def padded(row, shape, value):
    shape = [own if side is None else side for side, own in zip(shape, row.shape, strict=True)]
    cut = row[tuple(map(slice, shape))]
    out = np.full(shape, value, row.dtype if row.dtype.kind != "U" else "U9")
    out[tuple(map(slice, cut.shape))] = cut
    return out


@pytest.mark.parametrize("uniform", [False, True])
@pytest.mark.parametrize(
    ("rows", "transform", "reference"),
    [
        (RAGGED, T.OneHot(6), lambda row: np.eye(6, dtype=np.int16)[row]),
        (RAGGED, T.OneHot(8, 0.25), lambda row: 0.75 * np.eye(8)[row] + 0.25 / 8),
        (RAGGED, T.PadEnd([4], -1), lambda row: padded(row, [4], -1)),
        (WORDS, T.PadEnd([4], "<pad>"), lambda row: padded(row, [4], "<pad>")),
        (WORDS, T.PadEnd([9]), lambda row: padded(row, [9], "")),
        (GRIDS, T.PadEnd([None, 4]), lambda row: padded(row, [None, 4], 0)),
        (RAGGED, T.Slice(slice(1, -1)), lambda row: row[1:-1]),
        (RAGGED, T.Slice(slice(-3, 4)), lambda row: row[-3:4]),
        (GRIDS, T.Slice(slice(2, None), slice(-9, -2)), lambda row: row[2:, -9:-2]),
        (GRIDS, T.PadEnd([3, 4], 9), lambda row: padded(row, [3, 4], 9)),
        (LONG, T.PadEnd([9000], 7), lambda row: padded(row, [9000], 7)),
        (RAGGED, T.Slice(-1), lambda row: row[-1:]),
        (WORDS, T.Slice(slice(None, None, -2)), lambda row: row[::-2]),
        (WORDS, T.Slice(slice(4, None)), lambda row: row[4:]),
        (WORDS, T.Slice([1, 0, 1]), lambda row: row[[1, 0, 1]]),
        (GRIDS, T.Slice([1, 0], [-1]), lambda row: row[np.ix_([1, 0], [-1])]),
        (GRIDS, T.Slice(..., slice(3)), lambda row: row[:, :3]),
        (
            RAGGED,
            T.Concatenate(0, np.int16([8, 9]), np.int16([7])),
            lambda row: np.int16([8, 9, *row, 7]),
        ),
        (WORDS, T.Concatenate(append=np.array(["<end>"])), lambda row: [*row, "<end>"]),
        (GRIDS, T.Fill(2.9), lambda row: np.full_like(row, 2)),
        (WORDS, T.Fill("filler"), lambda row: ["filler"] * len(row)),
        (GRIDS, T.Mask(T.Relational.GE, 3.5), lambda row: row > 3),
        (RAGGED, T.Mask(T.Relational.NE, 0, np.int8), lambda row: np.int8(row != 0)),
        (WORDS, T.Mask(T.Relational.LT, "b"), lambda row: row < "b"),
        (RAGGED, T.TypeCast(np.float16), np.float16),
        (RAGGED, T.Compose([np.negative, T.Slice(0)]), lambda row: -row[:1]),
    ],
)
def test_agrees_with_numpy_row_by_row(rows, transform, reference, uniform):
    rows = [row for row in rows if not uniform or row.shape == rows[0].shape]
    expected = [{"value": reference(row)} for row in rows]
    assert_same_rows(rows_of(dataset(rows).map(transform)), expected)
    assert_same_rows([{"value": transform(rows[0])}], expected[:1])


@pytest.mark.parametrize(
    ("label", "expected"),
    [(1, [0, 1]), ([1], [0, 1]), ([[1], [0]], [[0, 1], [1, 0]]), (np.int64([]), [])],
)
def test_one_hot_drops_axes_of_one(label, expected):
    assert T.OneHot(2)(label).tolist() == expected


def test_one_hot_of_rows_with_one_label_and_with_several():
    rows = [[1], [0, 1]] * 20
    assert column_of(dataset(rows).map(T.OneHot(2))) == [[0, 1], [[1, 0], [0, 1]]] * 20


@pytest.mark.parametrize("label", [-1, 3])
def test_a_label_out_of_range_follows_the_good_rows(label):
    rows, error = rows_before_error(dataset([2] * 30 + [label, 0]).map(T.OneHot(3)))
    assert rows == [[[0, 0, 1]]] * 30
    assert f"row 30 (map of 'value'): ValueError: the label {label} is outside" in str(error)


def test_concatenate_joins_columns_in_order():
    data = ds.range(len(RAGGED)).map(lambda at: (RAGGED[at], RAGGED[-at]), "value", ["a", "b"])
    expected = [[*row, *RAGGED[-at]] for at, row in enumerate(RAGGED)]
    assert column_of(data.map(T.Concatenate(), ["a", "b"], "c"), "c") == expected


def test_unique_works_within_each_row():
    data = dataset(GRIDS).map(T.Unique(), "value", ["distinct", "places", "counts"])
    expected = []
    for row in (grid.ravel().tolist() for grid in GRIDS):
        distinct = list(dict.fromkeys(row))
        places, counts = (
            np.int32([*map(distinct.index, row)]),
            np.int32([*map(row.count, distinct)]),
        )
        expected.append({"distinct": np.int16(distinct), "places": places, "counts": counts})
    assert_same_rows(rows_of(data), expected)


def test_unique_takes_zeros_and_nans_as_one_value_each():
    distinct, places, counts = T.Unique()([0.0, np.nan, -0.0, 1.5, -np.nan])
    np.testing.assert_array_equal(distinct, [0, np.nan, 1.5])
    assert (places.tolist(), counts.tolist()) == ([0, 1, 0, 2, 1], [2, 2, 1])


def blank(value):
    value[...] = np.zeros((), value.dtype)
    return value


@pytest.mark.parametrize("edited", [0, 1])
@pytest.mark.parametrize("before", [[], [T.PadEnd([3])], [T.Concatenate()]])
@pytest.mark.parametrize("rows", [RAGGED, WORDS])
def test_duplicates_share_no_memory(rows, before, edited):
    source = dataset(rows).map([T.Compose([np.copy, *before])])
    data = source.map(T.Duplicate(), "value", ["a", "b"])
    assert column_of(data.map(blank, "ab"[edited]), "ba"[edited]) == column_of(source)
    assert not any(np.shares_memory(a, b) for a, b in data)


@pytest.mark.parametrize(
    ("transform", "values", "message"),
    [
        (T.OneHot(2), [1.0], "expected an integer"),
        (T.OneHot(2), [[[0, 1], [1, 0]]], "expected an integer"),
        (T.PadEnd([2, 2]), [[1]], "rank 1"),
        (T.PadEnd([2], "x"), [[1]], "numbers need a number"),
        (T.PadEnd([2], 0), [["x"]], "strings need a string"),
        (T.Slice(2), [[1, 2]], "out of range"),
        (T.Slice(0, 0), [["a"]], "cannot slice 2 axes"),
        (T.Concatenate(), [[1], [1.0]], "one dtype"),
        (T.Concatenate(), [[[1]]], "one axis"),
        (T.Fill("x"), [[1]], "both be strings"),
        (T.Mask(T.Relational.EQ, 1), [["x"]], "both be strings"),
        (T.Duplicate(), [1, 2], "one input column"),
        (T.Unique(), [["x"]], "expected numbers"),
    ],
)
def test_unfit_input(transform, values, message):
    with pytest.raises(TransformError, match=message):
        transform(*values)


@pytest.mark.parametrize(
    ("kind", "arguments", "error"),
    [
        (T.OneHot, [0], ValueError),
        (T.OneHot, [2, 1.5], ValueError),
        (T.PadEnd, [3], TypeError),
        (T.PadEnd, [[0]], ValueError),
        (T.Slice, ["1"], TypeError),
        (T.Slice, [slice(0, 1, 0)], ValueError),
        (T.Concatenate, [1], ValueError),
        (T.Concatenate, [0, [1]], TypeError),
        (T.Concatenate, [0, np.eye(2)], ValueError),
        (T.Fill, [[1]], TypeError),
        (T.Mask, ["==", 1], TypeError),
        (T.RandomApply, [[]], ValueError),
        (T.RandomApply, [[abs], 2], ValueError),
        (T.RandomChoice, [[1]], TypeError),
    ],
)
def test_bad_arguments(kind, arguments, error):
    with pytest.raises(error):
        kind(*arguments)
