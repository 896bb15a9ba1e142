import tracemalloc

import numpy as np
import pytest
from engine_support import assert_same_rows, column_of, rows_of
from PIL import Image

import feedline as ds


def in_order(data, *names):
    return ds.NumpySlicesDataset(data, *names, shuffle=False)


def test_an_array_a_tuple_and_a_dict_name_their_columns():
    images, labels = np.arange(12, dtype=np.float32).reshape(3, 4), [7, 8, 9]
    assert_same_rows(rows_of(in_order(images)), [{"column_0": row} for row in images])
    pairs = list(zip(images, labels, strict=True))
    assert_same_rows(
        rows_of(in_order((images, labels))), [{"column_0": a, "column_1": b} for a, b in pairs]
    )
    assert_same_rows(
        rows_of(in_order({"z": images, "a": labels})), [{"z": a, "a": b} for a, b in pairs]
    )
    assert in_order({"z": images, "a": labels}, ["x", "y"]).get_col_names() == ["x", "y"]


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ([1, 2.5], [1.0, 2.5]),
        ([True, False], [True, False]),
        (range(2), [0, 1]),
        (["é", ""], ["é", ""]),
        ([b"a\0b", b"\xff"], [b"a\0b", b"\xff"]),
        (np.array([["a", "bc"], ["def", ""]]), [["a", "bc"], ["def", ""]]),
        (np.array(["a", "bc"], object), ["a", "bc"]),
        ([["a"], ["b", "cd"]], [["a"], ["b", "cd"]]),
        ([[1, 2], [], [3]], [[1, 2], np.empty(0, np.int64), [3]]),
        ([[[1, 2]], [[3, 4], [5, 6.5]]], [[[1.0, 2.0]], [[3, 4], [5, 6.5]]]),
        ([np.ones(1, "u1"), np.ones(3, "u1")], [np.ones(1, "u1"), np.ones(3, "u1")]),
        (np.array([1, 2], ">i2"), np.array([1, 2], np.int16)),
        (np.arange(6).reshape(2, 3).T, [[0, 3], [1, 4], [2, 5]]),
    ],
)
def test_values(data, expected):
    assert_same_rows(rows_of(in_order(data, "x")), [{"x": value} for value in expected])


def test_the_default_shuffles_and_shards_cover_the_rows():
    ds.config.set_seed(1)
    order = column_of(ds.NumpySlicesDataset(np.arange(50), "value"))
    assert order != sorted(order) == list(range(50))
    shards = [
        ds.NumpySlicesDataset(np.arange(10), "value", num_shards=3, shard_id=k, pad_shards=False)
        for k in range(3)
    ]
    assert sorted(value for shard in shards for value in column_of(shard)) == list(range(10))


def test_an_array_is_not_copied():
    data = np.zeros((2048, 8192), np.uint8)
    tracemalloc.start()
    try:
        rows_of(ds.NumpySlicesDataset(data, num_samples=4))
        assert tracemalloc.get_traced_memory()[1] < data.nbytes / 2
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize(
    "data",
    [np.ones((4, 2)), [np.ones(2), np.ones(3)], [[1.0], [1.0, 1.0]], [np.float32(1)] * 3],
    ids=["array", "arrays", "lists", "scalars"],
)
def test_neither_a_function_nor_the_caller_can_write_to_the_data(data, shuffle):
    source = ds.NumpySlicesDataset(data, shuffle=shuffle)
    for dataset in (source.map(lambda x: np.negative(x, out=x)), source, source.batch(1)):
        for (value,) in dataset:
            value[...] = 5
    assert all((value == 1).all() for (value,) in source)
    assert all((np.asarray(row) == 1).all() for row in data)


def test_a_function_cannot_draw_on_the_datas_images():
    source = in_order([Image.new("L", (2, 2), 9)])
    rows_of(source.map(lambda image: image.paste(0, (0, 0, 2, 2)) or image))
    assert column_of(source, "column_0") == [[[9, 9], [9, 9]]]


@pytest.mark.parametrize(
    ("data", "names", "error", "text"),
    [
        ([], None, ValueError, "empty"),
        ({}, None, ValueError, "empty"),
        (np.empty((0, 3)), None, ValueError, "empty"),
        (([1, 2], [1]), None, ValueError, "not equal in length"),
        (([1], [2]), ["a"], ValueError, "2 columns"),
        (3, None, TypeError, "array or a list"),
        ("abc", None, TypeError, "array or a list"),
        ({"a": [1, None]}, None, TypeError, "column 'a'.*NoneType"),
        (np.array(["2020-01-01"], "M8[D]"), None, TypeError, "cannot hold"),
    ],
)
def test_bad_data_is_refused_at_once(data, names, error, text):
    with pytest.raises(error, match=text):
        ds.NumpySlicesDataset(data, names)
