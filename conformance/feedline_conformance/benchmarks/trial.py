"""One timed round of a workload. It runs in the engine's process, so no message is on the clock."""

import time
from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from ..protocol.adapter import Adapter, Unsupported
from ..protocol.pipeline import Function, Pipeline
from .workloads import DEPTHS, ROW_SHAPE, Workload

#: Takes the next batch's columns.
Get = Callable[[], Collection[Any]]


@dataclass(frozen=True)
class Timing:
    """Seconds. The first batch pays for start-up, so it counts only in `first_batch`."""

    first_batch: float
    waits: list[float]
    elapsed: float
    #: How long the consumer waited for the end, in the situations that are about it.
    end: float | None


@dataclass(frozen=True)
class Trial:
    timing: Timing
    device_queue: bool
    depth: int | None


@cache
def images(rows: int) -> np.ndarray:
    return np.random.default_rng(0).integers(0, 256, (rows, *ROW_SHAPE), np.uint8)


def run_trial(engine: type[Adapter], workload: Workload) -> Trial:
    with closing(engine()) as adapter:
        try:
            dataset, device_queue, depth = _build(adapter, workload, pause_per_row=False)
        except Unsupported:  # DataLoader, for one, cannot map whole batches
            dataset, device_queue, depth = _build(adapter, workload, pause_per_row=True)

        def start() -> Get:
            if device_queue:
                return adapter.send(dataset, 1)
            batches = iter(adapter.open(dataset, 1))
            return lambda: adapter.convert(next(batches)).values()

        return Trial(consume(workload, start, adapter.close), device_queue, depth)


def _build(
    adapter: Adapter, workload: Workload, pause_per_row: bool
) -> tuple[Any, bool, int | None]:
    """The dataset, whether it ends in a device queue, and the depth if that could be set."""

    def first_supported(*choices: Pipeline) -> Pipeline:
        return next((one for one in choices if not one.lacks(adapter.capabilities)), choices[-1])

    situation, size, rows = workload.situation, workload.batch_size, workload.rows_sent
    columns = {"id": np.arange(rows), "image": images(rows)}
    # Shuffled batches must be gathered; unshuffled ids tell the producer when to pause.
    source = Pipeline.source("NumpySlices", columns, shuffle=not situation.producer_pause)
    batches = source.batch(size)
    if situation.producer_pause:
        pause = Function("pause", (situation.producer_pause, situation.burst * size))
        below = source if pause_per_row else batches
        # One worker: several would sleep side by side, and so shorten the pause.
        paused = first_supported(
            below.map("id", pause, num_parallel_workers=1), below.map("id", pause)
        )
        batches = paused.batch(size) if pause_per_row else paused
    deep = first_supported(
        batches.configured(prefetch_size=workload.depth),
        batches.then("prefetch", workload.depth),
        batches,
    )
    if deep is batches and workload.depth != DEPTHS[0]:
        raise Unsupported("a choice of queue depth")
    sends = type(adapter).send is not Adapter.send
    whole = first_supported(deep.then("device_que"), deep) if sends else deep
    if missing := whole.lacks(adapter.capabilities):
        raise Unsupported(", ".join(missing))
    return adapter.build(whole), whole is not deep, None if deep is batches else workload.depth


def consume(workload: Workload, start: Callable[[], Get], release: Callable[[], None]) -> Timing:
    """Play the consumer, and check that whole batches arrive."""
    situation, clock = workload.situation, time.perf_counter
    started = clock()
    get = start()
    rows = _length(get())
    first = clock()
    waits: list[float] = []
    for number in range(workload.batches_taken - 1):
        if situation.consumer_pause:
            time.sleep(situation.consumer_pause)
        elif situation.prefilled and number % workload.depth == 0:
            # No adapter tells when its queue is full: allow up to 1 ms for each place.
            time.sleep(0.002 + workload.depth * min(first - started, 0.001))
        asked = clock()
        batch = get()
        waits.append(clock() - asked)
        rows += _length(batch)
    finished = clock()
    expected = workload.batches_taken * workload.batch_size
    assert rows == expected, f"{rows} rows arrived, expected {expected}"
    if situation.ending == "asks for more":
        _assert_dry(get)
    elif situation.ending == "leaves early":
        del get  # an iterator has no other way to release its producer
        release()
    end = None if situation.ending == "exact" else clock() - finished
    elapsed = sum(waits) if situation.prefilled else finished - first
    return Timing(first - started, waits, elapsed, end)


def _length(batch: Collection[Any]) -> int:
    return len(next(iter(batch)))


def _assert_dry(get: Get) -> None:
    try:
        get()
    except Exception:  # which one is the scenarios' business
        return
    raise AssertionError("a batch arrived that was never sent")
