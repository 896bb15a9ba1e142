"""Answers questions about a plan, running no more of it than the answer needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from feedline.blocks.column import Array
from feedline.errors import PipelineError
from feedline.execution.workers import start_run
from feedline.iteration.iterators import RowIterator, as_lists, as_pipeline_error
from feedline.operators.slicing import Take
from feedline.plan.node import Node, Pass

ESTIMATE_ROWS = 1000


@contextmanager
def probe(plan: Node) -> Iterator[Pass]:
    """A first epoch that no iterator will notice."""
    with start_run(plan, probing=True) as run:
        try:
            plan.resolve(run)
            yield Pass.of_epoch(run, 0, endless_once=True)
        except Exception as error:
            raise as_pipeline_error(error)  # noqa: B904 - the cause is already attached


def count_rows(plan: Node, at: Pass) -> int:
    size = plan.size(at)
    return sum(map(len, plan.parts(at))) if size is None else size


def fixed_size(plan: Node) -> int | None:
    """The rows in every epoch, if that is known without reading them."""
    if plan.endless or any(node.size_varies for node in plan.walk()):
        return None
    with probe(plan) as at:
        return plan.size(at)


def _leading_rows(plan: Node, count: int) -> Iterator[list[Array]]:
    rows = RowIterator(Take(plan, count), as_lists, 1, probing=True)
    try:
        if (first := next(rows, None)) is None:
            raise PipelineError("the dataset has no rows, so it has no shapes or types")
        yield first
        yield from islice(rows, count - 1)
    finally:
        rows.stop()


def first_row(plan: Node) -> list[Array]:
    (row,) = _leading_rows(plan, 1)
    return row


def estimate_shapes(plan: Node) -> list[list[int | None]]:
    """Each column's shape, with None where the leading rows differ."""
    rows = _leading_rows(plan, ESTIMATE_ROWS)
    shapes: list[list[int | None]] = [list(value.shape) for value in next(rows)]
    for row in rows:
        for column, value in enumerate(row):
            if len(value.shape) != len(shapes[column]):
                raise PipelineError(f"column {column} changes rank, so no one shape describes it")
            pairs = zip(shapes[column], value.shape, strict=True)
            shapes[column] = [known if known == seen else None for known, seen in pairs]
    return shapes
