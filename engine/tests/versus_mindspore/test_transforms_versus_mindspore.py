import numpy as np
import pytest
from engine_support import assert_same_rows

import feedline as ds

pytestmark = pytest.mark.mindspore
ms = pytest.importorskip("mindspore.dataset")

INTS = np.int32([3, 0, 3, 1, 2])
GRID = np.arange(24, dtype=np.uint8).reshape(2, 4, 3) % 7
FLOATS = np.float32([-1.7, 0.1, 2.5, 100.9])
WORDS = np.array(["b", "早上", "", "ab"])
NUMERIC_TYPES = [np.dtype(code).type for code in "?bhilBHILefd"]


def assert_same(make, *values):
    ours, theirs = (make(m.transforms)(*values) for m in (ds, ms))
    ours, theirs = (each if isinstance(each, tuple) else [each] for each in (ours, theirs))
    assert_same_rows([dict(enumerate(ours))], [dict(enumerate(theirs))])


@pytest.mark.parametrize("target", NUMERIC_TYPES)
@pytest.mark.parametrize("value", [INTS * 100 - 1, GRID, np.abs(FLOATS), INTS > 1])
def test_type_cast(value, target):
    assert_same(lambda t: t.TypeCast(np.dtype(target)), value)


def test_type_cast_takes_mindspore_types():
    from mindspore import dtype

    for target in (dtype.int32, dtype.float16, dtype.bool_):
        assert_same(lambda t, target=target: t.TypeCast(target), FLOATS)


@pytest.mark.parametrize(
    ("make", "values"),
    [
        (lambda t: t.OneHot(4), [np.array(2, np.uint32)]),
        (lambda t: t.OneHot(4), [INTS[:1]]),
        (lambda t: t.OneHot(4), [INTS[:, None]]),
        (lambda t: t.OneHot(4), [INTS[None]]),
        (lambda t: t.OneHot(7, 0.1), [INTS[:1]]),
        (lambda t: t.PadEnd([3]), [INTS]),
        (lambda t: t.PadEnd([7], 1.7), [INTS]),
        (lambda t: t.PadEnd([3, 4, 2], -1), [GRID]),
        (lambda t: t.PadEnd([6], "<pad>"), [WORDS]),
        (lambda t: t.PadEnd([2]), [np.array(1)]),
        (lambda t: t.Slice(-1), [INTS]),
        (lambda t: t.Slice(slice(-9, 4, 2)), [WORDS]),
        (lambda t: t.Slice(slice(4, 0, -1)), [INTS]),
        (lambda t: t.Slice(slice(7, 9)), [INTS]),
        (lambda t: t.Slice([1, 0], None, [2, 0]), [GRID]),
        (lambda t: t.Slice(..., 1), [GRID]),
        (lambda t: t.Concatenate(0, INTS[:1], INTS[1:]), [INTS, INTS[::-1].copy()]),
        (lambda t: t.Concatenate(-1, WORDS[:1]), [WORDS]),
        (lambda t: t.Duplicate(), [GRID]),
        (lambda t: t.Fill(-1), [GRID]),
        (lambda t: t.Fill(1.7), [INTS]),
        (lambda t: t.Fill("filler"), [WORDS]),
        (lambda t: t.Unique(), [GRID]),
        (lambda t: t.Unique(), [FLOATS[None]]),
        (lambda t: t.RandomApply([t.Slice([0, 3]), t.OneHot(4)], 1.0), [INTS]),
        (lambda t: t.Compose([t.PadEnd([6]), t.OneHot(4)]), [INTS]),
    ],
)
def test_column_transforms(make, values):
    assert_same(make, *values)


@pytest.mark.parametrize("operator", ["EQ", "NE", "GT", "GE", "LT", "LE"])
@pytest.mark.parametrize(("value", "constant"), [(GRID, 3), (FLOATS, 0.1), (WORDS, "b")])
def test_mask(operator, value, constant):
    assert_same(lambda t: t.Mask(getattr(t.Relational, operator), constant), value)


def test_only_mindspore_truncates_the_constant_of_a_mask():
    ours, theirs = (m.transforms.Mask(m.transforms.Relational.GE, 3.5) for m in (ds, ms))
    assert not ours(INTS).any()
    assert theirs(INTS).tolist() == (INTS >= 3).tolist()


def test_mindspore_smooths_several_labels_wrongly():
    ours, theirs = (m.transforms.OneHot(7, 0.1)(INTS) for m in (ds, ms))
    np.testing.assert_allclose(ours, 0.9 * np.eye(7)[INTS] + 0.1 / 7)
    assert not np.allclose(theirs.sum(axis=1), 1)


def test_only_mindspore_drops_the_axis_of_a_single_class():
    assert ds.transforms.OneHot(1)(np.array(0)).shape == (1,)
    assert ms.transforms.OneHot(1)(np.array(0)).shape == ()
