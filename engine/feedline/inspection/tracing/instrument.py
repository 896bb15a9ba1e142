"""A copy of a plan that reports to a tracer. The plan itself, and its code, stay as they are."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from time import perf_counter, thread_time

from feedline.blocks.block import Block
from feedline.blocks.column import Index
from feedline.caching.cache import DatasetCache
from feedline.caching.node import Cached
from feedline.draws import Draws
from feedline.inspection.tracing.fusion import watched
from feedline.inspection.tracing.steps import Line
from feedline.inspection.tracing.tracer import Span, Tracer
from feedline.operators.map import Map, Mapped
from feedline.operators.source import Source, StreamedSource
from feedline.plan.node import Node, Pass
from feedline.plan.rows import Derived, Rows, Site
from feedline.transforms.base import RowTransform, RunStep, Step, Values


class Instrumented:
    """`lines` run from the sources to the delivery. With `own_caches`, no real cache is touched."""

    def __init__(self, plan: Node, own_caches: bool = False) -> None:
        self.tracer = Tracer()
        self.lines: list[Line] = []
        # The transforms that share a loop over the rows with their neighbours.
        self.row_loops: list[list[Line]] = []
        self._own_caches = own_caches
        self.plan, _ = self._copy(plan, 0, below_cache=False)
        self.lines.append(self.tracer.delivery)

    def _copy(self, node: Node, depth: int, below_cache: bool) -> tuple[Node, Line]:
        branches, inputs = len(node.inputs) > 1, []
        for number, each in enumerate(node.inputs, 1):
            first = len(self.lines)
            inputs.append(
                self._copy(each, depth + branches, below_cache or isinstance(node, Cached))
            )
            if branches:
                self.lines[first].branch = f"input {number} of {node.name}"
        line = Line.of_node(node, depth, below_cache)
        twin: Node
        if isinstance(node, Cached):
            cache = DatasetCache.local() if self._own_caches else node.cache
            twin = Cached(inputs[0][0], cache)
            self.tracer.lines[cache] = line
        else:
            twin = copy.copy(node)
            twin.inputs = tuple(each for each, _ in inputs)
        self.tracer.lines[twin] = line
        self.lines.append(line)
        if isinstance(node, Source):
            self.tracer.lines[node.reader] = line
        if isinstance(twin, Map):
            self._time_transforms(twin, line, inputs[0][1])
        # A cache restacks the steps below it, and asks only its maps for rows.
        if not below_cache:
            vars(twin)["parts"] = partial(self._parts, twin.parts, line)
        return twin, line

    def _traces(self, at: Pass) -> bool:
        """False in a run that a step makes for itself, as `flat_map` does to learn its columns."""
        return at.run.span == self.tracer.task

    def _parts(
        self, parts: Callable[[Pass], Iterator[Rows]], line: Line, at: Pass
    ) -> Iterator[Rows]:
        tracer, source = self.tracer, parts(at)
        if not self._traces(at):
            yield from source
            return
        # Any other step that blocks here is waiting for a lower stage, or for a generator's thread.
        reads = isinstance(line.node, StreamedSource) and not line.node.calls_python
        while True:
            with tracer.in_turn(line) if reads else tracer.span(line, passive=True):
                part = next(source, None)
            if part is None:
                return
            yield part if isinstance(line.node, Map) else _Timed(part, line, tracer)

    def _time_transforms(self, node: Map, line: Line, below: Line) -> None:
        members = {
            id(step): [line.add_member(transform) for transform, _ in step.members]
            for step in node.chain.steps
        }
        self.lines += line.members
        self.row_loops += [loop for loop in members.values() if len(loop) > 1]
        over = node.over

        def run_step(run: RunStep, step: Step, block: Block, draws: Draws) -> Block:
            in_process = bool(node.processes and step.calls_python)
            return self._run_step(run, step, members[id(step)], in_process, block, draws)

        def timed_over(rows: Rows, at: Pass, position: int = 0) -> Rows:
            if not self._traces(at):
                return over(rows, at, position)
            if line.below_cache and not isinstance(rows, _Timed):
                rows = _Timed(rows, below, self.tracer)
            mapped = over(rows, at, position)
            assert isinstance(mapped, Mapped)
            vars(mapped)["run_step"] = partial(run_step, mapped.run_step)
            return _Timed(mapped, line, self.tracer)

        vars(node)["over"] = timed_over

    def _run_step(
        self,
        run: RunStep,
        step: Step,
        lines: list[Line],
        in_process: bool,
        block: Block,
        draws: Draws,
    ) -> Block:
        tracer, clocks = self.tracer, list[_Clock]()
        first, owner = step.members[0][0], lines[0]
        if len(lines) > 1 and tracer.serial and not in_process:
            step, clocks = _clocked(step)
        elif len(lines) > 1:
            owner = self._together(lines)
        with tracer.span(owner) as span:
            span.rows = len(block)
            done = run(step, block, draws)
            # What the later members did not take, such as preparing the input, is the first's.
            for (inner, outer), line in zip(itertools.pairwise(clocks), lines[1:], strict=False):
                if outer.rows:
                    seconds, cpu = outer.seconds - inner.seconds, outer.cpu - inner.cpu
                    began = span.began + inner.seconds
                    tracer.add(Span(line, span.thread, began, outer.rows, seconds), cpu)
        return done if isinstance(first, RowTransform) else watched(block, done, owner, tracer)

    def _together(self, lines: list[Line]) -> Line:
        """One line for a loop whose members cannot be timed apart."""
        first, name = lines[0], " + ".join(each.name for each in lines)
        doer = next((each for each in lines if each.calls_python), first).transform
        line = Line(name, "", first.depth, first.node, doer, below_cache=first.below_cache)
        line.members = lines
        return self.tracer.lines.setdefault(tuple(lines), line)


class _Timed(Derived):
    def __init__(self, inner: Rows, line: Line, tracer: Tracer) -> None:
        super().__init__(inner)
        self._line, self._tracer = line, tracer

    def site(self, picks: Index) -> Site:
        return Site.DRIVER

    def fetch(self, picks: Index) -> Block:
        with self._tracer.span(self._line) as span:
            span.rows = len(picks)
            return self.inner.fetch(picks)


@dataclass
class _Clock:
    """The time taken by one transform of a row loop, together with those before it."""

    rows: int = 0
    seconds: float = 0.0
    cpu: float = 0.0

    def stream(
        self, transform: RowTransform, rows: Iterator[Values], draws: Draws
    ) -> Iterator[Values]:
        results = transform.stream(rows, draws)
        while True:
            began, cpu = perf_counter(), thread_time()
            try:
                values = next(results, None)
            finally:
                self.cpu += thread_time() - cpu
                self.seconds += perf_counter() - began
            if values is None:
                return
            self.rows += 1
            yield values


def _clocked(step: Step) -> tuple[Step, list[_Clock]]:
    members, clocks = [], []
    for transform, ordinal in step.members:
        assert isinstance(transform, RowTransform)
        twin, clock = copy.copy(transform), _Clock()
        vars(twin)["stream"] = partial(clock.stream, transform)
        members.append((twin, ordinal))
        clocks.append(clock)
    return Step(members), clocks
