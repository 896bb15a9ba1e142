import pytest
from engine_support import assert_same_rows, rows_of
from mindrecord_support import ALL_TYPES, row_of_all_types, write_mindrecord
from tfrecord_support import write_records

import feedline as ds


def tfrecord(folder, numbers, **options):
    rows = [{"id": [number], "data": [bytes(number)]} for number in numbers]
    return ds.TFRecordDataset(write_records(folder / "a", rows), **options)


def mindrecord(folder, numbers, **options):
    path = write_mindrecord(folder / "a", ALL_TYPES, list(map(row_of_all_types, numbers)))
    return ds.MindDataset(path, **{"shuffle": ds.Shuffle.INFILE, **options})


def random_rows(folder, numbers, **options):
    return ds.RandomDataset(len(numbers), shuffle=True, **options)


@pytest.mark.parametrize("source", [tfrecord, mindrecord, random_rows])
def test_a_cache_changes_neither_values_nor_order(tmp_path, source):
    ds.config.set_seed(5)
    expected = rows_of(source(tmp_path, range(12)))
    cache = ds.DatasetCache.local()
    cached = source(tmp_path, range(12), cache=cache)
    for _cold_then_warm in range(2):
        assert_same_rows(rows_of(cached), expected)
        assert cache.get_stat().num_mem_cached == 12


@pytest.mark.parametrize("source", [tfrecord, mindrecord])
def test_a_rewritten_file_is_not_served_from_the_cache(tmp_path, source):
    cached = source(tmp_path, range(5), shuffle=False, cache=ds.DatasetCache.local())
    rows_of(cached)
    rewritten = source(tmp_path, range(5, 10), shuffle=False)
    assert_same_rows(rows_of(cached), rows_of(rewritten))


def test_a_source_that_skips_damage_cannot_be_cached(tmp_path):
    with pytest.raises(RuntimeError, match="on_error='skip'"):
        rows_of(tfrecord(tmp_path, range(3), on_error="skip", cache=ds.DatasetCache.local()))
