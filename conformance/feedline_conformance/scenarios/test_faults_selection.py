"""A cache must not change which rows come, nor their order."""

from dataclasses import replace
from itertools import chain
from typing import Any

from ..catalog import Case, scenario, scenarios
from ..driver.engine import Engine
from ..driver.process import EngineError
from ..goldens.reference import batches
from ..protocol.pipeline import Function, Transform
from .support.cached import DECODE, Caching, Place, assert_refused, assert_stored
from .support.checks import assert_reshuffled, assert_rows, row_numbers

STREAMS = {"text": "text", "csv": "csv", "tfrecord": "tfrecord_numbers"}


@scenarios(
    "By default, a cached stream is shuffled without replacement",
    *(Case(f"faults.shuffle.{name}", kind=kind) for name, kind in STREAMS.items()),
)
def test_default_shuffle(engine: Engine, caching: Caching, kind: str) -> None:
    sample = getattr(caching.data, kind)(rows=500)
    epochs = engine.epochs(sample.source(shuffle=None, cache=caching.cache()), 3)
    assert_reshuffled(list(chain(*epochs)), sample.rows, 3)


@scenario("faults.source-order", "20,000 small, unshuffled rows keep their order, cold and warm")
def test_source_order(engine: Engine, caching: Caching) -> None:
    cached = caching.of(caching.data.text(rows=20000), "source")
    pipeline = cached.sample.source(cache=cached.cache).batch(500)
    assert_rows(engine.read(pipeline), batches(cached.rows, 500), "the cold run")
    assert_rows(cached.read_warm(engine, pipeline), batches(cached.rows, 500), "the warm run")


@scenarios(
    "An unshuffled stream keeps its order under a cache, in every pass, cold and warm",
    Case("faults.stream-order.on-source", place="source", below=1, options={}),
    Case("faults.stream-order.on-map", place="map", below=1, options={}),
    Case("faults.stream-order.repeat-below", place="map", below=2, options={}),
    Case(
        "faults.stream-order.spilled", place="map", below=1, options={"size": 1, "spilling": True}
    ),
)
def test_stream_order(
    engine: Engine, caching: Caching, place: Place, below: int, options: dict[str, Any]
) -> None:
    size = (64, 64) if options else (6, 8)
    cached = caching.of(caching.data.tfrecord_images(rows=120, size=size), place, **options)
    pipeline, expected = cached.pipeline(repeat_below=below).repeat(2), cached.rows * below * 2
    assert_rows(engine.read(pipeline), expected, "the cold run")
    assert_rows(cached.read_warm(engine, pipeline), expected, "the warm run")


@scenario("faults.warm-idle", "Once a stream is cached, the map below the cache is never called")
def test_warm_idle(engine: Engine, caching: Caching) -> None:
    cached = caching.of(caching.data.text(rows=200))
    cached.assert_rows(engine.read(cached.pipeline()), cached.rows)
    cold = cached.calls.count
    for _ in range(10):  # a needless start may lose the race against the stored rows
        cached.assert_rows(engine.read(cached.pipeline()), cached.rows, "a warm run")
    again = cached.calls.count - cold
    assert not again, f"the cached map ran again for {again} rows"


@scenarios(
    "Under a seed, a pipeline gives the same rows uncached, cold and warm",
    Case("faults.as-uncached.stream-seed", kind="text", options={"shuffle": True}),
    Case("faults.as-uncached.mappable-seed", kind="image_folder", options={"shuffle": True}),
    Case("faults.as-uncached.stream-shard", kind="text", options={"num_shards": 3, "shard_id": 0}),
    Case(
        "faults.as-uncached.mappable-shard",
        kind="image_folder",
        options={"shuffle": True, "num_shards": 3, "shard_id": 1},
    ),
)
def test_as_uncached(engine: Engine, caching: Caching, kind: str, options: dict[str, Any]) -> None:
    cached = caching.of(getattr(caching.data, kind)(rows=60))
    uncached = engine.epochs(cached.pipeline(cached=False, **options), 3)
    assert len(uncached[0]) == 60 // options.get("num_shards", 1)
    orders = {tuple(row_numbers(epoch, cached.rows)) for epoch in uncached}
    assert len(orders) == (3 if options.get("shuffle") else 1), f"{len(orders)} orders in 3 epochs"
    for run in ("cold", "warm"):
        epochs = engine.epochs(cached.pipeline(**options), 3)
        assert_rows(list(chain(*epochs)), list(chain(*uncached)), f"the {run} run")


