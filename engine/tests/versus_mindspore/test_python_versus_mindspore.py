import numpy as np
import pytest
from engine_support import assert_same_rows, column_of, rows_of

import feedline as ds

pytestmark = pytest.mark.mindspore
ms = pytest.importorskip("mindspore.dataset")

GRID = np.arange(24, dtype=np.float32).reshape(4, 2, 3)
ITEMS = [(np.arange(i, dtype="u1"), i, i / 2, i > 2, "é" * i, b"b" * i) for i in range(1, 11)]
NAMES = list("abcdef")


@pytest.mark.parametrize(
    "data",
    [
        GRID,
        [1, 2, 3],
        [[1, 2], [3], [4, 5, 6]],
        ["a", "bcd"],
        [b"a", b"bcd"],
        (GRID, [True, False, True, True]),
        {"z": GRID, "a": [0.5, 1.5, 2.5, 3.5]},
    ],
)
def test_numpy_slices(data):
    ours, theirs = (rows_of(each.NumpySlicesDataset(data, shuffle=False)) for each in (ds, ms))
    assert_same_rows(ours, theirs)


def test_a_list_of_numbers_has_one_dtype_here_and_one_for_each_row_there():
    ours, theirs = (rows_of(each.NumpySlicesDataset([1, 2.5], shuffle=False)) for each in (ds, ms))
    assert [row["column_0"].dtype for row in ours] == [np.float64, np.float64]
    assert [row["column_0"].dtype for row in theirs] == [np.int64, np.float64]


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (ITEMS, {"shuffle": False}),
        (ITEMS, {"shuffle": False, "num_samples": 4}),
        (ITEMS, {"shuffle": False, "num_shards": 3, "shard_id": 2}),
        (ITEMS, {"sampler": [7, 1, 1]}),
        (ITEMS, {"shuffle": False, "num_parallel_workers": 2}),
        (lambda: iter(ITEMS), {}),
        (lambda: iter(ITEMS), {"num_samples": 4, "shuffle": True}),
    ],
)
def test_generator(source, options):
    ours, theirs = (each.GeneratorDataset(source, NAMES, **options) for each in (ds, ms))
    assert_same_rows(rows_of(ours), rows_of(theirs))
    assert ours.get_dataset_size() == theirs.get_dataset_size()


def test_a_dict_item_is_columns_here_and_one_value_there():
    ours, theirs = (each.GeneratorDataset([{"value": 3}], ["value"]) for each in (ds, ms))
    assert column_of(ours) == [3]
    assert rows_of(theirs) == [{"value": {"value": 3}}]


def test_map_in_processes():
    ours, theirs = (
        each.NumpySlicesDataset(GRID, ["x"], shuffle=False).map(
            lambda x: (x * 2, x.sum()),
            "x",
            ["x", "sum"],
            num_parallel_workers=2,
            python_multiprocessing=True,
        )
        for each in (ds, ms)
    )
    assert_same_rows(rows_of(ours), rows_of(theirs))
