"""Order, shuffling and shards. These need only an indexable source, map and batch."""

from itertools import chain
from typing import Any

import numpy as np

from ..catalog import Case, scenario, scenarios
from ..driver.engine import Engine
from ..goldens.reference import batches
from ..protocol.adapter import Row
from ..protocol.pipeline import Function, Pipeline, Transform
from ..samples import SampleData
from .support.checks import assert_equal_shards, assert_golden, assert_reshuffled, assert_rows

COLUMNS = {"id": np.arange(40, dtype=np.int32), "value": np.arange(120, dtype="f4").reshape(40, 3)}
ROWS: list[Row] = [{name: column[n] for name, column in COLUMNS.items()} for n in range(40)]


def source(**options: Any) -> Pipeline:
    return Pipeline.source("NumpySlices", COLUMNS, **options)


@scenarios(
    "Unshuffled rows are mapped and batched in stored order, keeping their dtypes",
    Case("determinism.batches.short-last", drop=False),
    Case("determinism.batches.drop-remainder", drop=True),
)
def test_batches(engine: Engine, drop: bool) -> None:
    pipeline = source(shuffle=False).map("value", Function("double")).batch(16, drop_remainder=drop)
    doubled = [{**row, "value": 2 * row["value"]} for row in ROWS]
    assert_rows(engine.read(pipeline), batches(doubled, 16, drop))


@scenario("determinism.reshuffle", "Each shuffled epoch has every row once, in an order of its own")
def test_reshuffle(engine: Engine) -> None:
    assert_reshuffled(list(chain(*engine.epochs(source(shuffle=True), 3))), ROWS, 3)


@scenario("determinism.seed", "A seed fixes the series of orders, and another seed changes it")
def test_seed(engine: Engine) -> None:
    first, again, other = (
        list(chain(*engine.epochs(source(shuffle=True).seeded(seed), 2))) for seed in (7, 7, 8)
    )
    assert_rows(again, first, "the second run under one seed")
    assert_reshuffled(first + other, ROWS, 4)


@scenario("determinism.workers", "Under a seed, the number of workers changes nothing")
def test_workers(engine: Engine) -> None:
    one, two = (
        engine.read(
            source(shuffle=True).map("id", Function("identity"), num_parallel_workers=count)
        )
        for count in (1, 2)
    )
    assert_reshuffled(one, ROWS, 1)
    assert_rows(two, one, "two workers against one")


@scenarios(
    "In every epoch, shards are equally long, cover the data and overlap only by padding",
    Case("determinism.shards.in-order", shuffle=False),
    Case("determinism.shards.shuffled", shuffle=True),
)
def test_shards(engine: Engine, shuffle: bool) -> None:
    ranks = [engine.epochs(source(shuffle=shuffle, num_shards=3, shard_id=n), 2) for n in range(3)]
    for shards in zip(*ranks, strict=True):
        assert_equal_shards(shards, ROWS)


@scenario("determinism.size", "The size that a dataset reports is the number of rows it yields")
def test_size(engine: Engine) -> None:
    dataset = engine.build(source(num_shards=3, shard_id=2).batch(4))
    assert (dataset.query("size"), len(dataset.open().read())) == (4, 4)


@scenario("determinism.cifar-golden", "CIFAR-10, cast, transposed and batched, equals its golden")
def test_cifar_golden(engine: Engine, sample_data: SampleData) -> None:
    labelled = sample_data.cifar10().source().map("label", Transform.of("TypeCast", "int32"))
    pipeline = labelled.map("image", Transform.of("HWC2CHW")).batch(5)
    assert_golden(engine.read(pipeline), "cifar_batches")
