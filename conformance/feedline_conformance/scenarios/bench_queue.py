"""The queue benchmarks. pytest collects this file only when it is named, as `bench` does."""

import msgspec
import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from ..benchmarks.calibration import loop_seconds, reference_seconds
from ..benchmarks.rounds import Calibrated, summarize
from ..benchmarks.trial import run_trial
from ..benchmarks.workloads import WORKLOADS, Workload
from ..catalog import scenario
from ..driver.engine import Engine


@pytest.mark.parametrize(
    "workload",
    [
        pytest.param(one, id=one.id, marks=scenario(one.id, one.situation.description))
        for one in WORKLOADS
    ],
)
def test_queue(
    engine: Engine, workload: Workload, benchmark: BenchmarkFixture, request: pytest.FixtureRequest
) -> None:
    rounds: list[Calibrated] = []

    def calibrate() -> tuple[tuple[float, float], dict[str, object]]:
        """In this process, where nothing that the engine leaves running can hold the GIL."""
        return (reference_seconds(workload), loop_seconds()), {}

    def measure(reference: float, loop: float) -> None:
        rounds.append(Calibrated(engine.apply(run_trial, workload), reference, loop))

    engine.apply(run_trial, workload)  # pays for imports and compilation
    benchmark.group = workload.situation.name
    count = request.config.getoption("benchmark_min_rounds")
    benchmark.pedantic(measure, setup=calibrate, rounds=count)  # type: ignore[no-untyped-call]
    measurement = msgspec.to_builtins(summarize(workload, rounds))
    benchmark.extra_info.update(measurement)
    request.node.user_properties.append(("measurement", measurement))
