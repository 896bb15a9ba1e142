"""`flat_map`."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from feedline.errors import ColumnError, PipelineError
from feedline.execution.stage import computed, held
from feedline.execution.workers import start_run
from feedline.operators.source import IndexedSource
from feedline.plan.node import Node, Pass
from feedline.plan.rows import Rows
from feedline.runtime.run import Run
from feedline.transforms.function import call_once


class FlatMap(Node):
    workers = None

    def __init__(self, input: Node, plan_of: Callable[..., Node], function_name: str) -> None:
        super().__init__(input)
        self.plan_of, self.function_name = plan_of, function_name

    @property
    def name(self) -> str:
        return "flat_map"

    @property
    def random_access(self) -> bool:
        return False

    def arguments(self, run: Run) -> Any:
        return self.function_name

    def size(self, at: Pass) -> None:
        return None

    def column_names(self, run: Run) -> tuple[str, ...]:
        def from_first_dataset() -> tuple[str, ...]:
            with start_run(self, probing=True) as probe:
                self.input.column_names(probe)
                for plan in self._plans(Pass.of_epoch(probe, 0)):
                    return plan.column_names(probe)
            raise PipelineError("flat_map: its input has no rows")

        return run.once((self, "names"), from_first_dataset)

    def _plans(self, at: Pass) -> Iterator[Node]:
        positions = itertools.count()
        for block in computed(at.run, self, self.input.parts(at)):
            rows = zip(*(column.values() for column in block.columns), strict=True)
            for values, position in zip(rows, positions, strict=False):
                draws = self.draws(at, np.array([position])).named("flat_map")
                call = partial(self.plan_of, *values)
                yield call_once(call, self.function_name, draws, f"row {position} (flat_map)")

    def parts(self, at: Pass) -> Iterator[Rows]:
        expected = self.column_names(at.run)
        for position, plan in enumerate(self._plans(at)):
            # A run of its own lets go of each inner dataset's files and buffers when it is done.
            with at.run.nested() as run:
                if (names := plan.column_names(run)) != expected:
                    raise ColumnError(
                        f"flat_map: the dataset for row {position} has the columns {list(names)}, "
                        f"after {list(expected)}"
                    )
                inner = replace(at.within("flat_map", position, *self.shard), run=run)
                parts = plan.parts(inner)
                # Starting threads would cost far more than reading such rows.
                at_hand = isinstance(plan, IndexedSource) and plan.reader.in_memory
                yield from parts if at_hand else held(run, self, parts)
