"""Orders and shards that depend on the wrong things, and the remedies that are offered."""

import numpy as np
import pytest
from check_support import Epochs, generator, verdicts

BATCHES = {"row_id": 0, "batched": True}


def loader(drop=False, rank_step=0, epoch_step=1, sample=143):
    def make(seed, workers, shard_id, num_shards):
        def epoch(number):
            order = generator(seed + rank_step * shard_id, number * epoch_step).permutation(143)
            ids = np.resize(order, -(-sample // num_shards) * num_shards)[shard_id::num_shards]
            return [ids[n : n + 8] for n in range(0, len(ids) - 7 * drop, 8)]

        return Epochs(epoch)

    return make


def verdict(rule, make, **settings):
    return verdicts(make, [rule], **settings)[rule]


@pytest.mark.parametrize("rule", ["epochs", "workers", "shards"])
def test_dropped_remainders_are_told_from_samples(rule):
    assert "pass --drop-last" in verdict(rule, loader(drop=True), **BATCHES).detail
    assert "pass --replacement" in verdict(rule, loader(sample=96), **BATCHES).detail
    assert verdict(rule, loader(drop=True), drop_last=True, **BATCHES).outcome == "passed"


@pytest.mark.parametrize("drop", [False, True])
def test_a_seed_per_rank_is_named(drop):
    make = loader(drop, rank_step=1)
    found = verdict("shards", make, drop_last=drop, **BATCHES)
    one, other = (np.concatenate(list(make(1234, 1, rank, 2))).tolist() for rank in (0, 1))
    assert found.outcome == "failed"
    assert f"0 and 1 both hold ids {next(row for row in one if row in other)}," in found.detail
    assert "seed that differs by rank" in found.detail
    assert "--drop-last" not in found.detail


@pytest.mark.parametrize(
    ("shape", "remedy"),
    [({"drop": True}, "--drop-last"), ({}, "leave out"), ({"sample": 96}, "--skip shards")],
)
def test_replacement_does_not_excuse_overlap(shape, remedy):
    found = verdict("shards", loader(rank_step=1, **shape), replacement=True, **BATCHES)
    assert found.outcome == "undecided"
    assert remedy in found.detail


@pytest.mark.parametrize("rows", [100, 10**9, None])
def test_real_samples_pass(rows):
    def make(shard_id, num_shards):
        return Epochs(lambda n: generator(n, shard_id).integers(rows, size=(12, 8)))

    found = verdict("shards", make if rows else loader(sample=96), replacement=True, **BATCHES)
    assert found.outcome == "passed"


@pytest.mark.parametrize("drop", [False, True])
def test_a_frozen_shuffle_fails(drop):
    found = verdict("shuffle", loader(drop, epoch_step=0), **BATCHES)
    assert found.outcome == "failed"
    assert f"both yield ids {generator(1234, 0).permutation(143)[0]}," in found.detail


@pytest.mark.parametrize(
    ("order", "outcome"),
    [
        (lambda seed, epoch: range(50), "passed"),
        (lambda seed, epoch: generator(seed, epoch).permutation(50), "passed"),
        (lambda seed, epoch: generator(seed).permutation(500)[:50], "not applicable"),
        (lambda seed, epoch: np.roll(range(3), seed), "undecided"),
    ],
)
def test_orders_that_are_not_at_fault(order, outcome):
    found = verdict("shuffle", lambda seed: Epochs(lambda n: order(seed, n)), row_id=0)
    assert found.outcome == outcome


@pytest.mark.parametrize("salt", range(12))
def test_two_shuffled_files_may_keep_their_order_by_chance(salt):
    def make(seed):
        files = np.arange(40).reshape(2, 20)
        return Epochs(lambda n: generator(salt, seed, n).permutation(files))

    assert verdict("shuffle", make, **BATCHES).outcome == "passed"


def test_other_spellings_of_keywords():
    found = verdicts(lambda num_workers=0, rank=0, world_size=1: range(5), row_id=0)
    assert {found[rule].outcome for rule in ("workers", "shards", "random-ranks")} == {"undecided"}
    assert "num_workers to workers" in found["workers"].detail
    assert "rank to shard_id and world_size to num_shards" in found["shards"].detail
    with pytest.raises(ValueError, match="rename num_workers to workers"):
        verdicts(lambda num_workers: range(5))
