"""Finds what fuses by watching it: a column with pending work reports where that work is done."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import TypeGuard

from feedline.blocks.block import Block
from feedline.blocks.column import Array, Column
from feedline.blocks.strided import Strided
from feedline.inspection.tracing.steps import Line
from feedline.inspection.tracing.tracer import Kernel, Tracer


@dataclass(frozen=True, eq=False)
class _Watched(Strided):
    """Columns derived from this one keep its class, until their values are written."""

    pending: tuple[Line, ...] = ()
    tracer: Tracer | None = None

    @classmethod
    def marking(cls, column: Strided, pending: tuple[Line, ...], tracer: Tracer | None) -> Strided:
        parts = {each.name: getattr(column, each.name) for each in fields(Strided)}
        return cls(**parts, pending=pending, tracer=tracer)

    def write(self, out: Array) -> None:
        if self.tracer is None:
            return super().write(out)
        with self.tracer.span(Kernel(self.pending, self.tracer.current)) as span:
            span.rows = len(self)
            super().write(out)


def _deferred(column: Column, inputs: Sequence[Column]) -> TypeGuard[Strided]:
    """Whether a transform left its work in this output, as a window or a table."""
    if not isinstance(column, Strided) or any(column is each for each in inputs):
        return False
    if column.table is not None:
        return True
    windows = [each for each in inputs if isinstance(each, Strided)]
    # Padding copies into a new buffer, and may show that through strides.
    copied = len(windows) == len(inputs) and all(
        each.buffer is not column.buffer for each in windows
    )
    return column.strides is not None and not copied


def watched(before: Block, after: Block, line: Line, tracer: Tracer) -> Block:
    """A transform's output, with its line added to each column in which its work is pending."""
    columns = list(after.columns)
    for at, column in enumerate(columns):
        if _deferred(column, before.columns):
            earlier = column.pending if isinstance(column, _Watched) else ()
            columns[at] = _Watched.marking(column, (*earlier, line), tracer)
    return Block(columns, after.failure)
