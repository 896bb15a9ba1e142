"""One cache, or one session, used by several pipelines and processes."""

from dataclasses import replace
from itertools import chain
from typing import Any

from ..catalog import Case, scenario, scenarios
from ..driver.engine import Engine
from ..protocol.pipeline import Transform
from .support.cached import Caching, Group, Place, assert_refused, both
from .support.checks import assert_any_order, assert_equal_shards, assert_passes, row_numbers


@scenarios(
    "Pipelines that differ only above a cache share its rows",
    Case("nomap.share.on-source", "test_cache_nomap_allowed_share1", place="source"),
    Case("nomap.share.on-map", "test_cache_nomap_allowed_share2", place="map"),
)
def test_differ_above(engine: Engine, caching: Caching, place: Place) -> None:
    cached = caching.of(caching.data.tfrecord_images(), place, prefetch_size=32)
    cached.assert_rows(engine.read(cached.pipeline().repeat(4)), cached.rows * 4)
    assert_passes(cached.read_warm(engine, cached.pipeline().then("shuffle", 2)), cached.rows)
    cached.assert_stored(engine)


@scenario(
    "nomap.share.shards",
    "Shards with num_samples share one cache object, and take different rows from it",
    "test_cache_nomap_allowed_share3",
)
def test_shards_share(engine: Engine, caching: Caching) -> None:
    cached = caching.of(caching.data.tfrecord_numbers(rows=20, files=2), "source")
    taken = []
    for rank in range(2):
        rows = engine.read(cached.pipeline(num_shards=2, shard_id=rank, num_samples=3).repeat(4))
        assert_any_order(rows, rows[:3] * 4, f"the passes of shard {rank}")
        taken += row_numbers(rows[:3], cached.rows)
    assert len(set(taken)) == 6, f"the shards took rows {taken}"
    cached.assert_stored(engine)


@scenario(
    "nomap.share.workers",
    "Pipelines that differ only in their number of workers share a cache",
    "test_cache_nomap_allowed_share4",
)
def test_differ_in_workers(engine: Engine, caching: Caching) -> None:
    cached = caching.of(caching.data.tfrecord_images())
    cached.assert_rows(engine.read(cached.pipeline(workers=1)), cached.rows)
    cached.assert_rows(cached.read_warm(engine, cached.pipeline(workers=2)), cached.rows)


@scenario(
    "nomap.share.refused",
    "A cache object serves one pipeline; another one below it is refused",
    "test_cache_nomap_disallowed_share1",
)
def test_other_pipeline(engine: Engine, caching: Caching) -> None:
    cached = caching.of(caching.data.tfrecord_images())
    cached.assert_rows(engine.read(cached.pipeline()), cached.rows)
    other = cached.sample.source().map(
        "image", Transform.of("Rescale", 0.5, 0.0), cache=cached.cache
    )
    assert_refused(engine, other, "different", "cache")


@scenarios(
    "A second iterator over one dataset gives the same rows, from the cache",
    *both("twice.iterators", "running_twice1"),
)
def test_two_iterators(engine: Engine, caching: Caching, group: Group) -> None:
    cached = caching.of(caching.images(group))
    dataset = engine.build(cached.pipeline().repeat(4))
    cached.assert_rows(dataset.open().read(), cached.rows * 4, "the first iterator")
    again = cached.warm(engine, lambda: dataset.open().read())
    cached.assert_rows(again, cached.rows * 4, "the second iterator")


@scenarios(
    "Later processes of a session are served from the cache; a new session starts empty",
    *both("twice.processes", "running_twice2"),
)
def test_processes_in_turn(engines: list[Engine], caching: Caching, group: Group) -> None:
    cached = caching.of(caching.images(group))
    pipeline, expected = cached.pipeline().repeat(4), cached.rows * 4
    cached.assert_rows(engines[0].read(pipeline), expected)
    for engine in engines[1:]:
        cached.assert_rows(cached.read_warm(engine, pipeline), expected, "a later process")
    fresh = replace(caching, session=caching.session.server.create_session())
    calls = cached.calls.count
    cached.assert_rows(
        engines[0].read(replace(cached, cache=fresh.cache()).pipeline()), cached.rows
    )
    assert cached.calls.count >= calls + len(cached.rows), "a new session served another's rows"


