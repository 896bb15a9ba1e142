"""`map`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from feedline.blocks.block import Block, join
from feedline.blocks.column import Index, Picks
from feedline.blocks.convert import WidthError, misfit
from feedline.draws import Draws
from feedline.execution.processes.step import Processes
from feedline.execution.stage import held
from feedline.execution.workers import take_turn
from feedline.operators.layout import Layout
from feedline.plan.node import Node, Pass
from feedline.plan.rows import Derived, Rows, Site, fetch, numbered
from feedline.runtime.run import Run
from feedline.transforms.base import Chain, Step, StepFailure, Transform


class Map(Node):
    def __init__(
        self,
        input: Node,
        transforms: Sequence[Transform],
        input_columns: Sequence[str] | None = None,
        output_columns: Sequence[str] | None = None,
        workers: int | None = None,
        in_processes: bool = False,
    ) -> None:
        super().__init__(input)
        self.chain = Chain(transforms, self.kinds)
        self.input_columns, self.output_columns = input_columns, output_columns
        self.workers = workers
        self.calls_python = any(step.calls_python for step in self.chain.steps)
        self.processes: Processes | None = None
        if in_processes and self.calls_python:
            steps = [step for step in self.chain.steps if step.calls_python]
            names = ", ".join(each.name for each in self.chain.transforms if each.calls_python)
            self.processes = Processes(f"map of {names}", steps, workers)

    def arguments(self, run: Run) -> Any:
        transforms = [each.identity() for each in self.chain.transforms]
        return [transforms, self.input_columns, self.output_columns]

    def input_names(self, run: Run) -> Sequence[str]:
        return self.input_columns or self.input.column_names(run)[:1]

    def layout(self, run: Run) -> Layout:
        return Layout.of(self, self.input_names(run), self.output_columns, run)

    def column_names(self, run: Run) -> tuple[str, ...]:
        return self.layout(run).names

    def over(self, rows: Rows, at: Pass, position: int = 0) -> Rows:
        """This map applied to rows, of which the first has the given position in its pass."""
        return Mapped(rows, self, at, position)

    def parts(self, at: Pass) -> Iterator[Rows]:
        for position, part in numbered(self.input.parts(at)):
            yield self.over(part, at, position)


class Mapped(Derived):
    def __init__(self, inner: Rows, node: Map, at: Pass, position: int) -> None:
        super().__init__(inner)
        self.node, self.at, self.position = node, at, position

    def site(self, picks: Index) -> Site:
        return Site.DRIVER if self.node.serial else Site.WORKER

    def fetch(self, picks: Index) -> Block:
        block = fetch(self.inner, picks)
        if not len(block):
            return block
        layout = self.node.layout(self.at.run)
        inputs = Block([block.columns[place] for place in layout.inputs])
        outputs, kept = self.transform(inputs, picks[: len(block)])
        if not len(outputs):
            return outputs.or_failure(block.failure)
        untouched = block if len(outputs) == len(block) else block.take(kept)
        maker = self.node.chain.transforms[-1].name
        columns = layout.arrange(untouched.columns, outputs.columns, maker)
        return Block(columns, outputs.failure or block.failure)

    def transform(self, inputs: Block, picks: Index) -> tuple[Block, Picks]:
        """The outputs, and which of the input rows they belong to."""
        outputs = self.node.chain.run(inputs, self.draws(picks), self.run_step)
        if isinstance(outputs.failure, StepFailure):
            outputs = Block(outputs.columns, self.explain(outputs.failure, picks[len(outputs)]))
        return outputs, slice(len(outputs))

    def draws(self, picks: Index) -> Draws:
        return self.node.draws(self.at, picks, self.position)

    def run_step(self, step: Step, block: Block, draws: Draws) -> Block:
        if not step.calls_python:
            return step.run(block, draws)
        if self.node.processes:
            return self.node.processes.run(step, block, draws, self.at)
        with take_turn(self.node, self.at.run):
            done = step.run(block, draws)
        # A function's loop gives up early, with too few rows, when the run stops.
        self.at.run.check_running()
        return done

    def explain(self, failure: StepFailure, row: int) -> Exception:
        where = self.describe(int(row)) or f"row {self.position + row}"
        columns = ", ".join(map(repr, self.node.input_names(self.at.run)))
        return failure.explain(f"{where} ({self.node.name} of {columns})")


class Dropping(Map):
    """A map whose rows may be fewer than its input's, and which therefore ends a stage."""

    @property
    def random_access(self) -> bool:
        return False

    def size(self, at: Pass) -> None:
        return None

    def parts(self, at: Pass) -> Iterator[Rows]:
        return held(at.run, self, super().parts(at))


class SkippingMap(Dropping):
    """`map(on_error="skip")`: drops the rows on which its own transforms fail."""

    @property
    def name(self) -> str:
        return "map with on_error='skip'"

    def over(self, rows: Rows, at: Pass, position: int = 0) -> Rows:
        return _Surviving(rows, self, at, position)


class _Surviving(Mapped):
    def transform(self, inputs: Block, picks: Index) -> tuple[Block, Picks]:
        block, kept, failure = inputs, np.arange(len(inputs)), None
        for step in self.node.chain.steps:
            draws, start = self.draws(picks[kept]), 0
            pieces: list[Block] = []
            survives = np.ones(len(kept), bool)
            while start < len(block):
                rest = slice(start, None)
                done = self.run_step(step, block.take(rest), draws.take(rest))
                if pieces and len(done) and len(done.columns) != len(pieces[0].columns):
                    odd = misfit(done.columns, len(pieces[0].columns))
                    done = Block(failure=StepFailure(step.members[-1][0].name, odd))
                pieces += [Block(done.columns)] if len(done) else []
                start += len(done)
                if not (error := done.failure):
                    continue
                # A wrong number of outputs, an exit, or a worker process that failed is no bad row.
                fatal = WidthError, SystemExit
                bad_row = isinstance(error, StepFailure) and not isinstance(error.error, fatal)
                if isinstance(error, StepFailure):
                    error = self.explain(error, picks[kept[start]])
                if not bad_row:
                    failure, survives[start:] = error, False
                    break
                self.at.run.record_skip(str(error))
                survives[start] = False
                start += 1
            block, kept = join(pieces), kept[survives]
        return block.or_failure(failure), kept
