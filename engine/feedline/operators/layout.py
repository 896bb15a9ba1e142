"""Where a function's outputs go among a row's columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from feedline.blocks.column import Column
from feedline.errors import TransformError
from feedline.plan.node import Node
from feedline.runtime.run import Run


@dataclass(frozen=True)
class Layout:
    """As many outputs as inputs replace them in place. Otherwise outputs come first."""

    inputs: Sequence[int]
    output_count: int
    # Indexes the input's columns followed by the outputs.
    order: Sequence[int]
    names: tuple[str, ...]

    @classmethod
    def of(
        cls, node: Node, inputs: Sequence[str], outputs: Sequence[str] | None, run: Run
    ) -> Layout:
        def resolve() -> Layout:
            places, before = node.locate(inputs, run), node.input.column_names(run)
            names = [*before, *(outputs or inputs)]
            old, new = range(len(before)), range(len(before), len(names))
            if len(new) == len(places):
                replaced = dict(zip(places, new, strict=True))
                order = [replaced.get(at, at) for at in old]
            else:
                order = [*new, *(at for at in old if at not in places)]
            return cls(places, len(new), order, node.distinct([names[at] for at in order]))

        return run.once((node, "layout"), resolve)

    def arrange(
        self, columns: Sequence[Column], outputs: Sequence[Column], maker: str
    ) -> list[Column]:
        if len(outputs) != self.output_count:
            raise TransformError(
                f"{maker} returned {len(outputs)} columns where {self.output_count} were "
                "expected; name each one in output_columns"
            )
        both = [*columns, *outputs]
        return [both[at] for at in self.order]
