"""Shuffling, sharding, resuming and caching objects, and what happens when they change or go."""

import json
import multiprocessing
import os
import pickle
import socket
import subprocess
import sys
import traceback
from functools import partial

import cloudpickle
import numpy as np
import pytest
from cache_support import private_address, running_server
from engine_support import rows_of
from storage_support import KEY, SECRET, s3_server
from tfrecord_support import record

import feedline as ds
from feedline import storage
from feedline.caching.stamps import stamp_files
from feedline.errors import DataError
from feedline.runtime.run import Run
from feedline.sources.images.folder import ImageFolderReader
from feedline.storage import store

pytestmark = pytest.mark.remote
NUMBERS = list(range(10, 28))


def images(bucket):
    for number in NUMBERS:
        bucket.put(f"class/{number}.jpg", str(number))
    return partial(ds.ImageFolderDataset, bucket.url), "class/10.jpg", "99"


def lines(bucket):
    for first in NUMBERS[::3]:
        bucket.put(f"{first}.txt", f"{first}\n{first + 1}\n{first + 2}")
    return partial(ds.TextFileDataset, f"{bucket.url}/*.txt"), "10.txt", "99\n11\n12"


def numbers(rows):
    firsts = (next(iter(row.values())) for row in rows)
    return [int(value.tobytes() if value.ndim else value.item()) for value in firsts]


both_kinds = pytest.mark.parametrize("source", [images, lines])


@pytest.fixture(scope="module")
def cache_server():
    with private_address() as address, running_server(address) as started:
        yield started


@pytest.fixture
def cache(cache_server):
    return ds.DatasetCache(cache_server.call("create_session"))


@both_kinds
def test_shuffled_shards_cover_the_rows_and_resume(bucket, source):
    make, *_ = source(bucket)
    ds.config.set_seed(3)
    shards = [numbers(rows_of(make(num_shards=2, shard_id=shard))) for shard in range(2)]
    assert sorted(shards[0] + shards[1]) == NUMBERS
    assert shards[0] != sorted(shards[0])
    first, second = (make(num_shards=2, shard_id=0).create_dict_iterator(1, True) for _ in "ab")
    begun = numbers([next(first) for _ in range(4)])
    second.load_state_dict(state := first.state_dict())
    first.stop()
    assert begun + numbers(second) == shards[0]
    assert KEY not in json.dumps(state)
    assert SECRET not in json.dumps(state)


@both_kinds
def test_a_cache_is_refilled_by_a_new_etag_and_by_nothing_else(bucket, source, cache, monkeypatch):
    make, key, same_size = source(bucket)
    data = make(shuffle=False, cache=cache)
    assert numbers(rows_of(data)) == NUMBERS
    with monkeypatch.context() as patch:
        source(bucket)
        patch.setenv("AWS_SECRET_ACCESS_KEY", "rotated")
        patch.delattr(store.Store, "read")
        patch.delattr(store.Store, "read_range")
        assert numbers(rows_of(data)) == NUMBERS
    bucket.put(key, same_size)
    assert numbers(rows_of(data)) == [99, *NUMBERS[1:]]


class Listed:
    def __init__(self, root):
        self.root = root

    def __len__(self):
        return 1

    def __getitem__(self, index):
        return int(storage.read(f"{self.root}/deep/value"))


def test_the_files_of_cached_python_code_may_be_objects(bucket, cache):
    made = Listed(bucket.url)
    for value in (1, 2):
        bucket.put("deep/value", str(value))
        rows = ds.GeneratorDataset(
            made, ["value"], cache=cache, cache_key="v1", files=f"{bucket.url}/deep"
        )
        assert numbers(rows_of(rows)) == [value]
        assert ds.cached(made, "objects")[0] == value


def test_an_object_that_changed_since_it_was_loaded_matches_no_stamp(bucket):
    url = bucket.put("labels", "old")
    with Run(1) as run:
        storage.read(url)
        assert stamp_files([url], unchanged_since=run.began) == stamp_files([url])
        bucket.put("labels", "new")
        assert stamp_files([url], unchanged_since=run.began) != stamp_files([url])


@pytest.mark.parametrize("size", [1 << 20, 10])
def test_an_object_replaced_in_mid_read_is_an_error(bucket, size):
    with storage.open_stream(url := bucket.put("big", b"a" * (1 << 20))) as stream:
        assert stream.read(3) == b"aaa"
        bucket.put("big", b"b" * size)
        stream.seek(900_000)
        with pytest.raises(OSError, match=f"changed while it was being read: '{url}'"):
            stream.read(3)


def test_a_store_that_goes_away_is_an_error_and_is_not_skipped(bucket, monkeypatch):
    make, *_ = images(bucket)
    url = bucket.put("a.tfr", record({"n": [1]}))
    with s3_server() as second:
        monkeypatch.setenv("AWS_ENDPOINT_URL", second)
        datasets = {bucket.url: make(), url: ds.TFRecordDataset(url, on_error="skip")}
    monkeypatch.setattr(store, "PATIENCE_SECONDS", 0.3)
    for name, data in datasets.items():
        with pytest.raises(DataError, match=f"cannot read {name}") as caught:
            rows_of(data)
        assert SECRET not in "".join(traceback.format_exception(caught.value))


def test_a_store_that_never_answers_is_an_error(bucket, monkeypatch):
    monkeypatch.setattr(store, "PATIENCE_SECONDS", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(DataError, match=f"{bucket.url}/a.txt: the store did not answer"):
            ds.TextFileDataset(f"{bucket.url}/a.txt")


def test_a_pickled_table_takes_its_endpoint_and_credentials_along(bucket):
    images(bucket)
    with Run(1) as run:
        table = ImageFolderReader(bucket.url, (".jpg",), None, None).open(run)
    code = (
        "import pickle, sys; table, picks = pickle.load(sys.stdin.buffer); "
        "pickle.dump(table.fetch(picks).columns[0].views(), sys.stdout.buffer)"
    )
    # Were the endpoint lost, this one would refuse the request, which thus stays on the machine.
    bare = {
        k: v
        for k, v in os.environ.items()
        if k not in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
    }
    bare["AWS_ENDPOINT_URL"] = bare["AWS_ENDPOINT_URL"] + "/no/such/place"
    task = cloudpickle.dumps((table, np.array([5, 0])))
    done = subprocess.run(
        [sys.executable, "-c", code], input=task, stdout=subprocess.PIPE, env=bare
    )
    assert [each.tobytes() for each in pickle.loads(done.stdout)] == [b"15", b"10"]


def test_settings_made_in_code_reach_worker_processes(bucket, endpoint, monkeypatch):
    from fsspec.config import conf

    monkeypatch.setenv("AWS_ENDPOINT_URL", f"{endpoint}/no/such/place")
    monkeypatch.setitem(conf, "s3", {"endpoint_url": endpoint})
    data = ds.TextFileDataset(bucket.put("list.txt", bucket.put("value", "42")))
    read = data.map(lambda url: int(storage.read(url.item())), python_multiprocessing=True)
    assert numbers(rows_of(read)) == [42]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_and_its_parent_both_read(bucket):
    data = images(bucket)[0](shuffle=False)
    assert numbers(rows_of(data)) == NUMBERS
    forking = multiprocessing.get_context("fork")
    child = forking.Process(target=lambda: sys.exit(numbers(rows_of(data)) != NUMBERS))
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0
    assert numbers(rows_of(data)) == NUMBERS
