"""Order, batches, shuffling and shards. These need only an indexable source, map and batch."""

from itertools import chain

import numpy as np

from ..catalog import Case, scenario, scenarios
from ..driver.engine import Engine
from ..goldens.reference import batches
from ..protocol.pipeline import Function, Pipeline, Transform
from ..samples import SampleData
from .support.checks import (
    assert_equal_shards,
    assert_golden,
    assert_passes,
    assert_reshuffled,
    assert_rows,
    row_numbers,
)
from .support.cifar import cifar_file
from .support.slices import ROWS, WORKERS, rows_of, source, unbatched

DTYPES = "bool int8 int16 int32 int64 uint8 float16 float32 float64"


@scenario("determinism.order", "Every unshuffled epoch gives the rows as they are stored")
def test_order(engine: Engine) -> None:
    assert_rows(list(chain(*engine.epochs(source(shuffle=False), 3))), ROWS * 3)


@scenarios(
    "Unshuffled rows are mapped and batched in stored order, keeping their dtypes",
    Case("determinism.batches.short-last", drop=False),
    Case("determinism.batches.drop-remainder", drop=True),
)
def test_batches(engine: Engine, drop: bool) -> None:
    pipeline = source(shuffle=False).map("value", Function("double")).batch(16, drop_remainder=drop)
    doubled = [{**row, "value": 2 * row["value"]} for row in ROWS]
    assert_rows(engine.read(pipeline), batches(doubled, 16, drop))


@scenarios(
    "No batch is empty, a full one is never dropped, and none spans two epochs",
    Case("determinism.batch-size.one", size=1),
    Case("determinism.batch-size.divides", size=8),
    Case("determinism.batch-size.one-over", size=13),
    Case("determinism.batch-size.above-all", size=64),
)
def test_batch_sizes(engine: Engine, size: int) -> None:
    for drop in (False, True):
        for epoch in engine.epochs(source(shuffle=False).batch(size, drop_remainder=drop), 2):
            assert_rows(epoch, batches(ROWS, size, drop), f"with drop_remainder={drop}")


@scenario("determinism.dtypes", "Every numeric dtype passes through a batch, to its extreme values")
def test_dtypes(engine: Engine) -> None:
    def extremes(dtype: np.dtype) -> list[object]:
        if dtype.kind == "b":
            return [False, True, True]
        limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
        return [limits.min, limits.max, 1]

    columns = {name: np.array(extremes(np.dtype(name)), name) for name in DTYPES.split()}
    pipeline = Pipeline.source("NumpySlices", columns, shuffle=False).batch(2)
    assert_rows(engine.read(pipeline), batches(rows_of(columns), 2))


@scenario("determinism.map-chain", "Maps apply in the order given, each to its own column")
def test_map_chain(engine: Engine) -> None:
    first = source(shuffle=False).map("value", Function("add", (1,)), Function("double"))
    pipeline = first.map("id", Function("double")).map("value", Function("add", (3,)))
    expected = [{"id": row["id"] + row["id"], "value": 2 * row["value"] + 5} for row in ROWS]
    assert_rows(engine.read(pipeline), expected)


@scenario("determinism.reshuffle", "Each shuffled epoch has every row once, in an order of its own")
def test_reshuffle(engine: Engine) -> None:
    assert_reshuffled(list(chain(*engine.epochs(source(shuffle=True), 3))), ROWS, 3)


@scenario(
    "determinism.shuffled-batches",
    "Rows are shuffled before they are batched, whole, and meet other rows in each epoch",
)
def test_shuffled_batches(engine: Engine) -> None:
    epochs = [unbatched(epoch) for epoch in engine.epochs(source(shuffle=True).batch(20), 3)]
    orders = assert_passes(list(chain(*epochs)), ROWS, 3)
    halves = {frozenset([frozenset(order[:20]), frozenset(order[20:])]) for order in orders}
    assert len(halves) == 3, "two epochs put the same rows together"


@scenario("determinism.seed", "A seed fixes the series of orders, and another seed changes it")
def test_seed(engine: Engine) -> None:
    first, again, other = (
        list(chain(*engine.epochs(source(shuffle=True).seeded(seed), 2))) for seed in (7, 7, 1000)
    )
    assert_rows(again, first, "the second run under one seed")
    assert_reshuffled(first + other, ROWS, 4)


@scenarios(
    "Runs under consecutive seeds share no epoch's order",
    Case("determinism.next-seed.whole", options={}),
    Case("determinism.next-seed.shard", options={"num_shards": 2, "shard_id": 0}),
)
def test_next_seed(engine: Engine, options: dict[str, int]) -> None:
    runs = [engine.epochs(source(shuffle=True, **options).seeded(seed), 2) for seed in (7, 8)]
    orders = {tuple(row_numbers(epoch, ROWS)) for epoch in chain(*runs)}
    assert len(orders) == 4, f"two epochs under seeds 7 and 8 had only {len(orders)} order(s)"


