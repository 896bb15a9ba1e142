"""The column kinds against plain NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from feedline.blocks.block import join_columns
from feedline.blocks.convert import column_of_values
from feedline.blocks.copy_kernels import STREAMED_BYTES
from feedline.blocks.strided import Strided

quick = settings(max_examples=80, derandomize=True, deadline=None, database=None)


@quick
@given(st.data(), st.integers(1, 5), st.sampled_from(["u1", "f4"]), st.booleans())
def test_windows_and_tables_equal_numpy(data, rank, dtype, tabled):
    numbers = np.random.default_rng(0)
    shapes = data.draw(st.lists(st.tuples(*[st.integers(1, 6)] * rank), min_size=1, max_size=3))
    rows = [numbers.integers(0, 256, shape).astype(dtype) for shape in shapes]
    view = Strided.of(column_of_values(rows))
    last_axes = st.integers(-min(rank, 3), -1)
    if tabled and dtype == "u1":
        axis, table = data.draw(last_axes), numbers.random((6, 256), np.float32)
        view = replace(view, table=table, channel_axis=axis)
        rows = [table[np.indices(row.shape)[axis], row] for row in rows]
    for step in data.draw(st.lists(st.sampled_from(["crop", "flip", "transpose"]), max_size=4)):
        axis = data.draw(st.integers(-rank, -1))
        if step == "crop":
            offsets = np.array([row.shape[axis] // 2 for row in rows])
            view = view.crop(axis, offsets, view.shapes[:, axis] - offsets)
            rows = [np.split(row, [at], axis)[1] for row, at in zip(rows, offsets, strict=True)]
        elif step == "flip":
            view = view.flip(axis, np.arange(len(rows)) % 2 == 0)
            rows = [row if at % 2 else np.flip(row, axis) for at, row in enumerate(rows)]
        else:
            order = data.draw(st.permutations(range(-min(rank, 3), 0)))
            view = view.transpose(order)
            rows = [row.transpose([*range(rank - len(order)), *order]) for row in rows]
    for value, row in zip(view.values(), rows, strict=True):
        np.testing.assert_array_equal(value, row, strict=True)


words = st.text(st.characters(min_codepoint=1, exclude_categories=["Cs"]), max_size=6)
word_rows = arrays.arrays(object, arrays.array_shapes(min_dims=0, max_dims=2), elements=words)


@quick
@given(st.lists(st.lists(word_rows, min_size=1, max_size=3), min_size=1, max_size=3), st.booleans())
def test_text_survives_joining_and_picking(groups, binary):
    def fixed_width(row):
        text = np.array(row.tolist(), str)
        return np.asarray(np.char.encode(text, "utf-8")) if binary else text

    groups = [list(map(fixed_width, rows)) for rows in groups]
    column = join_columns(list(map(column_of_values, groups)))
    expected = [row for rows in groups for row in rows][::-1]
    values = column.take(np.arange(len(column))[::-1]).values()
    assert [(each.dtype, each.tolist()) for each in values] == [
        (each.dtype, each.tolist()) for each in expected
    ]


@pytest.mark.parametrize("offset", [0, 3])
@pytest.mark.parametrize("dtype", ["u1", "f4", "c16"])
@pytest.mark.parametrize("form", ["whole", "cropped", "tabled"])
def test_targets_too_large_to_cache_equal_numpy_and_spill_nowhere(form, dtype, offset):
    numbers, shape = np.random.default_rng(0), (37, 131, 3)
    count = 2 * STREAMED_BYTES // (np.prod(shape) * np.dtype(dtype).itemsize)
    rows = numbers.integers(0, 256, (count, *shape)).astype("u1" if form == "tabled" else dtype)
    view = Strided.of(column_of_values(list(rows))).take(np.arange(count)[::-1])
    expected = rows[::-1]
    if form != "whole":
        view, expected = view.crop(-2, np.full(count, 2), 127), expected[:, :, 2:129]
    if form == "tabled":
        table = numbers.integers(0, 256, (3, 256)).astype(dtype)
        view = view.through(table, -1).flip(-2, np.ones(count, bool)).transpose((-1, -3, -2))
        expected = table[np.arange(3), expected][:, :, ::-1].transpose(0, 3, 1, 2)
    padded = np.full(expected.size + 128, 7, dtype)
    view.write(out := padded[offset : offset + expected.size].reshape(expected.shape))
    assert np.array_equal(out, expected)
    assert set(padded[:offset]) | set(padded[offset + expected.size :]) == {7}
