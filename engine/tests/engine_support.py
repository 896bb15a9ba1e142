"""Helpers shared by the engine's tests."""

import threading
import time

import numpy as np


def rows_of(dataset):
    """The first epoch as dicts. It serves MindSpore's datasets too."""
    return list(dataset.create_dict_iterator(num_epochs=1, output_numpy=True))


def column_of(dataset, name="value"):
    return [row[name].tolist() for row in rows_of(dataset)]


def engine_threads():
    return {thread for thread in threading.enumerate() if thread.name.startswith("feedline")}


def wait_until(condition, seconds=20):
    """For states that announce themselves with no event."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.002)


def assert_same_rows(actual, expected):
    """The same columns, order, shapes, dtypes and values. String widths may differ."""
    assert len(actual) == len(expected)
    for number, (row, wanted) in enumerate(zip(actual, expected, strict=True)):
        assert list(row) == list(wanted), f"row {number}"
        for name, value in wanted.items():
            where = f"row {number}, column {name}"
            value = np.asarray(value)
            assert row[name].shape == value.shape, where
            if value.dtype.kind in "SU":
                assert row[name].dtype.kind == value.dtype.kind, where
            else:
                assert row[name].dtype == value.dtype, where
            np.testing.assert_array_equal(row[name], value, err_msg=where)


def rows_before_error(dataset):
    """The rows that arrive, as lists of Python values, and the error that follows them."""
    rows = []
    try:
        rows.extend([value.tolist() for value in row] for row in dataset)
    except RuntimeError as error:
        return rows, error
    raise AssertionError(f"all {len(rows)} rows arrived, with no error")
