"""`repeat`."""

import itertools
from collections.abc import Iterator
from typing import Any

from feedline.execution.run import Run
from feedline.plan.node import ENDLESS, Node, Pass
from feedline.plan.rows import Rows


class Repeat(Node):
    def __init__(self, input: Node, count: int | None) -> None:
        super().__init__(input)
        self.count = count

    def arguments(self, run: Run) -> Any:
        return self.count

    @property
    def endless(self) -> bool:
        return self.count is None or self.input.endless

    def _passes(self, at: Pass) -> int | None:
        return self.count or (1 if at.endless_once else None)

    def size(self, at: Pass) -> int | None:
        passes = self._passes(at)
        if passes and any(node.size_varies for node in self.input.walk()):
            return None
        size = self.input.size(at.within("repeat", 0))
        return None if size is None else size * (passes or ENDLESS)

    def parts(self, at: Pass) -> Iterator[Rows]:
        for number in itertools.islice(itertools.count(), self._passes(at)):
            at.run.check_running()
            rows = 0
            for part in self.input.parts(at.within("repeat", number)):
                rows += len(part)
                yield part
            if not rows and self.count is None:
                return
