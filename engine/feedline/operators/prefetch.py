"""`prefetch`."""

from collections.abc import Iterator
from typing import Any

from feedline.plan.node import Node, Pass
from feedline.plan.rows import Rows
from feedline.runtime.run import Run


class Prefetch(Node):
    """Asks every stage of the run to keep at least this many rows in flight or ready.

    Stages already work ahead, so this adds none, and a resume still reads no earlier row.
    """

    def __init__(self, input: Node, count: int) -> None:
        super().__init__(input)
        self.count = count

    def arguments(self, run: Run) -> Any:
        return None

    def identity(self, run: Run) -> Any:
        return self.input.identity(run)

    def parts(self, at: Pass) -> Iterator[Rows]:
        at.run.hints.rows_ahead = max(at.run.hints.rows_ahead, -(-self.count // at.batch_rows))
        return self.input.parts(at)
