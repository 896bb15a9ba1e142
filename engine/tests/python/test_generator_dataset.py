import pickle
import sqlite3
import threading
import time
from itertools import count

import numpy as np
import pytest
from engine_support import assert_same_rows, column_of, engine_threads, rows_of, wait_until

import feedline as ds
from feedline.sources.generator import passes


class Indexed:
    def __init__(self, size, item):
        self.size, self.item = size, item

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        return self.item(index)


def indexed(size, item, names="value", **options):
    return ds.GeneratorDataset(Indexed(size, item), names, **{"shuffle": False, **options})


def streamed(size, item, names="value", **options):
    return ds.GeneratorDataset(lambda: (item(i) for i in range(size)), names, **options)


both = pytest.mark.parametrize("make", [indexed, streamed])


def until_failure(dataset, text):
    seen = []
    with pytest.raises(RuntimeError, match=text) as raised:
        seen.extend(row[0].tolist() for row in iter(dataset))
    return seen, raised.value


@both
@pytest.mark.parametrize(
    "item",
    [
        lambda i: (np.arange(i, dtype="u1"), str(i)),
        lambda i: [np.arange(i, dtype="u1"), str(i)],
        lambda i: {"b": str(i), "unused": None, "a": np.arange(i, dtype="u1")},
    ],
    ids=["tuple", "list", "dict"],
)
def test_items(make, item):
    expected = [{"a": np.arange(i, dtype="u1"), "b": str(i)} for i in range(40)]
    assert_same_rows(rows_of(make(40, item, ["a", "b"])), expected)


@both
def test_a_list_is_the_one_value_of_a_single_column(make):
    assert column_of(make(2, lambda i: [i, 5])) == [[0, 5], [1, 5]]


@both
def test_a_reused_buffer_is_copied(make):
    buffer = np.zeros(2, int)
    assert column_of(make(500, lambda i: buffer.fill(i) or buffer)) == [[i, i] for i in range(500)]


