from collections import Counter
from itertools import chain

import numpy as np
import pytest
from engine_support import column_of

import feedline as ds
from feedline import errors


@pytest.fixture
def on_ranks(monkeypatch):
    """What `read()` gives on each rank, under a seed of that rank's own."""

    def results(count, read):
        monkeypatch.setenv("WORLD_SIZE", str(count))
        found = []
        for rank in range(count):
            monkeypatch.setenv("RANK", str(rank))
            ds.config.set_seed(100 + rank)
            found.append(read())
        return found

    return results


def indexed(rows, **options):
    return ds.NumpySlicesDataset({"value": np.arange(rows)}, **options)


def streamed(rows):
    return ds.GeneratorDataset(lambda: iter(range(rows)), ["value"], shuffle=False).shuffle(4)


@pytest.mark.parametrize("source", [indexed, streamed])
@pytest.mark.parametrize(("rows", "count"), [(10, 3), (12, 4), (2, 5), (1, 2), (300, 7)])
def test_shards_are_equal_or_exact(on_ranks, source, rows, count):
    padded, exact = source(rows).shard_by_rank(), source(rows).shard_by_rank(pad_shards=False)
    steps = -(-rows // count)
    shards = on_ranks(count, lambda: column_of(padded))
    assert list(map(len, shards)) == on_ranks(count, padded.get_dataset_size) == [steps] * count
    seen = Counter(chain(*shards))
    assert sorted(seen) == list(range(rows))
    assert max(seen.values()) - min(seen.values()) <= 1

    shards = on_ranks(count, lambda: column_of(exact))
    assert sorted(chain(*shards)) == list(range(rows))
    assert on_ranks(count, exact.get_dataset_size) == list(map(len, shards))


def test_each_epoch_each_repeat_and_each_seed_deals_anew(on_ranks):
    def passes(seed):
        data = indexed(40).shard_by_rank(seed=seed).batch(20).repeat(2)
        return [frozenset(batch.tolist()) for _ in range(2) for (batch,) in data]

    first, second = on_ranks(2, lambda: passes(0) + passes(1))
    assert all(len(ours | theirs) == 40 for ours, theirs in zip(first, second, strict=True))
    assert len(set(first)) == 8


def test_a_rank_computes_only_its_own_rows(on_ranks):
    calls = []
    data = indexed(12).map(lambda x: calls.append(int(x)) or x).shard_by_rank()
    on_ranks(3, lambda: column_of(data))
    assert sorted(calls) == list(range(12))


def test_ranks_agree_on_a_random_filter_below_the_shard(on_ranks):
    data = indexed(200).filter(lambda x: ds.rng().random() < 0.5).shard_by_rank(pad_shards=False)
    first, second = on_ranks(2, lambda: column_of(data))
    assert not set(first) & set(second)
    assert len(first) - len(second) in (0, 1)


def test_draws_differ_between_ranks_that_share_a_seed(on_ranks):
    def draw(value):
        return ds.rng().random()

    def draws():
        ds.config.set_seed(1)
        below, above = indexed(8).map(draw).shard_by_rank(), indexed(8).shard_by_rank().map(draw)
        return set(column_of(below)), set(column_of(above))

    for ours, theirs in zip(*on_ranks(2, draws), strict=True):
        assert len(ours | theirs) == 8


def test_outside_a_job_it_changes_nothing():
    drawn = streamed(4).map(lambda x: ds.rng().random()).shard_by_rank()
    assert not set(column_of(drawn)) & set(column_of(drawn))
    ds.config.set_seed(3)
    assert column_of(indexed(20).shard_by_rank()) == column_of(indexed(20))


def test_sharding_twice_and_splitting_a_shard_are_refused():
    for sharded in (indexed(8, num_shards=2, shard_id=0), indexed(8).shard_by_rank().batch(2)):
        with pytest.raises(errors.ArgumentConflictError, match="sharded already"):
            sharded.shard_by_rank()
        with pytest.raises(errors.ArgumentConflictError, match="cannot be split"):
            sharded.split([0.5, 0.5])


def test_automatic_workers_are_divided_among_local_ranks(monkeypatch):
    monkeypatch.setattr(ds.config, "usable_cpus", lambda: 16)
    for ranks, workers in [(1, 16), (3, 5), (32, 1)]:
        monkeypatch.setenv("LOCAL_WORLD_SIZE", str(ranks))
        assert ds.config.get_num_parallel_workers() == workers
    ds.config.set_num_parallel_workers(4)
    assert ds.config.get_num_parallel_workers() == 4
