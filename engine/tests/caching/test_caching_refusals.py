import threading

import numpy as np
import pytest
from engine_support import assert_same_rows, column_of, rows_of

import feedline as ds
from feedline import vision
from feedline.transforms import Compose, not_random

same = not_random(lambda value: value)


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"session_id": -1}, ValueError),
        ({"session_id": 0}, ValueError),
        ({"session_id": 2**32}, ValueError),
        ({"session_id": "1"}, TypeError),
        ({"session_id": True}, TypeError),
        ({"session_id": None}, TypeError),
        ({"size": -1}, ValueError),
        ({"size": None}, TypeError),
        ({"spilling": "illegal"}, TypeError),
        ({"hostname": 1}, TypeError),
        ({"hostname": "localhost"}, RuntimeError),
        ({"hostname": "127.0.0.2"}, RuntimeError),
        ({"port": "50052"}, TypeError),
        ({"port": 0}, ValueError),
        ({"port": 65536}, ValueError),
        ({"num_connections": 0}, ValueError),
        ({"prefetch_size": 2**31}, ValueError),
    ],
    ids=str,
)
def test_a_bad_argument_is_named(arguments, error):
    with pytest.raises(error, match=next(iter(arguments))):
        ds.DatasetCache(**{"session_id": 1} | arguments)


def test_arguments_stay_as_attributes_and_the_environment_gives_defaults(monkeypatch):
    monkeypatch.setenv("MS_CACHE_PORT", "50999")
    cache = ds.DatasetCache(7, 3, True)
    assert (cache.session_id, cache.size, cache.spilling, cache.port) == (7, 3, True, 50999)
    assert (cache.hostname, cache.num_connections, cache.prefetch_size) == ("127.0.0.1", 12, 20)
    assert ds.DatasetCache(7, port=2000).port == 2000
    with pytest.raises(RuntimeError, match="not in use yet"):
        cache.get_stat()


def test_other_arguments_are_checked_at_the_call(tmp_path):
    with pytest.raises(TypeError, match="cache must be a DatasetCache"):
        ds.range(3).map(same, cache=True)
    with pytest.raises(ValueError, match="absent does not exist"):
        ds.range(3).map(same, files=tmp_path / "absent")
    with pytest.raises(ValueError, match="name"):
        ds.DatasetCache.shared("123")


BELOW = {
    "Nested cache operations": lambda d: d.map(same, cache=ds.DatasetCache.local()),
    "batch": lambda d: d.batch(2),
    "concat": lambda d: d.concat(d),
    "filter": lambda d: d.filter(bool),
    "skip": lambda d: d.skip(1),
    "take": lambda d: d.take(1),
    "zip": lambda d: ds.zip((d, d.rename("value", "other"))),
    "split": lambda d: d.split([2, 2])[0],
    "shuffle": lambda d: d.shuffle(2),
    "repeat": lambda d: d.repeat(2),
    "on_error": lambda d: d.map(same, on_error="skip"),
}


@pytest.mark.parametrize("name", BELOW)
def test_an_unsupported_step_is_refused_by_name_before_a_random_one(name):
    data = BELOW[name](ds.range(4)).map(lambda value: value, cache=ds.DatasetCache.local())
    for use in (rows_of, ds.Dataset.get_batch_size, ds.Dataset.get_dataset_size):
        with pytest.raises(RuntimeError, match=name):
            use(data)


def test_repeat_may_lie_below_a_cache_over_random_rows(cache):
    source = ds.RandomDataset(5).repeat(3)
    assert_same_rows(rows_of(source.map(same, cache=cache)), rows_of(source))
    assert cache.get_stat().num_mem_cached == 5


@pytest.mark.parametrize(
    ("step", "name"),
    [
        (vision.RandomCrop(2), "RandomCrop"),
        (Compose([same, vision.RandomHorizontalFlip()]), "RandomHorizontalFlip"),
        (np.negative, "negative.*not_random"),
    ],
)
def test_a_random_step_in_any_lower_map_is_refused(images, step, name):
    data = ds.ImageFolderDataset(images, decode=True).map(step)
    with pytest.raises(RuntimeError, match=f"random operation.*{name}"):
        rows_of(data.map(vision.Resize(4), cache=ds.DatasetCache.local()))


def test_one_object_serves_one_pipeline_and_a_session_many(images, session_id, cache):
    source = ds.ImageFolderDataset(images, shuffle=False, decode=True)
    small = rows_of(source.map(vision.Resize((2, 2)), cache=cache))
    with pytest.raises(RuntimeError, match="different tree"):
        rows_of(source.map(vision.Resize((3, 3)), cache=cache))
    large = rows_of(source.map(vision.Resize((3, 3)), cache=ds.DatasetCache(session_id)))
    assert (small[0]["image"].shape, large[0]["image"].shape) == ((2, 2, 3), (3, 3, 3))
    rows_of(source.map(vision.Resize((2, 2)), num_parallel_workers=1, cache=cache).shuffle(2))
    assert cache.get_stat().hits == 12


def test_what_cannot_be_fingerprinted_needs_a_cache_key(cache):
    lock = threading.Lock()

    @not_random
    def locked(value):
        with lock:
            return value * 2

    with pytest.raises(RuntimeError, match=r"locked cannot be cached.*lock.*cache_key"):
        rows_of(ds.range(3).map(locked, cache=cache))
    keyed_below = ds.range(3).map(locked, cache_key=1).map(same, cache=cache)
    assert column_of(keyed_below) == [0, 2, 4]


@pytest.mark.parametrize("function", [abs, np.arange(9).take])
def test_a_callable_that_takes_no_attributes_can_be_marked(function):
    cache = ds.DatasetCache.local()
    data = ds.range(3).map(not_random(function), cache=cache)
    assert list(data) == list(data) == [[function(value)] for value in range(3)]
    assert cache.get_stat().hits == 3
