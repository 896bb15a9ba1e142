"""Each kind of source under a cache."""

import gzip
import os
import random

import numpy as np
import pytest
from engine_support import assert_same_rows, column_of, rows_of
from tfrecord_support import example, record

import feedline as ds
from feedline.transforms import not_random

REAL = {
    "coco": lambda root, **more: ds.CocoDataset(
        root / "testCOCO/train", root / "testCOCO/annotations/train.json", **more
    ),
    "voc": lambda root, **more: ds.VOCDataset(root / "testVOC2012", "Detection", **more),
    "celeba": lambda root, **more: ds.CelebADataset(root / "testCelebAData", decode=True, **more),
    "clue": lambda root, **more: ds.CLUEDataset(root / "testCLUE/afqmc/train.json", **more),
    "tfrecord": lambda root, **more: ds.TFRecordDataset(
        root / "testTFTestAllTypes/test.data", **more
    ),
}


def assert_cached_like_uncached(build, cache):
    ds.config.set_seed(3)
    expected = rows_of(build(cache=None))
    for _ in range(2):
        assert_same_rows(rows_of(build(cache=cache)), expected)
    stat = cache.get_stat()
    assert (stat.num_mem_cached, stat.misses, stat.hits) == (len(expected),) * 3


@pytest.mark.parametrize("name", REAL)
def test_real_datasets(real_data, cache, name):
    root = real_data / "mindspore/dataset"
    assert_cached_like_uncached(lambda cache: REAL[name](root, cache=cache), cache)


def test_cifar(tmp_path, cache):
    records = np.random.default_rng(0).integers(0, 10, (30, 3073), np.uint8)
    records.tofile(tmp_path / "data_batch_1.bin")
    assert_cached_like_uncached(lambda cache: ds.Cifar10Dataset(tmp_path, cache=cache), cache)


def test_csv(tmp_path, cache):
    (path := tmp_path / "table.csv").write_text("a,b,c\n1,x,0.5\n2,,1.5\n3,é,2.5\n", "utf-8")
    assert_cached_like_uncached(
        lambda cache: ds.CSVDataset(path, column_defaults=[0, "", 0.0], cache=cache), cache
    )


def test_random_rows(cache):
    schema = ds.Schema()
    schema.add_column("image", np.uint8, [4, 4, 3])
    assert_cached_like_uncached(lambda cache: ds.RandomDataset(9, schema, cache=cache), cache)


def test_other_arrays_of_the_same_shape_miss(cache):
    for values in ([1, 2], [3, 4]):
        data = ds.NumpySlicesDataset({"value": values}, shuffle=False)
        assert column_of(data.map(not_random(lambda x: x), cache=cache)) == values


def test_a_tokenizer_needs_no_mark_and_a_changed_vocabulary_misses(texts, session_id):
    for words in (["line", "?"], ["?", "line"]):
        lookup = ds.text.Lookup(ds.text.Vocab.from_list(words), "?")
        steps = [ds.text.PythonTokenizer(str.split), lookup]
        data = ds.TextFileDataset(texts, 1).map(steps, cache=ds.DatasetCache(session_id))
        assert column_of(data, "text") == [[words.index("line"), words.index("?")]]


@pytest.fixture
def write_records(tmp_path):
    def write(values):
        records = (record(example({"value": [value]})) for value in values)
        (tmp_path / "records").write_bytes(gzip.compress(b"".join(records)))
        return tmp_path / "records"

    return write


def test_a_compressed_tfrecord_file_is_sharded_by_row_and_may_be_rewritten(write_records, cache):
    options = {"shuffle": False, "num_shards": 3, "shard_id": 1, "compression_type": "GZIP"}
    data = ds.TFRecordDataset(write_records(range(6)), cache=cache, **options)
    assert (data.get_dataset_size(), column_of(data)) == (2, [[2], [3]])
    write_records(range(10, 16))
    assert column_of(data) == [[12], [13]]


def test_a_source_that_skips_errors_is_refused(write_records, cache):
    with pytest.raises(RuntimeError, match="on_error"):
        rows_of(ds.TFRecordDataset(write_records([1]), on_error="skip", cache=cache))


class Items:
    def __init__(self, make):
        self.make = make

    def __len__(self):
        return 20

    def __getitem__(self, index):
        return self.make(index)


PYTHON_SOURCES = {
    "indexable": Items,
    "function": lambda make: lambda: map(make, range(20)),
    "iterator": lambda make: (make(row) for row in range(20)),
}


def generated(kind, make, **options):
    return ds.GeneratorDataset(PYTHON_SOURCES[kind](make), "value", shuffle=False, **options)


@pytest.mark.parametrize("kind", PYTHON_SOURCES)
def test_a_python_source_needs_a_key_and_then_runs_in_one_epoch_only(cache, kind):
    calls = []

    def make(row):
        calls.append(row)
        return row * 2

    with pytest.raises(RuntimeError, match=r"GeneratorDataset.*cache_key"):
        rows_of(generated(kind, make).map(lambda x: x, cache=cache))
    data = generated(kind, make, cache_key="v1").map(not_random(lambda x: x + 1), cache=cache)
    assert column_of(data) == list(range(1, 40, 2))
    calls.clear()
    assert column_of(data) == list(range(1, 40, 2))
    assert not calls


@pytest.mark.parametrize("kind", ["indexable", "function"])
@pytest.mark.parametrize("draw", [random.random, lambda: ds.rng().random()], ids=["global", "rng"])
def test_a_python_source_that_draws_is_refused(cache, kind, draw):
    ds.config.set_seed(1)
    with pytest.raises(RuntimeError, match="augmentation above the cache"):
        rows_of(generated(kind, lambda row: draw(), cache=cache, cache_key=1))
    assert cache.get_stat().num_mem_cached == 0


def test_two_pipelines_that_differ_only_in_values_both_hit_in_the_next_run(session_id):
    for hits in (0, 20):
        caches = {name: ds.DatasetCache(session_id) for name in ("train", "val")}
        for name, cache in caches.items():
            data = generated("indexable", name.__mul__, cache=cache, cache_key=name)
            assert (column_of(data)[1], cache.get_stat().hits) == (name, hits)


@pytest.mark.parametrize("kind", ["indexable", "function"])
def test_rows_computed_in_worker_processes_reach_a_local_cache(kind):
    cache, in_processes = ds.DatasetCache.local(), {"python_multiprocessing": True}
    data = generated(kind, int, num_parallel_workers=2, cache_key=1, **in_processes)
    with_pid = not_random(lambda x: np.array([x, os.getpid()]))
    data = data.map(with_pid, num_parallel_workers=2, cache=cache, **in_processes)
    cold = column_of(data)
    assert [number for number, pid in cold if pid != os.getpid()] == list(range(20))
    assert column_of(data) == cold
    assert cache.get_stat().hits == 20
