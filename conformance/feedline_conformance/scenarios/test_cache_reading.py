"""A cache gives the rows that were written, wherever it stands and however it is set."""

from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np

from ..catalog import Case, scenario, scenarios
from ..driver.engine import Engine
from ..fixtures.server import CacheServer
from ..goldens.digest import digest, sort_key
from ..protocol.pipeline import Function, Sampler, Transform
from .support.cached import Caching, Group, Place, assert_stored, both
from .support.checks import assert_any_order, assert_close, assert_golden, assert_reshuffled, raises
from .support.slices import WORKERS


@scenarios(
    "Decoded images equal the golden, cold and warm, and the warm run computes nothing",
    Case("map.basic.on-source", "test_cache_map_basic1", place="source"),
    Case("map.basic.on-map", "test_cache_map_basic2", place="map"),
)
def test_golden(engine: Engine, caching: Caching, place: Place) -> None:
    cached = caching.of(caching.data.image_folder(), place)
    pipeline = cached.pipeline().repeat(4)
    assert_golden(engine.read(pipeline), "decoded_images")
    cached.assert_stored(engine)
    assert_golden(cached.read_warm(engine, pipeline), "decoded_images")


@scenario("map.basic.jpeg", "Cached JPEG images equal those that the engine decodes uncached")
def test_jpeg(engine: Engine, caching: Caching) -> None:
    cached = caching.of(caching.data.image_folder(size=(24, 32), image_format="JPEG"))
    uncached = engine.read(cached.pipeline(cached=False))
    assert [row["image"].shape for row in uncached] == [(24, 32, 3)] * 6
    cached.assert_cold_then_warm(engine, cached.pipeline(), uncached)


@scenarios(
    "A cached source with no step above it gives its rows and stores each once",
    *both("basic.source-alone", "basic5", "basic8"),
)
def test_source_alone(engine: Engine, caching: Caching, group: Group) -> None:
    cached = caching.of(caching.images(group), "source")
    cached.assert_cold_then_warm(
        engine, cached.sample.source(cache=cached.cache), cached.sample.rows
    )
    cached.assert_stored(engine)


@scenario(
    "map.basic.getters-first",
    "Asking for size and shapes first changes nothing",
    "test_cache_map_basic3",
)
def test_getters_first(engine: Engine, caching: Caching) -> None:
    cached = caching.of(caching.data.image_folder(), "source")
    dataset = engine.build(cached.pipeline(repeat_below=4))
    assert (dataset.query("size"), dataset.query("shapes")) == (24, [[6, 8, 3], []])
    cached.assert_rows(dataset.open().read(), cached.rows * 4)
    cached.assert_stored(engine)


@scenario(
    "map.basic.random-above",
    "A random transform above a cache is allowed, and draws afresh in every pass",
    "test_cache_map_basic4",
)
def test_random_above(engine: Engine, caching: Caching) -> None:
    cached = caching.of(caching.data.image_folder(), "source")
    rows = engine.read(cached.pipeline().map("image", Transform.of("RandomCrop", (3, 4))).repeat(4))
    for number, (row, written) in enumerate(zip(rows, cached.rows * 4, strict=True)):
        windows = np.lib.stride_tricks.sliding_window_view(written["image"], (3, 4, 3))
        assert (windows == row["image"]).all(axis=(3, 4, 5)).any(), f"row {number} is no crop"
    passes = {tuple(map(sort_key, digest(rows[start : start + 6]))) for start in range(0, 24, 6)}
    assert len(passes) == 4, "passes repeated the same crops"
    cached.assert_stored(engine)


@scenario(
    "nomap.basic.statistics",
    "A cached stream gives its rows, and the statistics count them and their size",
    "test_cache_nomap_basic3",
)
def test_statistics(engine: Engine, caching: Caching) -> None:
    cached = caching.of(caching.data.tfrecord_images(size=(32, 32), image_format="BMP"), "source")
    cached.assert_cold_then_warm(engine, cached.pipeline().repeat(4), cached.rows * 4)
    stat, row_bytes = engine.cache_stat(cached.cache), len(cached.sample.rows[0]["image"])
    assert (stat["num_mem_cached"], stat["num_disk_cached"]) == (6, 0)
    assert row_bytes <= stat["avg_cache_sz"] < 2 * row_bytes


@scenario(
    "nomap.basic.unused-statistics",
    "A cache that no pipeline has used has no statistics, and says so",
    "test_cache_nomap_basic9",
)
def test_unused_statistics(engine: Engine, caching: Caching) -> None:
    with raises("RuntimeError"):
        engine.cache_stat(caching.cache())


@scenarios(
    "A shuffled, cached stream gives every row once per pass, in a new order each time "
    "(upstream only counts the rows)",
    Case("nomap.basic.shuffled-map", "test_cache_nomap_basic4", place="map", shuffle="global"),
    Case("nomap.basic.default-shuffle", "test_cache_nomap_basic5", place="source", shuffle=None),
    Case(
        "nomap.basic.shuffled-source", "test_cache_nomap_basic7", place="source", shuffle="global"
    ),
    upstream=False,
)
def test_shuffled(engine: Engine, caching: Caching, place: Place, shuffle: str | None) -> None:
    cached = caching.of(caching.data.tfrecord_images(rows=20), place)
    pipeline = cached.pipeline(shuffle=shuffle).repeat(4)
    assert_reshuffled(engine.read(pipeline), cached.rows, 4)
    assert_reshuffled(cached.read_warm(engine, pipeline), cached.rows, 4)
    cached.assert_stored(engine)


