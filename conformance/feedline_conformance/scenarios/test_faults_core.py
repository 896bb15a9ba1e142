"""Errors, early ends and caches in one process. Only the last need more than the core."""

from itertools import chain
from pathlib import Path

from ..catalog import Case, scenario, scenarios
from ..driver.engine import PROMPT, Engine
from ..driver.process import EngineError
from ..goldens.reference import batches
from ..protocol.pipeline import Cache, Function
from .support.cached import CallCounter, assert_refused
from .support.checks import assert_reshuffled, assert_rows, raises
from .support.slices import ROWS, WORKERS, source


@scenarios(
    "A function's error reaches the caller promptly, with its text",
    Case("faults.core.error.serial", workers=None),
    Case("faults.core.error.workers", workers=WORKERS),
)
def test_error(engine: Engine, workers: int | None) -> None:
    failing = Function("fail_at", (25,))
    reader = engine.open(source(shuffle=False).map("id", failing, num_parallel_workers=workers))
    with raises("Exception", "a planned failure"):
        reader.read(deadline=PROMPT)


@scenario("faults.core.rows-before-error", "The rows before a failing one arrive before its error")
def test_rows_before_error(engine: Engine) -> None:
    failing = Function("fail_at", (25,))
    with raises("Exception") as caught:
        engine.read(source(shuffle=False).map("id", failing, num_parallel_workers=WORKERS))
    assert_rows(caught[0].rows_before, ROWS[:25], "the rows before the error")


@scenario(
    "faults.core.stop-iteration",
    "StopIteration from a map's function is an error, and does not pass for the end of the data",
)
def test_stop_iteration(engine: Engine) -> None:
    with raises("Exception"):
        engine.read(source(shuffle=False).map("id", Function("stop_at", (39,))))


@scenario("faults.core.in-place", "A map that edits its input in place does not change the source")
def test_in_place(engine: Engine) -> None:
    reader = engine.open(source(shuffle=False).map("value", Function("increment_in_place")), 2)
    for epoch in range(2):
        expected = [{**row, "value": row["value"] + 1} for row in ROWS]
        assert_rows(reader.read(), expected, f"epoch {epoch}")


@scenario("faults.core.two-readers", "Two readers of one dataset do not take each other's rows")
def test_two_readers(engine: Engine) -> None:
    dataset = engine.build(source(shuffle=False).batch(8))
    readers = [dataset.open(), dataset.open()]
    for batch in batches(ROWS, 8):
        for reader in readers:
            assert_rows(reader.read(1), [batch])


@scenario(
    "faults.core.abandoned",
    "After a reader is left in mid-epoch, a new one starts afresh, and the process can exit",
)
def test_abandoned(engine: Engine) -> None:
    mapped = source(shuffle=False).map("id", Function("identity"), num_parallel_workers=WORKERS)
    dataset = engine.build(mapped)
    dropped = dataset.open()
    assert_rows(dropped.read(3), ROWS[:3])
    dropped.drop()
    assert_rows(dataset.open().read(5), ROWS[:5], "the next reader")
    engine.exit()


@scenario("faults.core.bad-shard", "A shard id that is not below the number of shards is an error")
def test_bad_shard(engine: Engine) -> None:
    with raises("Exception"):
        engine.read(source(num_shards=3, shard_id=3))


@scenario(
    "faults.local-cache.warm",
    "A cache in the process computes each row once, though an earlier pass was cut short",
)
def test_local_cache(engine: Engine, tmp_path: Path) -> None:
    calls = CallCounter(tmp_path / "calls")
    dataset = engine.build(source(shuffle=False).map("id", calls.function, cache=Cache()))
    cut_short = dataset.open()
    assert_rows(cut_short.read(3), ROWS[:3])
    cut_short.drop()
    assert_rows(dataset.open().read(), ROWS, "the first whole pass")
    before = calls.count
    assert_rows(dataset.open().read(), ROWS, "the warm pass")
    assert calls.count == before, "the cached map ran again"


@scenario("faults.local-cache.shuffle", "A shuffled source stays shuffled under a cache")
def test_local_shuffle(engine: Engine) -> None:
    pipeline = source(shuffle=True).map("id", Function("identity"), cache=Cache())
    assert_reshuffled(list(chain(*engine.epochs(pipeline, 3))), ROWS, 3)


@scenario("faults.local-cache.random", "Randomness below a cache is refused, or drawn afresh")
def test_local_random(engine: Engine) -> None:
    pipeline = source(shuffle=False).map("value", Function("noise", pure=False), cache=Cache())
    try:
        epochs = engine.epochs(pipeline, 2)
    except EngineError:
        assert_refused(engine, pipeline, "random", "cache", kind="Exception")
    else:
        first, second = ([row["value"].tolist() for row in epoch] for epoch in epochs)
        assert first != second, "the second epoch repeated the random draws of the first"
