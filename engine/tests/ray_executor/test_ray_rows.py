"""Rows from a cluster are those of a local run."""

import importlib
import json
import os
import random
import sys

import numpy as np
import pytest
from engine_support import assert_same_rows, column_of, rows_of
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from random_pipelines import blocks_of, build, endings, exact_steps, random_steps, sources

import feedline as ds
from feedline import vision
from feedline_conformance.adapters.native import FeedlineAdapter
from feedline_conformance.samples import SampleData

pytestmark = [pytest.mark.ray, pytest.mark.usefixtures("on_ray")]


def with_pid(data, name="value", **options):
    return data.map(lambda x: (x, os.getpid()), name, [name, "pid"], **options)


def ray_task_id(value):
    import ray

    return value, ray.get_runtime_context().get_task_id()


def test_functions_run_in_ray_tasks():
    rows = rows_of(ds.range(200).map(ray_task_id, "value", ["value", "task"]))
    assert [row["value"] for row in rows] == list(range(200))
    tasks = {str(row["task"]) for row in rows}
    assert 1 < len(tasks) < 100


@pytest.mark.parametrize(
    "kind",
    [
        *("image_folder", "mnist", "cifar10", "celeba", "manifest", "coco", "voc", "mindrecord"),
        *("tfrecord_images", "tfrecord_text", "tfrecord_types", "csv", "clue", "text"),
    ],
)
def test_every_source_gives_what_was_written(kind, tmp_path):
    sample = getattr(SampleData(tmp_path), kind)()
    assert_same_rows(rows_of(FeedlineAdapter().build(sample.source())), sample.rows)


def test_files_are_read_by_workers(tmp_path):
    sample = SampleData(tmp_path).image_folder()
    data = ds.ImageFolderDataset(sample.path, decrypt=lambda path: str(os.getpid()).encode())
    readers = {int(row["image"].tobytes()) for row in rows_of(data)}
    assert readers
    assert os.getpid() not in readers


@settings(
    max_examples=30,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    sources,
    st.lists(exact_steps | random_steps, max_size=3),
    endings,
    st.sampled_from([3, 7, 1000]),
    st.booleans(),
)
def test_random_pipelines_match_local_runs(locally, tmp_path, source, steps, ending, rows, cached):
    def two_epochs():
        cache = ds.DatasetCache.local() if cached else None
        data = build(source, steps, ending, tmp_path, shuffle=True, cache=cache)
        epochs = data.create_tuple_iterator(num_epochs=2)
        return [[row[0].tolist() for row in epochs] for _ in range(2)]

    ds.config.set_seed(3)
    with locally():
        expected = two_epochs()
    with blocks_of(rows):
        assert two_epochs() == expected


def test_a_state_moves_between_executors(locally):
    ds.config.set_seed(1)
    data = ds.NumpySlicesDataset(np.arange(9000), ["value"], shuffle=True)
    data = data.map(lambda x: x + ds.rng().random()).batch(100)
    with locally():
        expected = column_of(data)
    rows = data.create_tuple_iterator(num_epochs=1)
    seen = [next(rows)[0].tolist() for _ in range(31)]
    state = json.loads(json.dumps(rows.state_dict()))
    rows.stop()

    def rest():
        resumed = data.create_tuple_iterator(num_epochs=1)
        resumed.load_state_dict(state)
        return [row[0].tolist() for row in resumed]

    assert seen + rest() == expected
    with locally():
        assert seen + rest() == expected


def test_process_steps_seed_the_global_generators_as_they_do_locally(locally):
    ds.config.set_seed(2)
    source = ds.GeneratorDataset(list(range(20)), ["value"], num_parallel_workers=2)
    data = source.map(lambda x: x + random.random() + np.random.rand(), python_multiprocessing=True)
    with locally():
        expected = column_of(data)
    assert column_of(data) == expected


