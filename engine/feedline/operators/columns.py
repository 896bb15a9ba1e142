"""`project` and `rename`."""

from collections.abc import Iterator, Sequence
from typing import Any

from feedline.blocks.block import Block
from feedline.blocks.column import Index
from feedline.plan.node import Node, Pass
from feedline.plan.rows import Derived, Rows
from feedline.runtime.run import Run


class Project(Node):
    def __init__(self, input: Node, columns: tuple[str, ...]) -> None:
        super().__init__(input)
        self.columns = columns

    def arguments(self, run: Run) -> Any:
        return self.columns

    def column_names(self, run: Run) -> tuple[str, ...]:
        self.locate(self.columns, run)
        return self.columns

    def over(self, rows: Rows, at: Pass) -> Rows:
        return _Projected(rows, self.locate(self.columns, at.run))

    def parts(self, at: Pass) -> Iterator[Rows]:
        return (self.over(part, at) for part in self.input.parts(at))


class _Projected(Derived):
    def __init__(self, inner: Rows, places: Sequence[int]) -> None:
        super().__init__(inner)
        self._places = places

    def fetch(self, picks: Index) -> Block:
        return self.inner.fetch(picks).select(self._places)


class Rename(Node):
    def __init__(self, input: Node, new_names: dict[str, str]) -> None:
        super().__init__(input)
        self.new_names = new_names

    def arguments(self, run: Run) -> Any:
        return self.new_names

    def column_names(self, run: Run) -> tuple[str, ...]:
        def resolve() -> tuple[str, ...]:
            self.locate(list(self.new_names), run)
            names = self.input.column_names(run)
            return self.distinct([self.new_names.get(name, name) for name in names])

        return run.once((self, "names"), resolve)

    def over(self, rows: Rows, at: Pass) -> Rows:
        return rows

    def parts(self, at: Pass) -> Iterator[Rows]:
        return self.input.parts(at)
