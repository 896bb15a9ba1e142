"""Epochs over a cache, and the ways in which they end."""

from collections.abc import Callable
from dataclasses import replace

from ..catalog import Case, scenario, scenarios
from ..driver.engine import PROMPT, Engine, Reader
from ..fixtures.server import CacheServer
from .support.cached import Cached, Caching, Group, Place, both
from .support.checks import assert_some, raises


def read_five_epochs(reader: Reader, cached: Cached, passes: int = 1) -> None:
    for epoch in range(5):
        cached.assert_rows(reader.read(), cached.rows * passes, f"epoch {epoch}")


@scenarios(
    "An iterator gives as many whole epochs as it was asked for, and no more",
    *both("epochs.counted", "epoch_ctrl1", place="source", below=1),
    Case(
        "nomap.epochs.repeat-below",
        "test_cache_nomap_epoch_ctrl4",
        group="nomap",
        place="map",
        below=2,
    ),
)
def test_counted(engine: Engine, caching: Caching, group: Group, place: Place, below: int) -> None:
    cached = caching.of(caching.images(group), place)
    reader = engine.open(cached.pipeline(repeat_below=below), 5)
    read_five_epochs(reader, cached, below)
    with raises("RuntimeError"):
        reader.read(1, deadline=PROMPT)


@scenarios(
    "An endless iterator can be stopped between epochs, and leaves its cache full",
    *both("epochs.stopped", "epoch_ctrl2"),
)
def test_stopped(engine: Engine, caching: Caching, group: Group) -> None:
    cached = caching.of(caching.images(group))
    reader = engine.open(cached.pipeline(), -1)
    read_five_epochs(reader, cached)
    reader.stop()
    cached.assert_rows(cached.read_warm(engine, cached.pipeline()), cached.rows)


@scenarios(
    "An endless iterator that is never stopped lets the process exit",
    *both("epochs.abandoned", "epoch_ctrl3"),
)
def test_abandoned(engine: Engine, caching: Caching, group: Group) -> None:
    cached = caching.of(caching.images(group), "source")
    read_five_epochs(engine.open(cached.pipeline().repeat(2), -1), cached, 2)
    engine.exit()


@scenarios(
    "Cached rows reach a device queue, whose endless producer lets the process exit",
    *both("to-device", "to_device"),
)
def test_to_device(engine: Engine, caching: Caching, group: Group) -> None:
    cached = caching.of(caching.images(group))
    queue = engine.send(cached.pipeline().repeat(4).then("to_device"), -1)
    by_position = [{"0": row["image"], "1": row["label"]} for row in cached.rows]
    cached.assert_rows(queue.get(30), by_position * 5)
    engine.exit()


@scenario(
    "nomap.interrupted",
    "An iterator stopped in mid-epoch raises; a new one gets every row, and all are stored",
    "test_cache_nomap_interrupt_and_rerun",
)
def test_interrupted(engine: Engine, caching: Caching) -> None:
    cached = caching.of(caching.data.text(rows=10000), "source")
    dataset = engine.build(cached.sample.source(cache=cached.cache))
    reader = dataset.open(-1)
    assert_some(reader.read(10), cached.rows, 10)
    reader.stop()
    with raises("Exception"):
        reader.read(1, deadline=PROMPT)
    reader = dataset.open(2)
    cached.assert_rows(reader.read() + reader.read(), cached.rows * 2)
    assert engine.cache_stat(cached.cache)["num_mem_cached"] == 10000


@scenario(
    "nomap.session-destroyed",
    "Destroying a session in mid-run is a prompt error for its readers, and for no others",
    "test_cache_nomap_session_destroy",
)
def test_session_destroyed(engine: Engine, caching: Caching) -> None:
    doomed = replace(caching, session=caching.session.server.create_session())
    bystander = caching.of(caching.data.text())
    other_reader = engine.open(bystander.pipeline(), 2)
    bystander.assert_rows(other_reader.read(), bystander.rows)
    reader = doomed.start_endless_read(engine)
    doomed.session.destroy()
    with raises("RuntimeError", "session|cache"):
        reader.drain(deadline=PROMPT)
    bystander.assert_rows(other_reader.read(), bystander.rows, "another session")


@scenario(
    "nomap.server-stopped",
    "Stopping the server in mid-run is a prompt error that names its port",
    "test_cache_nomap_server_stop",
)
def test_server_stopped(
    engine: Engine, own_server: Callable[..., CacheServer], caching: Caching
) -> None:
    server = own_server()
    reader = Caching(server.create_session(), caching.data).start_endless_read(engine)
    server.admin("--stop")
    with raises("RuntimeError", str(server.port), "unreachable"):
        reader.drain(deadline=PROMPT)
