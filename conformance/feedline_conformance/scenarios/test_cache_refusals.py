"""What may not stand below a cache, and bad arguments. Each pipeline has that one fault only."""

from collections.abc import Callable
from typing import Any

from ..catalog import Case, scenario, scenarios
from ..driver.engine import Engine
from ..protocol.pipeline import Function, Pipeline, Transform
from .support.cached import DECODE, Caching, Group, assert_refused, both
from .support.checks import raises

BELOW: dict[str, Callable[[Pipeline], Pipeline]] = {
    "zip": lambda source: source.then("zip", source.then("rename", ["image", "label"], ["a", "b"])),
    "batch": lambda source: source.batch(2),
    "filter": lambda source: source.then("filter", Function("keep_all")),
    "repeat": lambda source: source.repeat(4),
}


@scenarios(
    "A step that a cache cannot stand on is refused by name, before any row",
    *both("refused.zip", "failure2", step="zip"),
    *both("refused.batch", "failure3", step="batch"),
    *both("refused.filter", "failure4", step="filter"),
    Case("map.refused.repeat", "test_cache_map_failure8", group="map", step="repeat"),
)
def test_step_below(engine: Engine, caching: Caching, group: Group, step: str) -> None:
    below = BELOW[step](caching.images(group, image_format="BMP").source())
    cast = Transform.of("TypeCast", "int64")
    assert_refused(engine, below.map("label", cast, cache=caching.cache()), step, "cache")


@scenarios("A random transform in a cached map is refused", *both("refused.random", "failure5"))
def test_random(engine: Engine, caching: Caching, group: Group) -> None:
    decoded = caching.images(group).source().map("image", DECODE)
    cropped = decoded.map("image", Transform.of("RandomCrop", 4), cache=caching.cache())
    assert_refused(engine, cropped.repeat(4), "random", "cache")


@scenarios(
    "A cache below a cache is refused, by a getter too",
    Case("map.refused.nested", "test_cache_map_failure1", group="map", getter="size"),
    Case("nomap.refused.nested", "test_cache_nomap_failure1", group="nomap", getter="batch_size"),
)
def test_nested(engine: Engine, caching: Caching, group: Group, getter: str) -> None:
    cache = caching.cache()
    pipeline = caching.images(group).source(cache=cache).map("image", DECODE, cache=cache).repeat(4)
    assert_refused(engine, pipeline, "nested", "cache")
    with raises("RuntimeError", "nested", "cache"):
        engine.build(pipeline).query(getter)


@scenario(
    "map.refused.generator", "A generator below a cache is refused", "test_cache_map_failure7"
)
def test_generator(engine: Engine, caching: Caching) -> None:
    source = Pipeline.source("Generator", Function("generate", (list(range(64)),)), ["value"])
    pipeline = source.map("value", Function("identity"), cache=caching.cache())
    assert_refused(engine, pipeline, "generator", "cache")


@scenario("map.refused.no-images", "A folder without images is an error", "test_cache_map_no_image")
def test_no_images(engine: Engine, caching: Caching) -> None:
    folder = caching.data.folder()
    (folder / "schema.json").write_text("{}")
    source = Pipeline.source("ImageFolder", str(folder), cache=caching.cache(size=1))
    assert_refused(engine, source.map("image", DECODE).repeat(4))


def bad(name: str, error: str, **arguments: Any) -> Case:
    return Case(
        f"map.arguments.{name}", "test_cache_map_parameter_check", error=error, arguments=arguments
    )


@scenarios(
    "A bad argument is refused at once, by name and with the fitting type of error",
    bad("negative-session", "ValueError", session_id=-1),
    bad("text-session", "TypeError", session_id="1"),
    bad("no-session", "TypeError", session_id=None),
    bad("negative-size", "ValueError", size=-1),
    bad("text-size", "TypeError", size="1"),
    bad("no-size", "TypeError", size=None),
    bad("text-spilling", "TypeError", spilling="illegal"),
    bad("unknown-host", "RuntimeError", hostname="illegal"),
    bad("other-host", "RuntimeError", hostname="127.0.0.2"),
    bad("text-port", "TypeError", port="illegal"),
    bad("digits-port", "TypeError", port="50052"),
    bad("port-0", "ValueError", port=0),
    bad("port-65536", "ValueError", port=65536),
    bad("not-a-cache", "TypeError", cache=True),
)
def test_arguments(engine: Engine, caching: Caching, error: str, arguments: dict[str, Any]) -> None:
    (name,) = arguments
    cache = arguments.get("cache") or caching.cache(**arguments)
    with raises(error, "host" if name == "hostname" else name):
        engine.build(caching.data.image_folder().source(cache=cache))