@scenarios(
    "Processes that read a shard each, at once, cover the data and store one copy",
    *both("parallel.on-source", "parallel_pipeline1", place="source"),
    *both("parallel.on-map", "parallel_pipeline2", place="map"),
)
def test_parallel_shards(
    engines: list[Engine], caching: Caching, group: Group, place: Place
) -> None:
    files = {"files": 3} if group == "nomap" else {}
    cached = caching.of(caching.images(group, rows=8, **files), place)
    readers = [
        engine.open(cached.pipeline(shuffle=None, num_shards=3, shard_id=rank).repeat(4))
        for rank, engine in enumerate(engines)
    ]
    pending = [reader.begin_read() for reader in readers]
    shards = [finish() for finish in pending]
    assert [len(shard) for shard in shards] == [12, 12, 12]
    for start in range(0, 12, 3):
        assert_equal_shards([shard[start : start + 3] for shard in shards], cached.rows)
    cached.assert_stored(engines[0])


@scenarios(
    "Two caches of one session keep their own rows, epoch after epoch",
    Case(
        "nomap.two-caches.records",
        "test_cache_nomap_multiple_cache1",
        other="tfrecord_images",
        options={"rows": 12, "files": 4, "size": (5, 5)},
    ),
    Case(
        "nomap.two-caches.folder",
        "test_cache_nomap_multiple_cache3",
        other="image_folder",
        options={},
    ),
)
def test_alternating(engine: Engine, caching: Caching, other: str, options: dict[str, Any]) -> None:
    samples = [caching.data.tfrecord_images(rows=3), getattr(caching.data, other)(**options)]
    caches = [caching.of(sample) for sample in samples]
    readers = [engine.open(cached.pipeline(), 5) for cached in caches]
    for _ in range(5):
        for cached, reader in zip(caches, readers, strict=True):
            assert_passes(reader.read(), cached.rows)
    for cached in caches:
        cached.assert_stored(engine)


@scenario(
    "nomap.two-caches.lockstep",
    "Two caches can be read a row at a time, in turn",
    "test_cache_nomap_multiple_cache2",
)
def test_lockstep(engine: Engine, caching: Caching) -> None:
    images = caching.of(caching.data.tfrecord_images(rows=3))
    texts = caching.of(caching.data.tfrecord_text(rows=3), "source")
    readers = [engine.open(cached.pipeline(), 5) for cached in (images, texts)]
    for _ in range(5):
        # The fourth fetch meets the end of the epoch.
        steps = [[reader.read(1) for reader in readers] for _ in range(4)]
        for cached, fetches in zip((images, texts), zip(*steps, strict=True), strict=True):
            assert_passes(list(chain(*fetches)), cached.rows)


@scenario(
    "nomap.two-caches.train-and-eval",
    "Two processes run different cached pipelines in one session, at once",
    "test_cache_nomap_multiple_cache_train",
    "test_cache_nomap_multiple_cache_eval",
)
def test_train_and_eval(engines: list[Engine], caching: Caching) -> None:
    train = caching.of(caching.data.tfrecord_images(rows=12, files=4))
    evaluation = caching.of(caching.data.tfrecord_images(rows=3, size=(5, 5)))
    readers = [engines[0].open(train.pipeline(), 5), engines[1].open(evaluation.pipeline(), 5)]
    for _ in range(5):
        pending = [reader.begin_read() for reader in readers]
        for cached, finish in zip((train, evaluation), pending, strict=True):
            assert_passes(finish(), cached.rows)
    train.assert_stored(engines[0])
    evaluation.assert_stored(engines[1])
