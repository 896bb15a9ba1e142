"""Short benchmarks. They report rates and check row counts; no rate makes them fail."""

from collections.abc import Callable

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from ..catalog import scenario
from ..driver.engine import Engine
from ..protocol.pipeline import Pipeline
from ..samples import SampleData
from .support.cached import Caching
from .support.cifar import BATCH_SIZE, training_batches

#: A file of the real size, which is the only size that some readers take.
CIFAR = 10_000
BATCHES = CIFAR // BATCH_SIZE
ROWS = BATCHES * BATCH_SIZE

Measure = Callable[[Callable[[], int]], None]


@pytest.fixture
def measure(benchmark: BenchmarkFixture, request: pytest.FixtureRequest) -> Measure:
    """Time a call that consumes an epoch and returns its number of batches."""

    def run(epoch: Callable[[], int]) -> None:
        batches = benchmark.pedantic(epoch, rounds=5, warmup_rounds=1)  # type: ignore[no-untyped-call]
        assert batches == BATCHES, f"{batches} whole batches, expected {BATCHES}"
        if benchmark.stats:
            rate = benchmark.extra_info["rows_per_second"] = ROWS / benchmark.stats["median"]
            request.node.user_properties.append(("rows_per_second", rate))

    return run


def epochs_of(engine: Engine, pipeline: Pipeline) -> Callable[[], int]:
    return engine.open(pipeline, epochs=-1).drain


@scenario("benchmark.iterate", "CIFAR-10, shuffled and normalized, from an iterator")
def test_iterate(engine: Engine, sample_data: SampleData, measure: Measure) -> None:
    measure(epochs_of(engine, training_batches(sample_data.cifar10(CIFAR).source(shuffle=True))))


@scenario("benchmark.device-queue", "CIFAR-10, produced into a device queue and consumed")
def test_device_queue(engine: Engine, sample_data: SampleData, measure: Measure) -> None:
    pipeline = training_batches(sample_data.cifar10(CIFAR).source(shuffle=True)).then("device_que")
    queue = engine.send(pipeline, epochs=-1)
    measure(lambda: queue.drain(BATCHES) // BATCH_SIZE)


@scenario("benchmark.warm-cache", "CIFAR-10, shuffled and normalized, from a warm cache")
def test_warm_cache(engine: Engine, caching: Caching, measure: Measure) -> None:
    source = caching.data.cifar10(CIFAR).source(shuffle=True, cache=caching.cache())
    measure(epochs_of(engine, training_batches(source)))


@scenario("benchmark.text", "Short text lines, uncached")
def test_text(engine: Engine, sample_data: SampleData, measure: Measure) -> None:
    measure(epochs_of(engine, sample_data.text(ROWS).source().batch(BATCH_SIZE)))


@scenario("benchmark.warm-text", "Short text lines, from a warm cache")
def test_warm_text(engine: Engine, caching: Caching, measure: Measure) -> None:
    source = caching.data.text(ROWS).source(cache=caching.cache())
    measure(epochs_of(engine, source.batch(BATCH_SIZE)))