@scenario(
    "faults.num-samples", "num_samples takes a stream's first rows, and any value shares one copy"
)
def test_num_samples(engine: Engine, caching: Caching) -> None:
    cached = caching.of(caching.data.text(rows=300))
    assert_rows(engine.read(cached.pipeline(num_samples=5)), cached.rows[:5])
    cached.assert_stored(engine)
    other = replace(cached, cache=caching.cache())
    assert_rows(other.read_warm(engine, other.pipeline(num_samples=7)), cached.rows[:7])


@scenarios(
    "Randomness below a cache is refused, never frozen",
    Case("faults.random.function", lower=[DECODE], cached=Function("noise", pure=False)),
    Case(
        "faults.random.lower-map",
        lower=[DECODE, Transform.of("RandomHorizontalFlip")],
        cached=Transform.of("HWC2CHW"),
    ),
)
def test_random_below(
    engine: Engine, caching: Caching, lower: list[Transform], cached: Transform | Function
) -> None:
    below = caching.data.image_folder().source().map("image", *lower)
    assert_refused(engine, below.map("image", cached, cache=caching.cache()), "random", "cache")


@scenario("faults.shuffle-below", "shuffle() below a cache still shuffles, or is refused")
def test_shuffle_below(engine: Engine, caching: Caching) -> None:
    sample = caching.data.image_folder(rows=20)
    pipeline = sample.source().then("shuffle", 20).map("image", DECODE, cache=caching.cache())
    try:
        epochs = engine.epochs(pipeline, 2)
    except EngineError:
        assert_refused(engine, pipeline, "shuffle", "cache")
    else:
        assert_reshuffled(list(chain(*epochs)), sample.decoded, 2)


@scenario("faults.project-below", "project() works below a cache")
def test_project_below(engine: Engine, caching: Caching) -> None:
    sample, cache = caching.data.image_folder(), caching.cache()
    pipeline = sample.source().then("project", ["image"]).map("image", DECODE, cache=cache)
    assert_rows(engine.read(pipeline.repeat(2)), [{"image": image} for image in sample.pixels] * 2)
    assert_stored(engine, cache, 6)


@scenarios(
    "A map that edits its input in place does not change the cached rows",
    Case("faults.in-place.mappable", kind="mnist", column="image"),
    Case("faults.in-place.stream", kind="tfrecord_numbers", column="scalars"),
)
def test_in_place(engine: Engine, caching: Caching, kind: str, column: str) -> None:
    cached = caching.of(sample := getattr(caching.data, kind)(), "source")
    pipeline = sample.source(cache=cached.cache).map(column, Function("increment_in_place"))
    expected = [{**row, column: row[column] + 1} for row in sample.rows]
    cached.assert_rows(list(chain(*engine.epochs(pipeline, 3))), expected * 3)


@scenarios(
    "A cache is full after one epoch, and `size` counts its own bytes alone",
    Case("faults.full.one-epoch", kind="image_folder", rows=200, size=0),
    Case("faults.full.size-mappable", kind="image_folder", rows=12, size=1),
    Case("faults.full.size-stream", kind="text", rows=12, size=1),
)
def test_full(engine: Engine, caching: Caching, kind: str, rows: int, size: int) -> None:
    cached = caching.of(getattr(caching.data, kind)(rows=rows), size=size)
    cached.assert_rows(engine.read(cached.pipeline()), cached.rows)
    stored = engine.cache_stat(cached.cache)["num_mem_cached"]
    assert stored == rows, f"the cache holds {stored} of {rows} rows in memory"
    cached.assert_rows(cached.read_warm(engine, cached.pipeline()), cached.rows)
