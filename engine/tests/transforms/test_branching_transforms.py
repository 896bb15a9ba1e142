import itertools
from collections import Counter

import numpy as np
import pytest
from engine_support import column_of, rows_before_error

import feedline as ds
from feedline import transforms as T
from feedline import vision


@pytest.fixture(autouse=True)
def seeded():
    ds.config.set_seed(3)


def appending(letter):
    return lambda word: str(word) + letter


def words(transform, count=3000):
    return column_of(ds.range(count).map([lambda _: "", transform]))


@pytest.mark.parametrize(
    ("transform", "shares"),
    [
        (T.RandomApply(list(map(appending, "ab")), 0.25), {"": 0.75, "ab": 0.25}),
        (T.RandomApply([appending("a")], 0), {"": 1}),
        (T.RandomApply([appending("a")], 1), {"a": 1}),
        (T.RandomChoice(list(map(appending, "abc"))), dict.fromkeys("abc", 1 / 3)),
        (
            T.RandomOrder(list(map(appending, "abc"))),
            dict.fromkeys(map("".join, itertools.permutations("abc")), 1 / 6),
        ),
        (
            T.Compose([T.RandomApply([appending(letter)]) for letter in "ab"]),
            dict.fromkeys(["", "a", "b", "ab"], 0.25),
        ),
        (T.RandomApply([T.RandomApply([appending("a")])]), {"": 0.75, "a": 0.25}),
    ],
)
def test_each_outcome_has_its_share(transform, shares):
    counts = Counter(words(transform))
    assert {word: count / 3000 for word, count in counts.items()} == pytest.approx(shares, abs=0.03)
    assert transform.random


def test_rows_keep_their_places_whatever_their_types():
    choice = T.RandomChoice([T.TypeCast(np.float32), str, lambda value: [value, value]])
    rows = column_of(ds.range(300).map(choice))
    assert all(row in (at, str(at), [at, at]) for at, row in enumerate(rows))
    assert set(map(type, rows)) == {float, str, list}


@pytest.mark.parametrize("kind", [T.RandomApply, T.RandomChoice, T.RandomOrder])
def test_results_depend_on_neither_workers_nor_blocks(kind):
    transform = kind([lambda value: value + ds.rng().integers(1000), np.negative])
    expected = column_of(ds.range(200).map(transform, num_parallel_workers=1))
    data = ds.range(200).map(transform, num_parallel_workers=4)
    assert column_of(data.batch(200)) == [expected]
    assert column_of(data.skip(77)) == expected[77:]
    assert len({value - at for at, value in enumerate(expected)}) > 50


def test_vision_transforms_apply_to_an_image_and_its_mask_together():
    image = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)
    data = ds.range(100).map(lambda _: (image, image[..., :1]), "value", ["image", "mask"])
    flip = T.RandomApply([vision.RandomHorizontalFlip(1.0)])
    rows = list(data.map(flip, ["image", "mask"]))
    assert {each.tobytes() for each, _ in rows} == {image.tobytes(), image[:, ::-1].tobytes()}
    assert all(np.array_equal(each[..., :1], mask) for each, mask in rows)


@pytest.mark.parametrize("kind", [T.RandomChoice, T.RandomOrder])
def test_rows_before_a_failure_arrive(kind):
    def picky(value):
        if value >= 50:
            raise KeyError("too large")
        return value

    rows, error = rows_before_error(ds.range(100).map(kind([picky, picky])))
    assert rows == [[number] for number in range(50)]
    assert "picky failed on row 50" in str(error)
    assert isinstance(error.__cause__, KeyError)


def test_branches_must_give_the_same_number_of_columns():
    with pytest.raises(RuntimeError, match="2 columns"):
        list(ds.range(100).map(T.RandomApply([T.Duplicate()], 0.1)))


@pytest.mark.parametrize("other", [vision.VerticalFlip(), vision.Invert(), np.flipud])
def test_large_rows_take_their_branches_and_leave_the_source_alone(other):
    images = np.random.default_rng(0).integers(0, 256, (40, 30, 31, 3), np.uint8)
    stored = images.copy()
    data = ds.NumpySlicesDataset(stored, shuffle=False)
    taken = Counter()
    for (found,), image in zip(
        data.map(T.RandomChoice([vision.HorizontalFlip(), other])), images, strict=True
    ):
        mirrored = np.array_equal(found, image[:, ::-1])
        assert mirrored or np.array_equal(found, other(image))
        taken[mirrored] += 1
        found[...] = 0
    assert len(taken) == 2
    assert np.array_equal(stored, images)
