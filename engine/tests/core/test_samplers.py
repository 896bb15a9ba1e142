import itertools
from collections import Counter

import numpy as np
import pytest
from engine_support import column_of

import feedline as ds


def numbers(count=10, **selection):
    return ds.NumpySlicesDataset(np.arange(count), ["value"], **selection)


def chosen(count=10, **selection):
    data = numbers(count, **selection)
    rows = column_of(data)
    assert data.get_dataset_size() == len(rows)
    return rows


@pytest.mark.parametrize(
    ("sampler", "expected"),
    [
        (ds.SequentialSampler(7), [7, 8, 9]),
        (ds.SequentialSampler(2, 3), [2, 3, 4]),
        (ds.SequentialSampler(8, 0), [8, 9]),
        (ds.DistributedSampler(3, 1, False), [1, 4, 7, 0]),
        (ds.DistributedSampler(3, 2, False, 3), [2, 5, 8]),
        (ds.DistributedSampler(3, 0, False, offset=1), [2, 5, 8]),
        (ds.SubsetSampler([3, 3, 0], 99), [3, 3, 0]),
        ([4, 1], [4, 1]),
        ((row for row in (5, 6)), [5, 6]),
        ({2: "any iterable"}, [2]),
        (ds.WeightedRandomSampler([0, 0, 1], 3), [2, 2, 2]),
    ],
)
def test_exact_choices(sampler, expected):
    assert chosen(sampler=sampler) == expected


def test_random_choices():
    ds.config.set_seed(0)
    assert sorted(chosen(100)) == list(range(100)) != chosen(100)
    assert len(set(chosen(100, num_samples=90))) == 90
    with_replacement = chosen(100, sampler=ds.RandomSampler(True, 500))
    assert len(set(with_replacement)) < len(with_replacement) == 100
    subset = chosen(100, sampler=ds.SubsetRandomSampler(range(50, 90)))
    assert sorted(subset) == list(range(50, 90)) != subset


def test_every_order_is_about_equally_likely():
    ds.config.set_seed(0)
    for shuffled in (numbers(3), ds.range(3).shuffle(3)):
        orders = Counter(map(tuple, column_of(shuffled.repeat(1200).batch(3))))
        assert len(orders) == 6
        assert all(150 < count < 250 for count in orders.values())


@pytest.mark.parametrize("replacement", [True, False])
def test_weights_decide_how_often_a_row_comes_first(replacement):
    ds.config.set_seed(0)
    sampler = ds.WeightedRandomSampler([1, 0, 3], 1, replacement)
    counts = Counter(column_of(numbers(sampler=sampler).repeat(1000)))
    assert set(counts) == {0, 2}
    assert 700 < counts[2] < 800


def test_weighted_draws_without_replacement_are_distinct():
    assert sorted(chosen(sampler=ds.WeightedRandomSampler([1, 0, 2, 9], None, False))) == [0, 2, 3]


@pytest.mark.parametrize("seed", [None, 5])
def test_ten_rows_in_three_shards(seed):
    ds.config.set_seed(seed)
    padded = [chosen(num_shards=3, shard_id=k) for k in range(3)]
    assert [len(shard) for shard in padded] == [4, 4, 4]
    assert set().union(*padded) == set(range(10))
    exact = [chosen(num_shards=3, shard_id=k, pad_shards=False) for k in range(3)]
    assert sorted(row for shard in exact for row in shard) == list(range(10))


def test_shards_agree_on_a_new_order_in_each_epoch():
    ranks = [numbers(40, num_shards=2, shard_id=k) for k in range(2)]
    epochs = [[int(row[0]) for rank in ranks for row in rank] for _ in range(2)]
    assert sorted(epochs[0]) == sorted(epochs[1]) == list(range(40))
    assert epochs[0] != epochs[1]


def test_a_parent_indexes_its_childs_output():
    parent = ds.DistributedSampler(2, 1, False)
    parent.add_child(ds.SubsetSampler([9, 8, 7, 6, 5]))
    assert chosen(sampler=parent) == [8, 6, 9]
    data = numbers(sampler=[9, 8, 7, 6, 5])
    data.add_sampler(ds.DistributedSampler(2, 1, False))
    assert column_of(data) == [8, 6, 9]
    data.use_sampler(ds.SequentialSampler(9))
    assert (column_of(data), len(data)) == ([9], 1)


