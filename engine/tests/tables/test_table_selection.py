"""Parquet files and tar shards shuffle, shard, cache and resume."""

import itertools
from functools import partial

import pyarrow as pa
import pytest
from engine_support import column_of
from tables_support import write_parquet, write_tar

import feedline as ds
from feedline.sources.parquet import footer
from feedline.sources.webdataset import dataset as webdataset

FILES = {"a": range(23), "b": range(23, 23), "c": range(23, 40)}


@pytest.fixture(params=["parquet", "tar"])
def source(request, tmp_path, monkeypatch):
    ds.config.set_seed(3)
    monkeypatch.setattr(footer, "_SECTION_ROWS", 8)
    for name, numbers in FILES.items():
        if request.param == "tar":
            write_tar(tmp_path / name, [(f"{n}.id", b"%d" % n) for n in numbers])
        else:
            write_parquet(tmp_path / name, {"id": pa.array(numbers, "int64")}, row_group_size=4)
    if request.param == "tar":
        return partial(ds.WebDataset, tmp_path / "*", "id")
    return partial(ds.ParquetDataset, tmp_path / "*")


@pytest.mark.parametrize("shuffle", [False, ds.Shuffle.FILES, True])
def test_shards_are_even_and_lose_nothing(source, shuffle):
    def shards(**options):
        each = (source(shuffle=shuffle, num_shards=3, shard_id=n, **options) for n in range(3))
        return [column_of(shard, "id") for shard in each]

    assert sorted(itertools.chain(*shards(pad_shards=False))) == list(range(40))
    assert list(map(len, padded := shards())) == [14] * 3
    assert set(itertools.chain(*padded)) == set(range(40))


def test_a_cache_changes_neither_values_nor_order(source):
    expected = column_of(source(), "id")
    assert expected != sorted(expected) == list(range(40))
    cache = ds.DatasetCache.local()
    for _cold_then_warm in range(2):
        assert column_of(source(cache=cache), "id") == expected
    assert cache.get_stat().num_mem_cached == 40


def test_resume(source):
    first = source().create_tuple_iterator(num_epochs=1)
    list(itertools.islice(first, 17))
    second = source().create_tuple_iterator(num_epochs=1)
    second.load_state_dict(first.state_dict())
    assert [row[0].item() for row in second] == column_of(source(), "id")[17:]


def test_explain_names_the_source(source):
    assert source.func.__name__ in str(source().explain())


def test_row_groups_are_shuffled_too(tmp_path):
    ds.config.set_seed(3)
    path = write_parquet(tmp_path / "a", {"value": range(80_000)}, row_group_size=10_000)
    data = ds.ParquetDataset(path, shuffle=ds.Shuffle.FILES).batch(10_000)
    firsts = [batch[0] for batch in column_of(data)]
    assert firsts != sorted(firsts) == list(range(0, 80_000, 10_000))


def test_tar_shards_that_are_too_large_to_count_need_a_choice(tmp_path, monkeypatch):
    for name, numbers in {"a": range(5), "b": [5]}.items():
        write_tar(tmp_path / name, [(f"{n}.id", b"%d" % n) for n in numbers])
    monkeypatch.setattr(webdataset, "MOST_BYTES_COUNTED_UNASKED", 1000)
    whole = partial(ds.WebDataset, tmp_path / "*", "id", shuffle=False)
    second = partial(whole, num_shards=2, shard_id=1)
    with pytest.raises(RuntimeError, match="every rank would first read"):
        column_of(second(), "id")
    assert column_of(second(shard_equal_rows=True), "id") == [3, 4, 5]
    assert column_of(second(shard_equal_rows=False).repeat().take(3), "id") == [5, 5, 5]
    assert whole().get_dataset_size() == 6
