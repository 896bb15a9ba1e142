"""The pipeline rules, on generators and hand-made loaders."""

import itertools
import json
import random
import subprocess
import sys
import threading
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest
from check_support import Epochs, assert_clean, generator, proof_of, verdicts, with_outcome

import feedline as ds
from feedline_conformance import with_ids
from feedline_conformance.checking.rules import RULES

RANDOM = ["random-workers", "random-ranks", "random-epochs"]
COLUMNS = {"row_id": "id", "random": "draw"}


def sound(rows=48, name=int, draw=lambda rng: rng.random()):
    def make(seed, workers, shard_id, num_shards):
        def epoch(number):
            order = generator(seed, number).permutation(rows)
            for row in np.resize(order, -(-rows // num_shards) * num_shards)[shard_id::num_shards]:
                rng = generator(seed, number, shard_id, row, 1)
                yield {"id": name(row), "image": np.zeros(3), "note": None, "draw": draw(rng)}

        return Epochs(epoch)

    return make


@pytest.mark.parametrize("name", [int, "photo {}.jpg".format, lambda row: b"%d" % row])
def test_equal_looking_rows_and_padding_pass(name):
    assert_clean(sound(49, name), set(RULES) - {"cache", "resume"}, **COLUMNS)


@pytest.mark.parametrize("rows", [1, 2, 3, 5])
def test_a_tiny_dataset_leaves_randomness_undecided(rows):
    found = assert_clean(sound(rows, draw=lambda rng: rng.integers(2)), ["workers"], **COLUMNS)
    assert {found[rule].outcome for rule in RANDOM} == {"undecided"}


def test_an_augmented_image_is_no_evidence_of_fresh_draws():
    found = assert_clean(sound(draw=lambda rng: rng.random((8, 8))), ["workers"], **COLUMNS)
    assert {found[rule].outcome for rule in RANDOM} == {"undecided"}
    assert "the draw itself" in found["random-ranks"].detail


def test_rules_without_evidence_say_what_to_add():
    undecided = with_outcome("undecided", assert_clean(sound(), ["seed", "leaks"]))
    assert undecided.keys() == {"epochs", "shuffle", "workers", "shards", *RANDOM}
    assert "--row-id" in undecided["shards"]
    assert "--random" in undecided["random-ranks"]
    forgot = verdicts(lambda: [np.arange(4), np.arange(4, 8)], row_id=0)["epochs"]
    assert (forgot.outcome, "--batched" in forgot.detail) == ("undecided", True)


def test_an_unseeded_generator_has_one_epoch():
    row = namedtuple("row", "id draw")
    found = assert_clean(
        lambda: (row(n, random.random()) for n in random.sample(range(40), 40)),
        ["epochs"],
        **COLUMNS,
    )
    assert found["random-epochs"].outcome == "undecided"
    assert found["seed"].outcome == "not applicable"


@pytest.mark.parametrize("salt", range(12))
@pytest.mark.parametrize("kind", ["coin per batch", "float per batch", "rare flip"])
def test_weak_randomness_raises_no_alarm(kind, salt):
    def make(workers, shard_id, num_shards):
        def epoch(number):
            rng = generator(salt, number, shard_id, workers)
            for ids in np.arange(48)[shard_id::num_shards].reshape(-1, 8):
                yield (
                    ids,
                    {
                        "coin per batch": np.full(8, rng.integers(2)),
                        "float per batch": np.full(8, rng.random()),
                        "rare flip": np.where(rng.random(8) < 0.03, -1 - ids, ids),
                    }[kind],
                )

        return Epochs(epoch)

    assert_clean(make, only=RANDOM, row_id=0, random=1, batched=True)


def test_an_endless_loader_is_cut_off():
    found = assert_clean(lambda seed: itertools.cycle(range(3)), ["seed"], row_id=0, max_items=20)
    assert "--max-items" in found["epochs"].detail


def test_a_sample_of_the_rows_is_no_loss():
    def make(workers):
        return Epochs(lambda _: random.sample(range(1000), 20))

    assert assert_clean(make, row_id=0)["workers"].outcome == "undecided"
    assert_clean(make, ["workers", "epochs"], row_id=0, replacement=True)


@pytest.mark.parametrize(
    "parts",
    [
        [[0, 1, 2], [3, 4]],
        [[0, 1, 2], [3, 4, 0]],
        [[0, 1, 2], [3, 4, -1]],
        [[0, 1, 2, 3], [4, 4, 4, 4]],
    ],
)
def test_ways_of_padding(parts):
    def make(shard_id, num_shards):
        return parts[shard_id] if num_shards > 1 else range(5)

    assert_clean(make, ["shards"], row_id=0, shards=[2])


@pytest.mark.parametrize(
    ("parts", "proof"),
    [
        ([[0, 1, 2, 3], [3, 4, 5, 0]], "id 3 is in shards 0, 1"),
        ([[0, 1, 2, 3], [3, 4, 5]], "id 3 is in shards 0, 1"),
        ([[0, 1, 2], [2, 3, 4]], "rows are lost, against one shard: ids 5"),
        ([[0, 1], [3, 4]], "rows are lost, against one shard: ids 2, 5"),
        ([range(6), range(6)], "id 0 is in shards 0, 1"),
    ],
)
def test_wrong_shards(parts, proof):
    def make(shard_id, num_shards):
        return parts[shard_id] if num_shards > 1 else range(6)

    assert proof in proof_of("shards", make, row_id=0, shards=[2])


@pytest.mark.parametrize("mode", [{"mode": "wrap"}, {"mode": "edge"}, {"constant_values": -1}])
def test_a_padded_last_batch(mode):
    def make(workers, shard_id, num_shards):
        ids = np.arange(17)[shard_id::num_shards]
        return list(np.pad(ids, (0, -len(ids) % 5), **mode).reshape(-1, 5))

    assert_clean(make, ["epochs", "workers", "shards"], row_id=0, batched=True)


@pytest.mark.parametrize("batches", [[[0, 1], [0, 1]], [[0, 1], [1, 2]], [[0, 0], [1, 2]]])
def test_repeats_that_are_no_padding(batches):
    proof = proof_of("epochs", lambda: list(np.array(batches)), row_id=0, batched=True)
    assert "rows are repeated" in proof


def test_a_remainder_lost_by_workers():
    proof = proof_of("workers", lambda workers: range(10 // workers * workers), row_id=0)
    assert "make(workers=3), epoch 0: rows are lost, against one worker: ids 9" in proof


def test_sampling_with_replacement_still_has_bounds():
    def make(workers, shard_id, num_shards):
        return generator(1).integers(100, size=40 * workers).tolist()

    proof = proof_of("workers", make, also=["shards"], row_id=0, replacement=True)
    assert "80 rows, against 40" in proof


def test_an_ignored_seed_and_an_exhausted_loader():
    assert "values differ" in proof_of("seed", lambda seed: [random.random()])
    rows = iter(range(3))
    proof = proof_of("epochs", lambda: Epochs(lambda _: rows))
    assert "second iter() yields nothing" in proof


@pytest.mark.parametrize("row_id", ["id", None])
def test_draws_that_follow_a_row_through_the_shuffle(row_id):
    def make():
        return Epochs(
            lambda epoch: (
                {"id": row, "draw": generator(row).random()}
                for row in generator(epoch).permutation(30)
            )
        )

    proof = proof_of("random-epochs", make, row_id=row_id, random="draw")
    assert f"{generator(generator(0).permutation(30)[0]).random():.6g}" in proof


@pytest.mark.parametrize(
    ("layout", "values"), [("in turn", 2), ("in stretches", 2), ("in any order", 2**40)]
)
def test_copied_generators_however_workers_deliver(layout, values):
    def make(workers):
        def epoch(number):
            owners = np.arange(300) % workers
            if layout != "in turn":
                owners = np.sort(owners)
            if layout == "in any order":
                owners = generator(7).permutation(owners)
            copies = [generator(number) for _ in range(workers)]
            return [copies[owner].integers(values) for owner in owners]

        return Epochs(epoch)

    assert "make(workers=2)" in proof_of("random-workers", make, random=0)


def test_a_reused_buffer():
    def make():
        buffers = np.zeros((3, 2))
        for row in range(9):
            buffers[row % 3] = row
            yield {"id": row, "image": buffers[row % 3]}

    assert "item 0 (ids 0), column 'image'" in proof_of("buffers", make, row_id="id")


class Resumable:
    def __init__(self, seed, fault=None):
        self.seed, self.fault, self.epoch, self.position = seed, fault, 0, 0

    def __iter__(self):
        order = generator(self.seed, self.epoch).permutation(10)
        while self.position < 10:
            self.position += 1
            yield order[self.position - 1]
        self.epoch, self.position = self.epoch + 1, 0

    def state_dict(self):
        ahead = 2 * (self.fault == "prefetch")
        return {"position": self.position + ahead, "epoch": self.epoch * (self.fault != "epoch")}

    def load_state_dict(self, state):
        vars(self).update(state)


def test_resume():
    assert_clean(lambda seed: Resumable(seed), ["resume"])
    order = generator(1234, 0).permutation(10)
    proof = proof_of("resume", lambda seed: Resumable(seed, "prefetch"), row_id=0)
    assert f"ids there: {order[3]}; expected: {order[1]}" in proof
    assert "of epoch 1" in proof_of("resume", lambda seed: Resumable(seed, "epoch"))


def test_an_unseeded_loader_resumes_undecided():
    found = assert_clean(lambda: Resumable(random.getrandbits(60)))
    assert "take a seed" in found["resume"].detail


def on_disk(fault):
    def make(seed, cache):
        def epoch(number):
            rows = generator(seed, number).permutation(20).tolist()
            if not cache:
                yield from rows
                return
            key = {"frozen": "", "stale": number}.get(fault, (seed, number))
            file = Path(cache, f"rows{key}.json")
            if file.exists():
                rows = json.loads(file.read_text())
                yield from sorted(rows) if fault == "sorted" else rows
                return
            for count, row in enumerate(rows, 1):
                if count == len(rows) or fault == "partial":
                    file.write_text(json.dumps(rows[:count]))
                yield row

        return Epochs(epoch)

    return make


@pytest.mark.parametrize(
    ("fault", "proof"),
    [
        ("frozen", "starts empty: epoch 1, item 0"),
        ("sorted", "the order differs"),
        ("stale", "another seed filled the cache"),
        ("partial", "stopped after one item: epoch 0, item 1 is missing"),
    ],
)
def test_a_faulty_cache(fault, proof):
    assert proof in proof_of("cache", on_disk(fault), row_id=0)


def test_a_sound_cache_and_an_unseeded_one():
    assert_clean(on_disk(None), ["cache"], row_id=0)
    found = assert_clean(lambda cache: Epochs(lambda _: random.sample(range(2), 2)), row_id=0)
    assert found["cache"].outcome == "undecided"


def test_leaked_threads_and_processes():
    done, children = threading.Event(), []

    def with_thread():
        threading.Thread(target=done.wait, name="prefetcher").start()
        return range(3)

    def with_process():
        children.append(subprocess.Popen(["cat"], stdin=subprocess.PIPE))
        return range(3)

    try:
        assert "thread 'prefetcher'" in proof_of("leaks", with_thread, deadline=1)
        proof = proof_of("leaks", with_process, deadline=1)
        assert f"process {children[-1].pid}" in proof
    finally:
        done.set()
        for child in children:
            child.communicate()


@pytest.mark.parametrize(
    ("make", "proof"),
    [
        (lambda: 1 / 0, "make() raised ZeroDivisionError"),
        (lambda: sys.exit(3), "SystemExit: 3"),
        (lambda: None, "not iterable"),
        (list, "yields nothing"),
        (lambda: [{"id": object()}], "column 'id' holds"),
        (lambda: [{"name": 1}], "no column 'id'; the items have name"),
        (lambda: threading.Event().wait(), "hangs: no progress for 0.5 s"),
    ],
)
def test_a_pipeline_that_does_not_run(make, proof):
    verdict = verdicts(make, ["runs"], row_id="id", deadline=0.5)["runs"]
    assert (verdict.outcome, proof in verdict.detail) == ("failed", True), verdict


@pytest.mark.parametrize("reader", [lambda data: data, lambda data: data.create_dict_iterator(1)])
def test_a_feedline_pipeline_passes(reader):
    def with_draw(row):
        return row, ds.rng().random()

    def make(seed, workers, shard_id, num_shards, cache):
        ds.config.set_seed(seed)
        data = ds.NumpySlicesDataset(
            {"id": np.arange(70)}, num_shards=num_shards, shard_id=shard_id
        )
        data = data.map(ds.transforms.TypeCast(np.int32), cache=cache)
        return reader(
            data.map(with_draw, "id", ["id", "draw"], num_parallel_workers=workers).batch(4)
        )

    try:
        assert_clean(make, set(RULES) - {"random-epochs", "shuffle"}, batched=True, **COLUMNS)
    finally:
        ds.config.set_seed(None)


def test_with_ids_adds_a_last_column():
    assert list(with_ids(["a", ("b", 5), {"x": 1}])) == [
        ("a", 0),
        ("b", 5, 1),
        {"x": 1, "row_id": 2},
    ]
    with pytest.raises(TypeError, match="indexable"):
        with_ids(iter([]))
    with pytest.raises(ValueError, match="already"):
        with_ids([{"row_id": 7}])[0]
