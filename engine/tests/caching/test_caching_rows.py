"""A cache changes neither values nor order, and computes each row once."""

import copy
import itertools
import pickle

import numpy as np
import pytest
from engine_support import assert_same_rows, column_of, rows_of
from PIL import Image

import feedline as ds
from feedline import vision
from feedline.transforms import not_random

LINES = [f"line {row}" for row in range(300)]


def epochs_of(dataset, count=3):
    rows = dataset.create_dict_iterator(num_epochs=count)
    return [list(rows) for _ in range(count)]


def assert_same_in_every_state(build, cache):
    """`build(cache)` gives a partial, a completed and a warm run; `build(None)` is the truth."""
    ds.config.set_seed(5)
    expected = epochs_of(build(None))
    assert_same_rows(rows_of(build(cache).take(1)), expected[0][:1])
    for _ in range(2):
        for actual, wanted in zip(epochs_of(build(cache)), expected, strict=True):
            assert_same_rows(actual, wanted)
    assert cache.get_stat().hits
    return expected


class Backwards(ds.Sampler):
    def __iter__(self):
        return reversed(range(self.dataset_size))


@pytest.mark.parametrize(
    "selection",
    [
        {"shuffle": False},
        {},
        {"num_samples": 5},
        {"num_shards": 5, "shard_id": 4},
        {"sampler": [3, 3, 1, 11, 3]},
        {"sampler": ds.RandomSampler(replacement=True, num_samples=40)},
        {"sampler": ds.PKSampler(2, shuffle=True)},
        {"sampler": Backwards()},
    ],
    ids=lambda selection: "-".join(selection),
)
def test_a_mappable_source_gives_the_uncached_rows(images, cache, selection):
    def build(cache):
        data = ds.ImageFolderDataset(images, **selection).map(vision.Decode(), cache=cache)
        augment = [vision.RandomCrop(6), vision.RandomHorizontalFlip(), vision.HWC2CHW()]
        return data.map(augment).repeat(2).batch(3)

    assert_same_in_every_state(build, cache)


@pytest.mark.parametrize(
    "selection",
    [
        {"shuffle": False},
        {},
        {"shuffle": ds.Shuffle.FILES},
        {"shuffle": False, "num_samples": 5},
        {"num_samples": 200},
        {"shuffle": False, "num_shards": 7, "shard_id": 6},
        {"num_shards": 3, "shard_id": 1},
    ],
    ids=lambda selection: "-".join(selection),
)
@pytest.mark.parametrize("local", [False, True], ids=["server", "local"])
def test_a_stream_gives_the_uncached_rows(texts, cache, selection, local):
    def build(cache):
        words = not_random(lambda line: np.array(line.item().split()))
        return ds.TextFileDataset(texts, **selection).repeat(2).map(words, cache=cache).batch(50)

    cache = ds.DatasetCache.local() if local else cache
    assert_same_in_every_state(build, cache)
    assert cache.get_stat().num_mem_cached == 300


def test_a_shuffled_stream_holds_each_row_once_in_a_new_order_each_epoch(texts, cache):
    epochs = epochs_of(ds.TextFileDataset(texts, cache=cache))
    orders = [tuple(row["text"].item() for row in epoch) for epoch in epochs]
    assert len({*orders, tuple(LINES)}) == 4
    assert all(sorted(order) == sorted(LINES) for order in orders)


def test_every_selection_of_a_stream_shares_one_copy(texts, server, session_id):
    def lines(**selection):
        cache = ds.DatasetCache(session_id)
        return column_of(ds.TextFileDataset(texts, shuffle=False, cache=cache, **selection), "text")

    assert lines(num_samples=5) == LINES[:5]
    assert lines(num_samples=7) == LINES[:7]
    assert lines(num_shards=3, shard_id=0, num_parallel_workers=1) == LINES[:100]
    assert lines() == LINES
    (stored,) = server.caches(session_id)
    assert (stored["num_mem_cached"], stored["misses"]) == (300, 300)


def test_a_mappable_cache_is_full_after_one_epoch_and_then_only_hit(cache):
    data = ds.range(200).map(not_random(lambda x: np.full(250, x)), cache=cache)
    rows_of(data)
    cold = cache.get_stat()
    rows_of(data)
    warm = cache.get_stat()
    assert (cold.num_mem_cached, cold.num_disk_cached, cold.misses, cold.hits) == (200, 0, 200, 0)
    assert (warm.misses, warm.hits, warm.mem_bytes) == (200, 200, cold.mem_bytes)
    assert 2000 <= warm.avg_cache_sz < 2100


@not_random
def every_kind_of_value(number):
    row = int(number)
    return (
        np.arange(row, dtype=np.float16),
        np.zeros((2,) * (row % 3), [np.int8, np.complex64][row % 2]),
        "é" * row,
        np.array([[b"a\0b" * row, b""]] * (row % 3), "S").reshape(-1, 2),
        ["words", 7][row % 2],
        row % 2 == 0,
        Image.new("L", (2, 1 + row), row),
    )


def test_columns_of_every_kind_come_back(cache):
    def build(cache):
        names = ["ragged", "ranks", "text", "bytes", "mixed", "flag", "picture"]
        data = ds.range(40).map(every_kind_of_value, output_columns=names, cache=cache)
        return data.map(lambda picture: picture.mode, "picture").shuffle(40)

    assert_same_in_every_state(build, cache)


