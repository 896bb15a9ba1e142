"""Measures a pipeline: a warm-up, a pass with one step at a time, and one with all its workers."""

from __future__ import annotations

import math
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from time import perf_counter

from feedline.caching.node import Cached
from feedline.errors import PipelineError, SinglePassError
from feedline.execution.workers import start_run, worker_count
from feedline.inspection.tracing.instrument import Instrumented
from feedline.inspection.tracing.reading import Position, read
from feedline.inspection.tracing.steps import Line
from feedline.inspection.tracing.tracer import Kernel, Span
from feedline.operators.batch import Batching
from feedline.operators.source import StreamedSource
from feedline.plan.node import Node
from feedline_cache import CacheError

_WARM_UP_SECONDS = 60.0


@dataclass
class Reading:
    """One pass. `items` are what the iterator delivered, which may be batches of `rows`."""

    items: int = 0
    rows: int = 0
    seconds: float = 0.0
    cache_hits: int = 0
    cache_misses: int = 0
    spans: list[Span] = field(default_factory=list)


@dataclass
class Cost:
    """What a line or a fused kernel took, without the steps that it drew its rows from."""

    owner: Line | Kernel
    rows: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0

    @property
    def line(self) -> Line:
        return self.owner.host if isinstance(self.owner, Kernel) else self.owner


@dataclass
class Profile:
    lines: list[Line]
    workers: int
    batched: bool
    warm_up: Reading
    # A first epoch that filled the pipeline's cache, and was left out of the other passes.
    filling: Reading | None
    serial: Reading
    parallel: Reading

    @property
    def passes(self) -> dict[str, Reading]:
        filling = {"filling the cache": self.filling} if self.filling else {}
        later = {"one step at a time": self.serial, "all workers": self.parallel}
        return {"warm-up": self.warm_up, **filling, **later}

    def set_aside(self) -> dict[str, float]:
        """The seconds of each kind of start-up work, wherever it occurred."""
        seconds: dict[str, float] = defaultdict(float)
        for span in (span for each in self.passes.values() for span in each.spans):
            if isinstance(span.owner, str):
                seconds[span.owner] += span.seconds
        return dict(seconds)

    def costs(self) -> list[Cost]:
        """In the order of the plan, with each fused kernel after the step that runs it."""
        costs: dict[Line | Kernel, Cost] = {}
        for span in self.serial.spans:
            if not isinstance(span.owner, str):
                cost = costs.setdefault(span.owner, Cost(span.owner))
                cost.rows += span.rows
                cost.seconds += span.cost
                cost.cpu_seconds += min(max(span.own_cpu, 0.0), span.cost)
        return sorted(costs.values(), key=self._place)

    def _place(self, cost: Cost) -> tuple[int, bool]:
        return self.lines.index(self.listed(cost.line)), isinstance(cost.owner, Kernel)

    def listed(self, line: Line) -> Line:
        """The line itself or, for transforms that were timed together, the last of them."""
        return line if line in self.lines else line.members[-1]

    def lanes(self, cost: Cost) -> int:
        """How many workers can do this work at once."""
        node = cost.line.node
        if node is None or isinstance(cost.owner, Kernel) or not cost.line.calls_python:
            return self.workers
        if isinstance(node, StreamedSource):
            return 1
        return worker_count(node) if node.workers else self.workers

    def bottleneck(self) -> Cost:
        return max(self.costs(), key=lambda cost: cost.seconds / self.lanes(cost))


def profile(plan: Node, rows: int | None, seconds: float | None) -> Profile:
    """Each of the two measured passes reads at most `rows` items, for half of `seconds`."""
    plan.check()
    traced = Instrumented(plan)
    reader = _Reader(traced)
    budget = math.inf if seconds is None else seconds / 2
    with traced.tracer.noticing_compilation():
        warm_up = reader.warm_up()
        traced.tracer.serial = True
        filling, serial = None, reader.measure(rows, budget, until_filled=True)
        if reader.position.epoch == 1 and not reader.position.row and serial.cache_misses:
            filling, serial = serial, reader.measure(rows, budget)
        traced.tracer.serial = False
        parallel = reader.measure(rows, budget)
    if not serial.spans:
        raise PipelineError("no step finished any work in the time given; raise --seconds")
    with start_run(plan, probing=True) as run:
        return Profile(
            traced.lines, run.workers, reader.batched, warm_up, filling, serial, parallel
        )


class _Reader:
    """Each pass goes on where the last one stopped, so that a cache is met as training meets it."""

    def __init__(self, traced: Instrumented) -> None:
        self._traced, self._tracer = traced, traced.tracer
        nodes = list(traced.plan.walk())
        self._caches = [node.cache for node in nodes if isinstance(node, Cached)]
        self.batched = any(isinstance(node, Batching) for node in nodes)
        self.position = Position()

    def warm_up(self) -> Reading:
        began = perf_counter()
        for _ in read(self._traced, Position(), 1, _WARM_UP_SECONDS, probing=True):
            reading = Reading(items=1, seconds=perf_counter() - began)
            break
        else:
            raise PipelineError("the dataset gave no row, so there is nothing to measure")
        reading.spans = self._tracer.take()
        return reading

    def _cache_counts(self) -> tuple[int, int]:
        hits = misses = 0
        for cache in self._caches:
            with suppress(CacheError):
                stat = cache.get_stat()
                hits, misses = hits + stat.hits, misses + stat.misses
        return hits, misses

    def measure(self, items: int | None, seconds: float, until_filled: bool = False) -> Reading:
        reading, clock = Reading(), self._tracer.clock
        hits, misses = self._cache_counts()
        began = clock()
        # An iterator that can be read only once has no further epoch.
        with suppress(SinglePassError):
            while reading.items != items and (left := began + seconds - clock()) > 0:
                wanted, before = items and items - reading.items, (reading.items, self.position.row)
                for row in read(self._traced, self.position, wanted, left):
                    reading.items += 1
                    reading.rows += row[0].shape[0] if self.batched and row[0].shape else 1
                if before == (reading.items, 0):
                    break  # A whole epoch gave no row.
                if until_filled and self._cache_counts()[1] > misses:
                    break
                until_filled = False
        reading.seconds = min(clock() - began, seconds)
        counts = self._cache_counts()
        reading.cache_hits, reading.cache_misses = counts[0] - hits, counts[1] - misses
        reading.spans = self._tracer.take()
        return reading