def test_ranks_keep_their_own_rows_and_draws(locally, monkeypatch):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "3")
    ds.config.set_seed(2)
    data = ds.range(30).shard_by_rank().map(lambda x: x + ds.rng().random())
    with locally():
        expected = column_of(data)
    assert list(map(int, expected)) == list(range(1, 30, 3))
    assert column_of(data) == expected


@pytest.mark.parametrize("shape", [(2, 2, 3), (128, 128, 3)])
def test_batches_are_the_callers(shape):
    images = np.arange(12, dtype=np.uint8).reshape(-1, 1, 1, 1) * np.ones(shape, np.uint8)
    data = ds.NumpySlicesDataset(images, ["image"], shuffle=False).map(vision.HWC2CHW()).batch(3)
    kept = []
    for (batch,) in data.repeat(2):
        batch += 100
        kept.append(batch)
    assert [batch.mean() for batch in kept] == [101, 104, 107, 110] * 2


class Reused:
    def __init__(self):
        self.buffer = np.zeros(50_000)

    def __len__(self):
        return 10

    def __getitem__(self, row):
        self.buffer[:] = row
        return self.buffer, os.getpid()


@pytest.mark.parametrize("workers", [1, 2])
def test_an_indexable_object_travels_only_if_it_has_several_workers(workers):
    data = ds.GeneratorDataset(Reused(), ["x", "at"], shuffle=False, num_parallel_workers=workers)
    rows = rows_of(with_pid(data, "x"))
    assert [row["x"].mean() for row in rows] == list(range(10))
    assert {row["at"] == os.getpid() for row in rows} == {workers == 1}
    assert all(row["pid"] != os.getpid() for row in rows)


def test_steps_above_a_generator_and_a_local_cache_travel():
    generated = ds.GeneratorDataset(iter(range(50)), ["value"])
    cache = ds.DatasetCache.local()
    cached = ds.range(50).map(ds.transforms.TypeCast(np.int32), cache=cache)
    for data in (generated, cached, cached):
        rows = rows_of(with_pid(data))
        assert [row["value"] for row in rows] == list(range(50))
        assert all(row["pid"] != os.getpid() for row in rows)
    assert cache.get_stat().hits == 50


def test_a_function_with_one_worker_stays_here_and_keeps_its_state():
    seen = []
    data = ds.range(100).map(lambda x: seen.append(int(x)) or len(seen), num_parallel_workers=1)
    assert column_of(data) == list(range(1, 101))
    assert seen == list(range(100))


def test_each_epoch_sends_functions_as_they_are_then():
    offset = [0]
    rows = ds.range(3).map(lambda x: x + offset[0]).create_tuple_iterator(num_epochs=2)
    assert [int(x) for (x,) in rows] == [0, 1, 2]
    offset[0] = 10
    assert [int(x) for (x,) in rows] == [10, 11, 12]


def test_a_cache_is_filled_by_the_drivers_version_of_a_module(tmp_path, monkeypatch):
    """The workers find the module themselves here, and would keep its first version."""
    (text := tmp_path / "rows.txt").write_text("a\nb\n")
    folder = str(tmp_path)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(number):
        (tmp_path / "edited_on_ray.py").write_text(f"def answer(text):\n    return {number}\n")

    def load(value):
        sys.path.append(folder)
        return importlib.import_module("edited_on_ray").answer(value)

    write(1)
    with blocks_of(1):
        assert column_of(ds.range(100).map(load)) == [1] * 100
    write(22)
    answer = ds.transforms.not_random(importlib.import_module("edited_on_ray").answer)
    data = ds.TextFileDataset(text).map(answer, cache=ds.DatasetCache.local())
    assert column_of(data, "text") == [22, 22]


def test_a_device_queue_is_fed_from_the_cluster():
    transfer = with_pid(ds.range(12)).batch(4).device_que(device="cpu")
    transfer.send(1)
    batches = list(ds.DeviceQueue.attach(transfer.queue_name))
    transfer.release()
    assert [values.tolist() for values, _ in batches] == np.arange(12).reshape(3, 4).tolist()
    assert all(os.getpid() not in pids for _, pids in batches)
