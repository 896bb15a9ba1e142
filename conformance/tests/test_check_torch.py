"""The pipeline rules, on PyTorch's DataLoader."""

import numpy as np
import pytest
from check_support import assert_clean, generator, proof_of, verdicts, with_outcome

import feedline as ds
from feedline_conformance import with_ids
from feedline_conformance.checking.rules import RULES

torch = pytest.importorskip("torch")
data = torch.utils.data

pytestmark = pytest.mark.extras
OPTIONS = {"row_id": -1, "random": 1, "batched": True, "shards": [2], "workers": [2]}
ROWS = 75


class Photos(data.Dataset):
    def __init__(self, draw):
        self.draw = draw

    def __len__(self):
        return ROWS

    def __getitem__(self, index):
        return torch.zeros(2, dtype=torch.bfloat16), self.draw(index)


class Stream(data.IterableDataset):
    """Files of unequal length, dealt to the workers."""

    def __init__(self, split=True, rng=None):
        self.split, self.rng = split, rng

    def __iter__(self):
        info = data.get_worker_info()
        files = [range(50), range(50, 71), range(71, 75)]
        for file in files[info.id :: info.num_workers] if self.split else files:
            for line in file:
                draw = self.rng.random() if self.rng else torch.rand(())
                yield 0, draw, f"line {line}"


def distributed(draw=lambda _: torch.rand(()), rank_step=1, drop_last=False, **options):
    def make(seed, workers, shard_id, num_shards):
        torch.manual_seed(seed + rank_step * shard_id)
        photos = with_ids(Photos(draw))
        sampler = data.DistributedSampler(photos, num_shards, shard_id, True, seed, drop_last)
        return data.DataLoader(
            photos, 8, sampler=sampler, num_workers=workers, drop_last=drop_last, **options
        )

    return make


@pytest.mark.parametrize("options", [{"persistent_workers": True}, {"drop_last": True}], ids=str)
def test_a_distributed_loader_passes(options):
    passed = set(RULES) - {"cache", "resume"}
    assert_clean(distributed(**options), passed, drop_last="drop_last" in options, **OPTIONS)


@pytest.mark.parametrize("drop_last", [False, True])
def test_uneven_workers_of_a_stream_pass(drop_last):
    def make(workers):
        return data.DataLoader(Stream(), 8, num_workers=workers, drop_last=drop_last)

    options = {**OPTIONS, "workers": [3], "drop_last": drop_last}
    assert_clean(make, ["workers", "epochs", "random-epochs", "leaks"], **options)


def test_an_unseeded_sampler_with_replacement_passes():
    def make(workers):
        photos = with_ids(Photos(lambda _: np.random.random()))
        sampler = data.WeightedRandomSampler([1] * ROWS, ROWS)
        return data.DataLoader(photos, 8, sampler=sampler, num_workers=workers)

    assert_clean(make, ["workers", "random-workers"], replacement=True, **OPTIONS)


def test_a_numpy_generator_copied_into_every_worker():
    def make(workers):
        return data.DataLoader(Stream(rng=generator(5)), 8, num_workers=workers)

    proof = proof_of("random-workers", make, also=["random-epochs"], **OPTIONS)
    assert f"items 0, 0+2, ... and items 1, 1+2, ... both draw {generator(5).random():.6g}" in proof


def test_augmentation_that_ignores_the_epoch():
    proof = proof_of("random-epochs", distributed(lambda row: generator(row).random()), **OPTIONS)
    assert "gives a row the same draw: id " in proof


def test_ranks_with_one_seed():
    assert "shard_id=1" in proof_of("random-ranks", distributed(rank_step=0), **OPTIONS)


def test_a_stream_doubled_by_workers():
    def make(workers):
        return data.DataLoader(Stream(split=False), 8, num_workers=workers)

    proof = proof_of("workers", make, **OPTIONS)
    assert "75 of 75 rows are repeated" in proof
    assert "id 'line 0' is in items 0, 1" in proof


def test_ranks_that_shuffle_differently_overlap():
    def make(shard_id, num_shards):
        photos = with_ids(Photos(lambda _: torch.rand(())))
        sampler = data.DistributedSampler(photos, num_shards, shard_id, seed=shard_id)
        return data.DataLoader(photos, 8, sampler=sampler)

    assert "rows are lost" in proof_of("shards", make, **OPTIONS)


def test_a_collate_function_that_reuses_its_tensor():
    buffer = torch.zeros(5)

    def make():
        return data.DataLoader(range(20), 5, collate_fn=lambda b: buffer.copy_(torch.tensor(b)))

    assert "item 0 (ids 0, 1, 2, 3, 4)" in proof_of("buffers", make, row_id=0, batched=True)


def test_persistent_workers_of_a_loader_that_is_kept():
    kept = []

    def make(workers):
        kept.append(data.DataLoader(range(4), num_workers=workers, persistent_workers=True))
        return kept[-1]

    try:
        leaks = verdicts(make, ["leaks"], deadline=3)
    finally:
        kept.clear()
    assert "process " in with_outcome("failed", leaks)["leaks"]


def test_a_cached_dataset_and_to_torch_pass():
    def cached(seed, cache):
        torch.manual_seed(seed)
        rows = ds.cached(list(range(40)), cache) if cache else list(range(40))
        return data.DataLoader(rows, 8, shuffle=True)

    def native(seed):
        ds.config.set_seed(seed)
        return ds.range(40).shuffle(40).batch(8).to_torch()

    assert_clean(cached, ["cache"], row_id=0, batched=True)
    try:
        assert_clean(native, ["resume", "leaks"], row_id=0, batched=True)
    finally:
        ds.config.set_seed(None)