def test_a_python_sampler_is_asked_in_each_epoch_and_getters_do_not_advance_it():
    class Rotating(ds.Sampler):
        turn = 0

        def __iter__(self):
            self.turn += 1
            return iter(np.roll(np.arange(self.dataset_size), self.turn))

    data = numbers(3, sampler=Rotating())
    assert (len(data), data.output_shapes()) == (3, [[]])
    assert [column_of(data), column_of(data)] == [[2, 0, 1], [1, 2, 0]]


def test_a_huge_or_endless_order_is_not_held_whole():
    class Endless(ds.Sampler):
        def __iter__(self):
            return itertools.cycle(range(self.dataset_size))

    assert column_of(numbers(3, sampler=Endless()).skip(300001).take(3)) == [1, 2, 0]
    assert column_of(ds.range(10**15).skip(10**7).batch(2).take(1)) == [[10**7, 10**7 + 1]]


def test_pk_sampler_gives_each_class_its_share(tmp_path):
    for name in ("a/1", "a/2", "a/3", "a/4", "b/5"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.jpg").write_bytes(bytes([int(name[-1])]))
    data = ds.ImageFolderDataset(tmp_path, sampler=ds.PKSampler(3))
    assert column_of(data, "image") == [[1], [2], [3], [5], [5], [5]]
    assert len(data) == 6
    ds.config.set_seed(0)
    shuffled = ds.ImageFolderDataset(tmp_path, sampler=ds.PKSampler(3, shuffle=True))
    labels = set(map(tuple, column_of(shuffled.repeat(20).batch(6), "label")))
    assert labels == {(0, 0, 0, 1, 1, 1), (1, 1, 1, 0, 0, 0)}


@pytest.mark.parametrize(
    ("sampler", "phrase"),
    [
        (ds.SequentialSampler(10), "start_index 10"),
        (ds.SubsetSampler([10]), "out of range"),
        (ds.SubsetRandomSampler([-1]), "out of range"),
        (ds.WeightedRandomSampler([0, 0]), "zero"),
        (ds.WeightedRandomSampler([1] * 11), "11 weights"),
        (ds.PKSampler(1), "PKSampler"),
    ],
)
def test_impossible_choices(sampler, phrase):
    with pytest.raises(RuntimeError, match=phrase):
        column_of(numbers(sampler=sampler))


@pytest.mark.parametrize(
    ("selection", "error"),
    [
        ({"sampler": [0], "shuffle": False}, RuntimeError),
        ({"sampler": [0], "num_samples": 1}, RuntimeError),
        ({"num_shards": 2}, RuntimeError),
        ({"shard_id": 0}, RuntimeError),
        ({"num_shards": 2, "shard_id": 2}, ValueError),
        ({"num_samples": -1}, ValueError),
        ({"sampler": [0.5]}, TypeError),
        ({"shuffle": "yes"}, TypeError),
    ],
)
def test_conflicting_arguments(selection, error):
    with pytest.raises(error):
        numbers(**selection)


def test_a_child_with_a_length_runs_and_getters_leave_its_generator_alone():
    class Shuffling(ds.Sampler):
        def __init__(self):
            self.numbers = np.random.default_rng(0)

        def __len__(self):
            return self.dataset_size

        def __iter__(self):
            return iter(self.numbers.permutation(self.dataset_size))

    parent = ds.SequentialSampler(0, 4)
    parent.add_child(Shuffling())
    data = numbers(sampler=parent)
    assert len(data) == 4
    assert column_of(data) == np.random.default_rng(0).permutation(10)[:4].tolist()
    with pytest.raises(RuntimeError, match="overlap"):
        data.split([2, 2])


def test_a_concat_of_shuffled_sources_can_be_sharded():
    shards = []
    for shard in range(2):
        data = numbers() + numbers().map(lambda x: x + 10)
        data.use_sampler(ds.SequentialSampler(19))
        data.use_sampler(ds.DistributedSampler(2, shard, shuffle=False))
        assert len(data) == 10
        shards += column_of(data)
    assert sorted(shards) == list(range(20))
    with pytest.raises(RuntimeError, match="any order"):
        numbers().filter(bool).add_sampler([0])
