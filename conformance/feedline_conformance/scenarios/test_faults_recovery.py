"""A filler or a server ends half-way. Nothing may hang, pass for complete or be left behind."""

from collections.abc import Callable
from dataclasses import replace

from ..catalog import Case, scenario, scenarios
from ..driver.engine import PROMPT, Engine
from ..fixtures.server import CacheServer
from .support.cached import Cached, Caching, Group
from .support.checks import assert_some, raises, wait_until


def either_source(name: str) -> list[Case]:
    return [
        Case(f"faults.{name}.mappable", group="map"),
        Case(f"faults.{name}.stream", group="nomap"),
    ]


def assert_recovers(engine: Engine, cached: Cached) -> None:
    reader = engine.open(cached.pipeline(), 2)
    for _ in range(2):
        cached.assert_rows(reader.read(deadline=PROMPT), cached.rows, "the next run")
    cached.assert_stored(engine)
    cached.assert_rows(
        cached.read_warm(engine, cached.pipeline()), cached.rows, "the run after that"
    )


@scenarios(
    "When a filler is killed, the next client completes the cache; a live run is undisturbed",
    *either_source("filler-killed"),
)
def test_filler_killed(engines: list[Engine], caching: Caching, group: Group) -> None:
    survivor, filler = engines[0], engines[-1]
    cached, other = caching.of(caching.images(group, rows=40)), caching.of(caching.images(group))
    live = survivor.open(other.pipeline(), 2)
    other.assert_rows(live.read(), other.rows)
    trap = cached.calls.trap("hold")
    filler.build(cached.pipeline()).begin_read()
    wait_until(lambda: cached.calls.count > cached.calls.trap_after, "the fill is under way", 60)
    filler.kill()
    trap.unlink()
    assert_recovers(survivor, cached)
    other.assert_rows(live.read(), other.rows, "the live run")


@scenarios(
    "When a filler's function raises, it gets the error and the next client completes the cache",
    *either_source("filler-raises"),
)
def test_filler_raises(engines: list[Engine], caching: Caching, group: Group) -> None:
    cached = caching.of(caching.images(group, rows=40))
    trap = cached.calls.trap("raise")
    with raises("RuntimeError", "a planned failure"):
        engines[0].read(cached.pipeline())
    trap.unlink()
    assert_recovers(engines[1], cached)


@scenarios(
    "When the first pass stops early, its part never passes for the whole",
    *either_source("filler-stops"),
)
def test_filler_stops(engines: list[Engine], caching: Caching, group: Group) -> None:
    cached = caching.of(caching.images(group, rows=200))
    reader = engines[0].open(cached.pipeline())
    assert_some(reader.read(1), cached.rows, 1)
    reader.stop()
    assert_recovers(engines[1], cached)


@scenario(
    "faults.server-killed",
    "A killed server is a prompt error, leaves no spill file, and restarts with no cleanup",
)
def test_server_killed(
    engine: Engine, own_server: Callable[..., CacheServer], caching: Caching
) -> None:
    server = own_server()
    caching = replace(caching, session=server.create_session())
    spilled = caching.of(caching.images("map", rows=8, size=(256, 256)), size=1, spilling=True)
    spilled.assert_rows(engine.read(spilled.pipeline()), spilled.rows)
    assert engine.cache_stat(spilled.cache)["num_disk_cached"] > 0
    reader = caching.start_endless_read(engine)
    server.kill()
    with raises("RuntimeError", str(server.port)):
        reader.drain(deadline=PROMPT)
    left = [path.name for path in server.spill_dir.rglob("*") if path.is_file()]
    assert not left, f"the killed server left spill files: {left}"
    restarted = replace(caching, session=own_server(port=server.port).create_session())
    assert_recovers(engine, restarted.of(spilled.sample))
