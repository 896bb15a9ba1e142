"""The fused map and batch of tf.data. A scenario runs again with the NUMA setting, if it exists."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..catalog import Case, scenario, scenarios
from ..driver.engine import Engine
from ..goldens.reference import batches
from ..protocol.adapter import Row
from ..protocol.pipeline import Function, Pipeline
from ..protocol.sparse import Sparse
from .support.checks import assert_rows, raises

COLUMNS = {
    "x": np.arange(7),
    "y": np.array([[1, 2, 3]]) * np.arange(7)[:, None],
    "z": 37.0 * np.arange(7),
}
SLICES = Pipeline.source("NumpySlices", COLUMNS, shuffle=False)
SQUARES: list[Row] = [{name: column[n] ** 2 for name, column in COLUMNS.items()} for n in range(7)]
DTYPES = "bool int8 int16 int32 int64 uint8 uint16 float16 float32 float64 bytes"
IDENTITY = Function("identity")


def fused(
    engine: Engine, source: Pipeline, function: Function, size: int, **options: Any
) -> list[Pipeline]:
    pipeline = source.then("map_and_batch", function, size, **options)
    with_numa = pipeline.configured(numa=True)
    return [pipeline, with_numa] if engine.supports(with_numa) else [pipeline]


def numbers(count: int) -> Pipeline:
    return Pipeline.source("range", count)


def generated(values: list[Any], error: str | None = None) -> Pipeline:
    return Pipeline.source("Generator", Function("generate", (values, error)), ["value"])


def value_batches(values: Iterable[Any], size: int, drop: bool = False) -> list[Row]:
    return batches([{"value": np.asarray(value)} for value in values], size, drop)


def check(engine: Engine, pipelines: list[Pipeline], expected: list[Row]) -> None:
    for pipeline in pipelines:
        assert_rows(engine.read(pipeline), expected, f"with settings {pipeline.settings}")


@scenarios(
    "It equals map, then batch, whatever the parallelism; a batch size of 0 is an error",
    *(
        Case(f"map_and_batch.order.{name}", "testMapAndBatch", options=options)
        for name, options in {
            "default": {},
            "one-call": {"num_parallel_calls": 1},
            "two-calls": {"num_parallel_calls": 2},
            "ten-batches": {"num_parallel_batches": 10},
        }.items()
    ),
)
def test_order(engine: Engine, options: dict[str, int]) -> None:
    square = Function("square")
    check(
        engine, fused(engine, SLICES.repeat(28), square, 14, **options), batches(SQUARES * 28, 14)
    )
    check(engine, fused(engine, SLICES.repeat(14), square, 8, **options), batches(SQUARES * 14, 8))
    check(engine, fused(engine, SLICES.then("skip", 7), square, 8, **options), [])
    with raises("Exception", "batch"):
        engine.read(fused(engine, SLICES, square, 0, **options)[0])


@scenarios(
    "The last batch is short unless it is dropped, and the static shape says which",
    Case("map_and_batch.remainder.default", "testMapAndBatchYieldsPartialBatch", drop=None),
    Case("map_and_batch.remainder.kept", "testMapAndBatchPartialBatch", drop=False),
    Case("map_and_batch.remainder.dropped", "testMapAndBatchPartialBatch", drop=True),
)
def test_remainder(engine: Engine, drop: bool | None) -> None:
    pipelines = fused(engine, numbers(10), Function("square_as_vector"), 4, drop_remainder=drop)
    check(engine, pipelines, value_batches(([n * n] for n in range(10)), 4, bool(drop)))
    assert engine.build(pipelines[0]).query("static_shapes") == [[4 if drop else None, 1]]


@scenarios(
    "100 threads that fetch at once get the next 100 whole batches, or the end",
    Case("map_and_batch.threads.whole", "testMapAndBatchParallelGetNext", rows=50000),
    Case(
        "map_and_batch.threads.dropped", "testMapAndBatchParallelGetNextDropRemainder", rows=49999
    ),
)
def test_threads(engine: Engine, rows: int) -> None:
    drop = rows % 100 != 0
    expected = [{"value": batch} for batch in np.arange(rows - rows % 100).reshape(-1, 100)]
    for pipeline in fused(engine, numbers(rows), IDENTITY, 100, drop_remainder=drop):
        reader = engine.open(pipeline)
        for start in range(0, 600, 100):
            fetched = [batch for batch in reader.read_at_once(100) if batch is not None]
            fetched.sort(key=lambda batch: int(batch["value"][0]))
            assert_rows(fetched, expected[start : start + 100], f"round {start // 100}")


@scenario(
    "map_and_batch.sparse",
    "Sparse values batch by gaining a leading index",
    "testMapAndBatchSparse",
)
def test_sparse(engine: Engine) -> None:
    indices, shape = np.array([[row, 0] for row in range(5)]), np.array([5, 1])
    expected: list[Row] = [{"value": Sparse(indices, np.arange(n, n + 5), shape)} for n in (0, 5)]
    check(engine, fused(engine, numbers(10), Function("sparse"), 5), expected)


@scenario(
    "map_and_batch.source-error", "The caller's error has the source's text", "testMapAndBatchFails"
)
def test_source_error(engine: Engine) -> None:
    for pipeline in fused(engine, generated([], error="oops"), IDENTITY, 14):
        with raises("Exception", "oops"):
            engine.read(pipeline)


@scenario(
    "map_and_batch.shape-mismatch",
    "Rows of unequal shapes in one batch are an error",
    "testMapAndBatchShapeMismatch",
)
def test_shape_mismatch(engine: Engine) -> None:
    for pipeline in fused(engine, generated([[1], [2], [3], [[4, 5, 6]]]), IDENTITY, 4):
        with raises("Exception", "shape|number of elements"):
            engine.open(pipeline).read(1)


@scenario(
    "map_and_batch.dropped-reader",
    "Dropping a reader that is still prefetching neither hangs nor crashes",
    "testMapAndBatchImplicitDispose",
)
def test_dropped_reader(engine: Engine) -> None:
    for pipeline in fused(engine, SLICES.repeat(1000), Function("square"), 100):
        reader = engine.open(pipeline.then("prefetch", 5))
        assert_rows(reader.read(3), batches(SQUARES * 43, 100)[:3])
        reader.drop()
    engine.exit()


@scenarios(
    "StopIteration from the function ends the data there, and hides later rows' errors",
    *(
        Case(f"map_and_batch.early-end.{row}", "testMapAndBatchOutOfRangeError", row=row)
        for row in (0, 5, 10, 90, 95, 99)
    ),
)
def test_early_end(engine: Engine, row: int) -> None:
    check(
        engine,
        fused(engine, numbers(100), Function("stop_at", (row,)), 10),
        value_batches(range(row), 10),
    )


@scenarios(
    "Values and their dtype pass through unchanged",
    *(
        Case(f"map_and_batch.dtype.{name}", "testMapAndBatchTypes", dtype=name)
        for name in DTYPES.split()
    ),
)
def test_dtypes(engine: Engine, dtype: str) -> None:
    values = list(np.array([0, 42, 7] if dtype.startswith("u") else [0, 42, -42]).astype(dtype))
    check(
        engine,
        fused(engine, generated(values).repeat(40), IDENTITY, 10),
        value_batches(values * 40, 10),
    )


@scenario("map_and_batch.branches", "The function may branch per row", "testMapAndBatchControlFlow")
def test_branches(engine: Engine) -> None:
    expected = value_batches((n + 1 if n < 50 else n * n for n in range(100)), 10)
    check(engine, fused(engine, numbers(100), Function("increment_or_square", (50,)), 10), expected)


@scenario("map_and_batch.captured", "The function may return a value it captured", upstream=True)
def test_captured(engine: Engine) -> None:
    check(
        engine,
        fused(engine, numbers(10), Function("constant", (42,)), 10),
        value_batches([42] * 10, 10),
    )