def test_sparse_values_come_back(cache):
    sparse = not_random(lambda x: ds.SparseTensor([[x]], [x + 0.5], [3]))
    data = ds.range(3).map(sparse, cache=cache)
    for _ in range(2):
        dense = [row["value"].to_dense() for row in rows_of(data)]
        np.testing.assert_array_equal(dense, np.diag([0.5, 1.5, 2.5]))


def test_project_and_rename_work_below_a_cache(images, cache):
    def build(cache):
        data = ds.ImageFolderDataset(images).project("image").rename("image", "picture")
        return data.map(vision.Decode(), cache=cache)

    assert list(assert_same_in_every_state(build, cache)[0][0]) == ["picture"]


def test_edits_in_place_never_reach_the_stored_rows(cache):
    def spoil(values):
        values += 1
        return values

    stored = ds.range(50).map(not_random(lambda x: np.full(3, x)), cache=cache)
    for data, offset in itertools.islice(itertools.cycle([(stored.map(spoil), 1), (stored, 0)]), 4):
        for number, row in enumerate(rows_of(data)):
            assert row["value"].tolist() == [number + offset] * 3
            row["value"][:] = -1


def test_a_state_saved_without_a_cache_resumes_with_one(texts, cache):
    rows = ds.TextFileDataset(texts).create_dict_iterator(num_epochs=1)
    list(itertools.islice(rows, 100))
    resumed = ds.TextFileDataset(texts, cache=cache).create_dict_iterator(num_epochs=1)
    resumed.load_state_dict(rows.state_dict())
    assert_same_rows(list(resumed), list(rows))


def test_getters_that_count_need_no_server(images, texts, server):
    absent = ds.DatasetCache(1, port=server.port - 1)
    pictures = ds.ImageFolderDataset(images, cache=absent)
    lines = ds.TextFileDataset(texts, num_shards=7, shard_id=0).repeat(4)
    lines = lines.map(not_random(lambda line: line), cache=absent)
    assert (pictures.get_dataset_size(), pictures.num_classes()) == (12, 3)
    assert (lines.get_dataset_size(), lines.get_repeat_count()) == (43 * 4, 4)


def test_copies_of_a_cache_reach_the_same_rows(texts, cache, monkeypatch):
    data = ds.TextFileDataset(texts, shuffle=False, cache=cache)
    rows_of(data)
    monkeypatch.setenv("FEEDLINE_RUNTIME_DIR", "elsewhere")
    assert column_of(pickle.loads(pickle.dumps(data)), "text") == LINES
    assert copy.deepcopy(cache).get_stat().hits == 300


def wide(cache, texts=None):
    """100,000 bytes a row, so that ten rows fit in 1 MiB."""
    source = ds.TextFileDataset(texts, 25, shuffle=False) if texts else ds.range(25)
    widen = not_random(lambda x: np.full(12_500, int(str(x).split()[-1])))
    return source.map(widen, output_columns="value", cache=cache)


def assert_wide(data):
    np.testing.assert_array_equal(column_of(data), np.arange(25).repeat(12_500).reshape(25, -1))


def test_size_counts_this_caches_bytes_and_the_share_held_is_logged(session_id, caplog):
    rows_of(
        ds.range(30).map(not_random(lambda x: np.zeros(12_500)), cache=ds.DatasetCache(session_id))
    )
    cache = ds.DatasetCache(session_id, size=1)
    assert_wide(wide(cache))
    assert_wide(wide(cache))
    stat = cache.get_stat()
    assert (stat.num_mem_cached, stat.hits, stat.misses) == (10, 10, 40)
    assert caplog.text.count("holds 10 of 25 rows (40%)") == 1


@pytest.mark.parametrize("streamed", [False, True])
def test_rows_over_the_limit_spill(session_id, texts, streamed):
    cache = ds.DatasetCache(session_id, size=1, spilling=True)
    for _ in range(2):
        assert_wide(wide(cache, streamed and texts[0]))
    stat = cache.get_stat()
    assert (stat.num_mem_cached, stat.num_disk_cached) == (10, 160 if streamed else 15)


def test_a_stream_that_does_not_fit_is_out_of_memory_every_time(session_id, texts):
    for _ in range(2):
        with pytest.raises(RuntimeError, match=r"Out of memory.*spilling=True"):
            rows_of(wide(ds.DatasetCache(session_id, size=1), texts))


@pytest.mark.parametrize("kind", ["image", "array that does not fit"])
def test_a_row_that_is_sampled_twice_can_be_edited_in_place(kind):
    def blank(_):
        return Image.new("L", (4, 4)) if kind == "image" else np.zeros((2, 1 << 20), np.uint8)

    def raised(row):
        pixels = row.load() if kind == "image" else row
        pixels[0, 0] += 1
        return pixels[0, 0]

    order = [row for row in range(20) for _ in range(3)]
    source = ds.NumpySlicesDataset({"value": range(20)}, sampler=order)
    data = source.map(not_random(blank), cache=ds.DatasetCache.local(size=1)).map(raised)
    assert column_of(data) == [1] * 60
