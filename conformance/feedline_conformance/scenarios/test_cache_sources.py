"""Every kind of source, under a cache."""

from collections import Counter
from itertools import chain

import numpy as np

from ..catalog import Case, scenario, scenarios
from ..driver.engine import Engine
from ..goldens.digest import digest, sort_key
from ..protocol.pipeline import Function, Pipeline, Schema, Transform
from .support.cached import Caching, Place, assert_stored
from .support.checks import assert_equal_shards, assert_rows, assert_some
from .support.cifar import cifar_file
from .support.slices import WORKERS


@scenarios(
    "A cached image source gives what was written to its files, in every epoch",
    *(
        Case(
            f"map.source.{kind}.on-{place}",
            f"test_cache_map_{kind}{number}",
            kind=kind,
            place=place,
            samples=10 if kind == "mnist" else None,
        )
        for kind in ("coco", "mnist", "celeba", "manifest", "voc")
        for number, place in ((1, "source"), (2, "map"))
    ),
    Case("map.source.cifar10", "test_cache_map_cifar1", kind="cifar10", place="source", samples=10),
    Case(
        "map.source.cifar100", "test_cache_map_cifar2", kind="cifar100", place="source", samples=10
    ),
)
def test_image_sources(
    engine: Engine, caching: Caching, kind: str, place: Place, samples: int | None
) -> None:
    is_cifar = kind.startswith("cifar")
    sample = cifar_file(caching.data, kind=kind) if is_cifar else getattr(caching.data, kind)()
    cache, expected = caching.cache(), sample.decoded[:samples]
    options = {"num_samples": samples, "decode": True if sample.pixels else None}
    if place == "source":
        pipeline = sample.source(cache=cache, **options)
    else:
        # Doubling by nearest neighbour has one right answer, whatever the image library.
        expected = [{**row, "image": row["image"].repeat(2, 0).repeat(2, 1)} for row in expected]
        resize = Transform.of("Resize", expected[0]["image"].shape[:2], interpolation="nearest")
        pipeline = sample.source(**options).map("image", resize, cache=cache)
    assert_rows(list(chain(*engine.epochs(pipeline, 4))), expected * 4)
    assert_stored(engine, cache, len(expected))


@scenario(
    "map.source.mindrecord",
    "MindRecord is cached like any mappable source (upstream's older test refused it)",
    "test_cache_map_failure6",
    upstream=False,
)
def test_mindrecord(engine: Engine, caching: Caching) -> None:
    cached = caching.of(caching.data.mindrecord())
    cached.assert_cold_then_warm(engine, cached.pipeline(), cached.rows)
    cached.assert_stored(engine)


@scenarios(
    "A cached stream shards by row: shards cover the data and overlap only by padding",
    Case("nomap.basic.shards", "test_cache_nomap_basic6", kind="tfrecord_images"),
    Case("nomap.source.clue.shards", "test_cache_nomap_clue1", kind="clue"),
    Case("nomap.source.csv.shards", "test_cache_nomap_csv1", kind="csv"),
    Case("nomap.source.text.shards", "test_cache_nomap_textfile1", kind="text"),
)
def test_stream_shards(engine: Engine, caching: Caching, kind: str) -> None:
    cached = caching.of(getattr(caching.data, kind)(rows=7), "source")
    ranks = [cached.pipeline(shuffle=None, num_shards=3, shard_id=rank) for rank in range(3)]
    for shards in zip(*(engine.epochs(rank, 4) for rank in ranks), strict=True):
        assert_equal_shards(shards, cached.rows)
    cached.assert_stored(engine)


@scenarios(
    "The size of a cached shard is its padded number of rows",
    Case("nomap.shard-size.on-source", "test_cache_nomap_dataset_size1", place="source"),
    Case("nomap.shard-size.on-map", "test_cache_nomap_dataset_size2", place="map"),
)
def test_shard_size(engine: Engine, caching: Caching, place: Place) -> None:
    cached = caching.of(caching.data.tfrecord_images(rows=3), place)
    shards = [engine.build(cached.pipeline(num_shards=2, shard_id=rank)) for rank in range(2)]
    assert [shard.query("size") for shard in shards] == [2, 2]
    assert_equal_shards([shard.open().read() for shard in shards], cached.rows)


@scenarios(
    "num_samples limits every epoch of a stream with a cached Python map",
    Case("nomap.source.clue.num-samples", "test_cache_nomap_clue2", kind="clue"),
    Case("nomap.source.csv.num-samples", "test_cache_nomap_csv2", kind="csv"),
)
def test_stream_num_samples(engine: Engine, caching: Caching, kind: str) -> None:
    cached = caching.of(getattr(caching.data, kind)())
    pipeline = cached.pipeline(num_samples=2)
    for epoch in engine.epochs(pipeline, 4):
        assert_some(epoch, cached.rows, 2)
    cached.assert_stored(engine)
    assert_some(cached.read_warm(engine, pipeline), cached.rows, 2)


@scenario(
    "nomap.source.text.tokenizer",
    "A PythonTokenizer is cached without being marked as not random",
    "test_cache_nomap_textfile2",
)
def test_tokenizer(engine: Engine, caching: Caching) -> None:
    sample, cache = caching.data.text(), caching.cache()
    tokenizer = Transform.of("PythonTokenizer", Function("split_words", pure=False))
    pipeline = sample.source(num_samples=2).map("text", tokenizer, cache=cache)
    expected = [{"text": np.array(row["text"].split())} for row in sample.rows]
    for epoch in engine.epochs(pipeline, 4):
        assert_some(epoch, expected, 2)
    assert_stored(engine, cache, 6)


@scenarios(
    "Random rows follow their schema, are all stored, and are the same in every pass",
    Case("nomap.basic.random", "test_cache_nomap_basic1", rows=10, passes=4, samples=None),
    Case("nomap.basic.random-samples", "test_cache_nomap_basic2", rows=20, passes=2, samples=20),
    Case(
        "nomap.all-rows-cached",
        "test_cache_nomap_all_rows_cached",
        rows=271,
        passes=1,
        samples=None,
    ),
)
def test_random_source(
    engine: Engine, caching: Caching, rows: int, passes: int, samples: int | None
) -> None:
    cache, schema = caching.cache(), Schema({"image": ("uint8", [9, 7, 3]), "id": ("int64", [4])})
    source = Pipeline.source(
        "Random", rows, schema, num_samples=samples, num_parallel_workers=WORKERS, cache=cache
    )
    cold = engine.read(source.repeat(passes))
    layouts = {(name, str(v.dtype), v.shape) for row in cold for name, v in row.items()}
    assert layouts == {("image", "uint8", (9, 7, 3)), ("id", "int64", (4,))}
    assert len(cold) == rows * passes
    assert engine.cache_stat(cache)["num_mem_cached"] == rows
    first = Counter(map(sort_key, digest(cold[:rows])))
    later = cold[rows:] + engine.read(source)
    for start in range(0, rows * passes, rows):
        assert Counter(map(sort_key, digest(later[start : start + rows]))) == first
