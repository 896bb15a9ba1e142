"""Caches of 1 MiB, and data that is larger."""

from dataclasses import replace

from ..catalog import scenario, scenarios
from ..driver.engine import Engine
from ..protocol.pipeline import Pipeline
from ..samples import Sample
from .support.cached import Caching, Group, both
from .support.checks import raises


def large_images(caching: Caching, group: Group) -> Sample:
    """1.5 MiB once decoded."""
    return caching.images(group, rows=8, size=(256, 256))


def assert_out_of_memory(engine: Engine, pipeline: Pipeline) -> None:
    for _ in range(2):  # what the first run stored must not pass for the whole
        with raises("RuntimeError", "out of memory"):
            engine.read(pipeline)


@scenarios(
    "Rows beyond the size limit spill to disk, and come back unchanged",
    *both("size.spills", "extra_small_size1"),
)
def test_spilling(engine: Engine, caching: Caching, group: Group) -> None:
    cached = caching.of(large_images(caching, group), size=1, spilling=True)
    cached.assert_cold_then_warm(engine, cached.pipeline().repeat(4), cached.rows * 4)
    cached.assert_stored(engine)
    assert engine.cache_stat(cached.cache)["num_disk_cached"] >= 3, "more than 1 MiB is in memory"


@scenario(
    "map.size.recomputes",
    "Without spilling, mappable rows that do not fit are computed again",
    "test_cache_map_extra_small_size2",
)
def test_recomputing(engine: Engine, caching: Caching) -> None:
    cached = caching.of(large_images(caching, "map"), size=1)
    cached.assert_rows(engine.read(cached.pipeline().repeat(4)), cached.rows * 4)
    stat = engine.cache_stat(cached.cache)
    assert stat["num_mem_cached"] <= 5, "more than 1 MiB is in memory"
    assert stat["num_disk_cached"] == 0, "rows were spilled, though spilling is off"


@scenario(
    "nomap.size.large-rows",
    "Without spilling, a stream that does not fit is an error, in every run",
    "test_cache_nomap_extra_small_size2",
)
def test_large_rows(engine: Engine, caching: Caching) -> None:
    assert_out_of_memory(engine, caching.of(large_images(caching, "nomap"), size=1).pipeline())


@scenario(
    "nomap.size.long-file-list",
    "A file that is listed 1000 times counts 1000 times against the limit",
    "test_cache_nomap_long_file_list",
)
def test_long_file_list(engine: Engine, caching: Caching) -> None:
    sample = caching.data.tfrecord_images(rows=3, size=(16, 16), image_format="BMP")
    listed = replace(sample, args=([str(sample.path)] * 1000,))
    assert_out_of_memory(engine, listed.source(cache=caching.cache(size=1)))