@scenarios(
    "Workers, connections and prefetch size change no row",
    *both("workers", "parallel_workers", place="map", workers=WORKERS, options={}),
    *(
        case
        for option in ("num_connections", "prefetch_size")
        for value, place in ((1, "map"), (100, "source"))
        for case in both(
            f"{option.replace('_', '-')}.{value}",
            f"{option}_{value}",
            place=place,
            workers=None,
            options={option: value},
        )
    ),
)
def test_client_options(
    engine: Engine,
    caching: Caching,
    group: Group,
    place: Place,
    workers: int | None,
    options: dict[str, Any],
) -> None:
    cached = caching.of(caching.images(group), place, **options)
    cached.assert_cold_then_warm(
        engine, cached.pipeline(workers=workers).repeat(4), cached.rows * 4
    )
    cached.assert_stored(engine)


@scenarios(
    "The server's number of workers changes no row",
    *both("server-workers.1", "server_workers_1", place="map", workers=1),
    *both("server-workers.100", "server_workers_100", place="source", workers=100),
)
def test_server_workers(
    engine: Engine,
    own_server: Callable[..., CacheServer],
    caching: Caching,
    group: Group,
    place: Place,
    workers: int,
) -> None:
    caching = Caching(own_server(workers=workers).create_session(), caching.data)
    cached = caching.of(caching.images(group), place)
    cached.assert_cold_then_warm(engine, cached.pipeline().repeat(4), cached.rows * 4)


@scenarios(
    "A sampler written in Python orders cached rows as it does uncached ones",
    Case("map.python-sampler.on-source", "test_cache_map_python_sampler1", place="source"),
    Case("map.python-sampler.on-map", "test_cache_map_python_sampler2", place="map"),
)
def test_python_sampler(engine: Engine, caching: Caching, place: Place) -> None:
    cached = caching.of(caching.data.image_folder(), place)
    pipeline = cached.pipeline(shuffle=None, sampler=Sampler(Function("backwards"))).repeat(4)
    cached.assert_cold_then_warm(engine, pipeline, cached.rows[::-1] * 4)


@scenarios(
    "Repeats on both sides of a map multiply",
    Case("map.nested-repeat", "test_cache_map_nested_repeat", group="map", place="source"),
    Case("nomap.nested-repeat", "test_cache_nomap_nested_repeat", group="nomap", place="map"),
)
def test_nested_repeat(engine: Engine, caching: Caching, group: Group, place: Place) -> None:
    cached = caching.of(caching.images(group), place)
    cached.assert_cold_then_warm(engine, cached.pipeline(repeat_below=4).repeat(2), cached.rows * 8)


@scenario(
    "nomap.repeat-count",
    "A repeat below a cache is reported and carried out",
    "test_cache_nomap_get_repeat_count",
)
def test_repeat_count(engine: Engine, caching: Caching) -> None:
    cached = caching.of(caching.data.tfrecord_images())
    dataset = engine.build(cached.pipeline(repeat_below=4))
    assert dataset.query("repeat_count") == 4
    cached.assert_rows(dataset.open().read(), cached.rows * 4)


@scenarios(
    "Python callables that are marked as not random are cached; an unmarked one is refused",
    Case(
        "nomap.python.arithmetic",
        "test_cache_nomap_pyfunc_lambda",
        unmarked=[Function("double", pure=False)],
    ),
    Case(
        "nomap.python.one-unmarked",
        "test_cache_nomap_pyfunc_function",
        unmarked=[Function("double"), Function("add", (-1,), pure=False)],
    ),
)
def test_python_callables(engine: Engine, caching: Caching, unmarked: list[Function]) -> None:
    sample, cache = caching.data.tfrecord_numbers(12), caching.cache()
    marked = sample.source().map("scalars", Function("double"), Function("add", (-1,)), cache=cache)
    expected = [{"scalars": 2 * row["scalars"] - 1} for row in sample.rows]
    assert_any_order(list(chain(*engine.epochs(marked, 2))), expected * 2)
    assert_stored(engine, cache, 12)
    with raises("RuntimeError", "random", "cache"):
        engine.read(sample.source().map("scalars", *unmarked, cache=caching.cache()))


@scenario(
    "nomap.python.pil-transforms",
    "Transforms of PIL images are cached, unless one of them is random",
    "test_cache_nomap_pyfunc_builtin",
)
def test_pil_transforms(engine: Engine, caching: Caching) -> None:
    sample, cache = caching.data.tfrecord_images(), caching.cache()
    decode, to_tensor = Transform.of("Decode", to_pil=True), Transform.of("ToTensor")
    expected = [
        {**row, "image": row["image"].transpose(2, 0, 1) / np.float32(255)}
        for row in sample.decoded
    ]
    rows = engine.read(sample.source().map("image", decode, to_tensor, cache=cache).repeat(2))
    rows.sort(key=lambda row: row["label"].item())
    assert_close(rows, [row for row in expected for _ in range(2)])
    assert_stored(engine, cache, 6)
    crop = Transform.of("RandomCrop", 4)
    with raises("RuntimeError", "random", "cache"):
        engine.read(sample.source().map("image", decode, crop, to_tensor, cache=caching.cache()))
