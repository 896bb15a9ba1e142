"""What a step of a plan holds in order to run its Python code in processes."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from feedline.blocks.block import Block
from feedline.draws import Draws
from feedline.execution.workers import clamped
from feedline.plan.node import Pass
from feedline.runtime import seeding
from feedline.runtime.run import Run

if TYPE_CHECKING:
    from feedline.execution.processes.child import Work
    from feedline.execution.processes.crew import Crew
    from feedline.execution.processes.worker import Worker


class Processes:
    """It keeps the workers of an iterator that ran to its end, for the next epoch's iterator.

    They end when this object is collected, which is when the last dataset with the step is.
    """

    def __init__(self, step: str, works: Sequence[Work], workers: int | None) -> None:
        self._step, self._works, self._workers = step, works, workers
        self._reserve: list[Worker] = []
        self._finalizer: object = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Processes, (self._step, self._works, self._workers)

    def run(self, work: Work, block: Block, draws: Draws, at: Pass) -> Block:
        """`work.run(block, draws)` in a worker process, while this thread waits without the GIL."""
        if at.run.on_cluster:
            with seeding.as_worker():
                return work.run(block, draws)
        return at.run.once(self, lambda: self._hire(at.run)).run(work, block, draws, at.epoch)

    def _hire(self, run: Run) -> Crew:
        from feedline.execution.processes.crew import Crew, dismiss_all

        self._finalizer = self._finalizer or weakref.finalize(self, dismiss_all, self._reserve)
        size = clamped(self._workers, calls_python=True)
        return Crew(self._step, self._works, size, self._reserve, run)