@scenario("determinism.processes", "A seed gives the same series of orders in another process")
def test_processes(engines: list[Engine]) -> None:
    here, there = (list(chain(*one.epochs(source(shuffle=True), 2))) for one in engines[:2])
    assert_reshuffled(here, ROWS, 2)
    assert_rows(there, here, "another process")


@scenario("determinism.workers", "Under a seed, the number of workers changes nothing")
def test_workers(engine: Engine) -> None:
    one, several = (
        engine.read(
            source(shuffle=True).map("id", Function("identity"), num_parallel_workers=count)
        )
        for count in (1, WORKERS)
    )
    assert_reshuffled(one, ROWS, 1)
    assert_rows(several, one, f"{WORKERS} workers against one")


@scenario("determinism.slow-rows", "Rows keep their order when workers finish out of turn")
def test_slow_rows(engine: Engine) -> None:
    mapped = source(shuffle=False).map("id", Function("lag", (16,)), num_parallel_workers=WORKERS)
    assert_rows(engine.read(mapped.batch(4)), batches(ROWS, 4))


@scenario(
    "determinism.fresh-draws",
    "Draws from NumPy's global generator are repeated by no other worker and in no other epoch",
)
def test_fresh_draws(engine: Engine) -> None:
    zeros = Pipeline.source("NumpySlices", {"value": np.zeros((40, 16), np.int32)}, shuffle=False)
    noisy = zeros.map("value", Function("noise", pure=False), num_parallel_workers=WORKERS)
    draws = {row["value"].tobytes() for row in chain(*engine.epochs(noisy, 2))}
    assert len(draws) == 80, f"80 rows got {len(draws)} different draws"


@scenarios(
    "In every epoch, shards cover the data and overlap at most by padding",
    Case("determinism.shards.in-order", shuffle=False),
    Case("determinism.shards.shuffled", shuffle=True),
)
def test_shards(engine: Engine, shuffle: bool) -> None:
    ranks = [engine.epochs(source(shuffle=shuffle, num_shards=3, shard_id=n), 2) for n in range(3)]
    for shards in zip(*ranks, strict=True):
        lengths = [len(shard) for shard in shards]
        assert set(lengths) <= {13, 14}, f"the shards have {lengths} rows, expected 13 or 14 each"
        lost = sorted(set(range(40)) - set(row_numbers(list(chain(*shards)), ROWS)))
        assert not lost, f"the shards overlap, and none has rows {lost[:10]}"


@scenarios(
    "Shards are equally long, so that no rank waits for a step that another never takes",
    Case("determinism.shards.divisible", count=4),
    Case("determinism.shards.padded", count=3),
)
def test_equal_shards(engine: Engine, count: int) -> None:
    shards = [source(shuffle=True, num_shards=count, shard_id=n) for n in range(count)]
    assert_equal_shards([engine.read(shard) for shard in shards], ROWS)


@scenario("determinism.shards.redealt", "A shuffled shard gets other rows in each epoch")
def test_redealt(engine: Engine) -> None:
    epochs = engine.epochs(source(shuffle=True, num_shards=2, shard_id=1), 3)
    hands = {frozenset(row_numbers(epoch, ROWS)) for epoch in epochs}
    assert len(hands) == 3, f"3 epochs dealt {len(hands)} set(s) of rows"


@scenario("determinism.size", "The size that a dataset reports is the number of rows it yields")
def test_size(engine: Engine) -> None:
    dataset = engine.build(source(num_shards=3, shard_id=2).batch(4))
    assert (dataset.query("size"), len(dataset.open().read())) == (4, 4)


@scenario("determinism.cifar-golden", "CIFAR-10, cast, transposed and batched, equals its golden")
def test_cifar_golden(engine: Engine, sample_data: SampleData) -> None:
    labelled = cifar_file(sample_data).source().map("label", Transform.of("TypeCast", "int32"))
    pipeline = labelled.map("image", Transform.of("HWC2CHW")).batch(5)
    assert_golden(engine.read(pipeline), "cifar_batches")


@scenario(
    "determinism.shuffle-mixes",
    "A shuffle of an indexable source moves rows across all of it, not only among neighbours",
)
def test_shuffle_mixes(engine: Engine) -> None:
    columns = {"id": np.arange(600)}
    rows = engine.read(Pipeline.source("NumpySlices", columns, shuffle=True))
    (order,) = assert_passes(rows, rows_of(columns))
    # A uniform shuffle moves a row by 200 places on average, with a standard deviation of 5.
    moved = np.abs(order - columns["id"]).mean()
    assert moved > 150, f"rows stay near where they are stored: {moved:.0f} of 600 places away"
