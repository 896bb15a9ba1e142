"""`take` and `skip`."""

from collections.abc import Iterator
from typing import Any

from feedline.plan.node import Node, Pass
from feedline.plan.rows import Rows, between
from feedline.runtime.run import Run


class Take(Node):
    def __init__(self, input: Node, count: int) -> None:
        super().__init__(input)
        self.count = count

    def arguments(self, run: Run) -> Any:
        return self.count

    @property
    def endless(self) -> bool:
        return False

    def size(self, at: Pass) -> int | None:
        size = self.input.size(at.bounded())
        return None if size is None else min(size, self.count)

    def parts(self, at: Pass) -> Iterator[Rows]:
        return between(self.input.parts(at.bounded()), 0, self.count)


class Skip(Node):
    def __init__(self, input: Node, count: int) -> None:
        super().__init__(input)
        self.count = count

    def arguments(self, run: Run) -> Any:
        return self.count

    def size(self, at: Pass) -> int | None:
        size = self.input.size(at)
        return None if size is None else max(size - self.count, 0)

    def parts(self, at: Pass) -> Iterator[Rows]:
        return between(self.input.parts(at), self.count)