@both
@pytest.mark.parametrize(
    ("bad", "text"),
    [
        (lambda: 1 // 0, "ZeroDivisionError: integer division"),
        (lambda: (1, 2), "2 values for the 1 columns"),
        (lambda: None, "cannot hold NoneType"),
        (lambda: {"other": 1}, "no key 'value'; its keys are"),
        (lambda: 1.5, "'value' is float64, but its stated type is int64"),
        (lambda: next(iter(())), "StopIteration"),
    ],
)
def test_rows_before_a_bad_item_arrive(make, bad, text):
    dataset = make(100, lambda i: bad() if i == 70 else i, column_types=[np.int64])
    seen, _ = until_failure(dataset, f"GeneratorDataset failed on item 70 of .*{text}")
    assert seen == list(range(70))


@both
def test_a_source_with_no_rows_fails_late(make):
    until_failure(make(0, int), "no valid data")


@both
def test_a_schema_names_and_types_the_columns(make):
    schema = ds.Schema()
    schema.add_column("word", "string")
    assert column_of(make(2, str, None, schema=schema), "word") == ["0", "1"]
    until_failure(make(2, int, None, schema=schema), "stated type is str")


@both
def test_draws_follow_seed_epoch_and_position(make):
    ds.config.set_seed(3)

    def epochs(skipped=0):
        dataset = make(60, lambda i: ds.rng().random()).skip(skipped)
        return [[row[0].item() for row in dataset] for _ in range(2)]

    first, second = epochs()
    assert len({*first, *second}) == 120
    assert epochs(25) == [first[25:], second[25:]]


@both
def test_resume(make):
    dataset = make(50, lambda i: i + ds.rng().random())
    rows = dataset.create_tuple_iterator(num_epochs=1)
    for _ in range(20):
        next(rows)
    resumed = dataset.create_tuple_iterator(num_epochs=1)
    resumed.load_state_dict(rows.state_dict())
    assert list(resumed) == list(rows)


@both
def test_a_cache_key_lets_the_source_be_cached(make):
    calls = []
    cache = ds.DatasetCache.local()
    dataset = make(30, lambda i: calls.append(i) or i, cache=cache, cache_key="v1")
    assert column_of(dataset) == list(range(30))
    calls.clear()
    assert column_of(dataset) == list(range(30))
    assert not calls


@pytest.mark.parametrize(
    ("source", "options", "error"),
    [
        (5, {}, TypeError),
        ("text", {}, TypeError),
        ([1], {"column_names": None}, ValueError),
        ([1], {"column_types": [int, int]}, ValueError),
        ([1], {"batch_sampler": [[0]]}, NotImplementedError),
        ({1}, {"sampler": [0]}, ValueError),
        ({1}, {"num_shards": 2, "shard_id": 0}, ValueError),
    ],
)
def test_bad_arguments(source, options, error):
    with pytest.raises(error):
        ds.GeneratorDataset(source, **{"column_names": "a", **options})


def test_a_stream_takes_no_sampler_later_either():
    with pytest.raises(ValueError, match="__getitem__"):
        streamed(3, int).add_sampler(ds.SequentialSampler())


def test_an_indexable_source_is_shuffled_sampled_and_counted_without_reading():
    ds.config.set_seed(0)
    order = column_of(indexed(40, int, shuffle=None))
    assert order != sorted(order) == list(range(40))
    assert column_of(indexed(9, lambda i: type(i) is int and i, shuffle=None, sampler=[7, 2])) == [
        7,
        2,
    ]
    assert len(indexed(10, lambda i: 1 // 0, num_shards=3, shard_id=1)) == 4


def test_an_indexable_source_is_called_by_one_thread_at_a_time():
    busy = threading.Lock()

    def item(index):
        assert busy.acquire(blocking=False)
        time.sleep(0.0005)
        busy.release()
        return index

    dataset = indexed(60, item).map(lambda x: x, num_parallel_workers=4)
    pairs = zip(dataset, dataset, strict=True)
    assert [(a[0], b[0]) for a, b in pairs] == [(i, i) for i in range(60)]


def test_more_workers_call_it_together():
    meeting = threading.Barrier(3, timeout=20)
    dataset = indexed(
        3, lambda i: meeting.wait(), num_parallel_workers=3, python_multiprocessing=False
    )
    assert sorted(column_of(dataset)) == [0, 1, 2]


class Bulk(Indexed):
    def __getitems__(self, indices):
        return [self.item(index) for index in indices]


def test_getitems_is_used_unless_a_subclass_overrides_getitem():
    class OnlyBulk(Bulk):
        __getitem__, __getitems__ = None, Bulk.__getitems__

    class Overriding(Bulk):
        def __getitem__(self, index):
            return -index

    for kind, sign in (OnlyBulk, 1), (Overriding, -1):
        dataset = ds.GeneratorDataset(kind(50, int), "value", shuffle=False)
        assert column_of(dataset) == [sign * i for i in range(50)]


def test_getitems_changes_neither_draws_nor_errors():
    ds.config.set_seed(1)

    def draw(index):
        return ds.rng().random() if index > 30 else 0.0

    assert column_of(ds.GeneratorDataset(Bulk(90, draw), "value", shuffle=False)) == column_of(
        indexed(90, draw)
    )
    failing = ds.GeneratorDataset(Bulk(90, lambda i: 1 // (i - 40)), "value", shuffle=False)
    assert len(until_failure(failing, "item 40")[0]) == 40


def test_an_endless_generator_honours_num_samples_and_take():
    limited = ds.GeneratorDataset(count, "value", num_samples=5, shuffle=True)
    assert (column_of(limited), len(limited)) == ([0, 1, 2, 3, 4], 5)
    assert len(ds.GeneratorDataset(count, "value").take(7).batch(2)) == 4


def test_rows_arrive_while_the_generator_is_blocked():
    delivered = threading.Event()

    def source():
        yield from range(1000)
        assert delivered.wait(20)
        yield 1000

    rows = iter(ds.GeneratorDataset(source, "value"))
    assert [next(rows)[0] for _ in range(1000)] == list(range(1000))
    delivered.set()
    assert [row[0] for row in rows] == [1000]


def test_the_generator_is_read_only_a_bounded_way_ahead_and_closed_on_stop():
    made, closed = [], threading.Event()

    def source():
        try:
            while True:
                made.append(1)
                yield np.zeros(4 << 20, np.uint8)
        finally:
            closed.set()

    before = engine_threads()
    rows = iter(ds.GeneratorDataset(source, "value"))
    for _ in range(30):
        next(rows)
    rows.stop()
    assert closed.is_set()
    assert len(made) < 80
    assert engine_threads() <= before


def test_the_generator_is_closed_when_enough_rows_were_taken():
    closed = threading.Event()

    def source():
        try:
            yield from count()
        finally:
            closed.set()

    rows = ds.GeneratorDataset(source, "value", num_samples=3).create_tuple_iterator()
    assert len(list(rows)) == 3
    wait_until(closed.is_set)


def test_a_generator_stays_on_one_thread():
    def source():
        database = sqlite3.connect(":memory:")
        for number in range(3000):
            yield database.execute("select ?", [number]).fetchone()
        database.close()

    assert column_of(ds.GeneratorDataset(source, "value")) == list(range(3000))


class Counter:
    def __init__(self):
        self.at = self.epochs = 0

    def __iter__(self):
        self.at, self.epochs = 0, self.epochs + 1
        return self

    def __next__(self):
        self.at += 1
        if self.at > 100_000:
            raise StopIteration
        return self.at + 1_000_000 * self.epochs


def test_getters_do_not_disturb_an_iterator_that_rewinds_itself():
    dataset = ds.GeneratorDataset(Counter(), "value").batch(1000)
    assert (len(dataset), dataset.output_shapes()) == (100, [[1000]])
    for epoch in (1, 2):
        rows = iter(dataset)
        first = next(rows)
        dataset.output_types()
        values = np.concatenate([first[0], *(row[0] for row in rows)])
        np.testing.assert_array_equal(values, np.arange(1, 100_001) + 1_000_000 * epoch)


def test_two_passes_cannot_share_one_position():
    dataset = ds.GeneratorDataset(Counter(), "value")
    older, newer = iter(dataset), iter(dataset)
    next(older)
    assert next(newer)[0] == 2_000_001
    seen, _ = until_failure(older, "another pass rewound")
    assert seen == list(range(1_000_002, 1_000_002 + len(seen)))


def test_a_stated_length_is_taken_without_reading():
    class Sized:
        def __len__(self):
            return 12

        def __iter__(self):
            raise AssertionError

    assert len(ds.GeneratorDataset(Sized(), "value").batch(5)) == 3


def test_getters_and_list_take_nothing_from_a_one_shot_iterator():
    dataset = ds.GeneratorDataset((np.full(2, i) for i in range(50)), "value")
    dataset = dataset.map(lambda x: np.add(x, 1, out=x))
    assert (dataset.output_shapes(), len(dataset)) == ([[2]], 50)
    assert [row[0].tolist() for row in list(dataset)] == [[i, i] for i in range(1, 51)]


def test_a_one_shot_iterator_too_long_to_keep_has_no_size_but_loses_nothing(monkeypatch):
    monkeypatch.setattr(passes, "MOST_KEPT_BYTES", 1000)
    dataset = ds.GeneratorDataset(iter(range(500)), "value")
    with pytest.raises(TypeError, match="only once"):
        len(dataset)
    assert [row[0] for row in list(dataset)] == list(range(500))


def test_a_failure_that_a_getter_met_reaches_the_reader_too():
    dataset = ds.GeneratorDataset((6 // (3 - i) for i in range(9)), "value")
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        len(dataset)
    assert until_failure(dataset, "ZeroDivisionError")[0] == [2, 3, 6]


@pytest.mark.parametrize("wrap", [lambda it: it, lambda it: lambda: it], ids=["bare", "function"])
def test_a_second_epoch_of_a_one_shot_iterator_is_an_error(wrap):
    dataset = ds.GeneratorDataset(wrap(iter(range(5))), "value")
    assert column_of(dataset) == list(range(5))
    until_failure(dataset, "already read. Pass a function")


def test_a_part_read_one_shot_iterator_is_not_continued_with_rows_missing():
    dataset = ds.GeneratorDataset(count(), "value")
    next(iter(dataset))
    assert until_failure(dataset, "already read")[0] == []


def test_the_dataset_can_be_pickled():
    for source in ([3, 4], {3: 0, 4: 0}.keys):
        dataset = ds.GeneratorDataset(source, "value", shuffle=False, num_parallel_workers=1)
        assert column_of(pickle.loads(pickle.dumps(dataset))) == [3, 4]
