"""`explain`: the plan, with the stages and the fusion that a short trial of it showed."""

from __future__ import annotations

import sys
from collections import Counter, defaultdict
from typing import IO

from rich.padding import Padding
from rich.text import Text

from feedline.caching.node import Cached
from feedline.errors import summary
from feedline.execution.workers import start_run, worker_count
from feedline.inspection.terminal import console_for, counted, lines_of, plain, table_of
from feedline.inspection.tracing.instrument import Instrumented
from feedline.inspection.tracing.reading import Position, read
from feedline.inspection.tracing.steps import Line
from feedline.inspection.tracing.tracer import Kernel
from feedline.operators.batch import Batching
from feedline.operators.source import StreamedSource
from feedline.plan.node import Node

_TRIAL_ROWS, _TRIAL_BATCHES = 16, 1
_TRIAL_SECONDS = 10.0


class _Printed(str):
    """Text that an interactive prompt does not show a second time."""

    def _ipython_display_(self) -> None:
        """A notebook has the printed text already."""

    def __repr__(self) -> str:
        return ""


def explain(plan: Node, file: IO[str] | None = None) -> str:
    traced = Instrumented(plan, own_caches=True)
    problem = _try_out(traced)
    notes = _notes(traced)
    table = table_of("Step", "How it runs")
    for line in traced.lines:
        if line.branch:
            table.add_row(Padding.indent(plain(f"{line.branch}:", "dim"), 2 * line.depth - 2))
        call = plain(line.call)
        call.stylize("bold", 0, len(line.name))
        table.add_row(Padding.indent(call, 2 * line.depth), plain("; ".join(notes[line]), "cyan"))
    with start_run(plan, probing=True) as run:
        shared = counted(run.workers, "worker thread")
    if problem:
        closing = [f"{shared}. Stages and fusion may be incomplete: {problem}"]
    else:
        closing = [f"{counted(len(_stage_ends(traced)), 'stage')} on {shared}."]
    if not any(isinstance(node, Cached) for node in plan.walk()):
        closing.append("No cache.")
    console = console_for(file or sys.stdout)
    text = Text("\n").join([lines_of(console, table), Text(), *map(plain, closing)])
    console.print(text, soft_wrap=True)
    return _Printed(text.plain + "\n")


def _try_out(traced: Instrumented) -> str | None:
    """Read a few rows, as a getter does. Returns what went wrong, if anything."""
    batched = any(isinstance(node, Batching) for node in traced.plan.walk())
    count = _TRIAL_BATCHES if batched else _TRIAL_ROWS
    try:
        rows = sum(1 for _ in read(traced, Position(), count, _TRIAL_SECONDS, probing=True))
    except RuntimeError as error:
        return f"a trial failed. {summary(error)}"
    return None if rows else "a trial gave no row."


def _stage_ends(traced: Instrumented) -> list[Line]:
    return [line for line in traced.lines if line in traced.tracer.stage_ends]


def _notes(traced: Instrumented) -> dict[Line, list[str]]:
    notes: dict[Line, list[str]] = defaultdict(list)
    rows: Counter[object] = Counter()
    for span in traced.tracer.spans:
        rows[span.owner] += span.rows
    for loop in traced.row_loops:
        for line in loop:
            others = ", ".join(each.name for each in loop if each is not line)
            notes[line].append(f"row by row with {others}")
    for line in traced.lines:
        kernels = [each for each in rows if isinstance(each, Kernel)]
        if hosts := dict.fromkeys(each.host.name for each in kernels if line in each.members):
            always = sum(rows[each] for each in kernels if line in each.members) >= rows[line]
            notes[line].append(
                f"fused into {' and '.join(hosts)}" + " for some rows" * (not always)
            )
        for kernel in (each for each in kernels if each.host is line):
            notes[line].append(f"runs {kernel.name}")
        if where := _python_workers(line):
            notes[line].append(where)
        if line.below_cache and not line.transform:
            notes[line].append("below the cache")
        if isinstance(line.node, Cached):
            notes[line].append("rows are stored here")
        if line.branch and not line.below_cache and line not in rows:
            notes[line].append("not reached in the trial, so its fusion is unknown")
    for number, line in enumerate(_stage_ends(traced), 1):
        notes[line].append(f"ends stage {number}")
    return notes


def _python_workers(line: Line) -> str | None:
    node = line.node
    if node is None or not line.calls_python:
        return None
    if isinstance(node, StreamedSource):
        return "Python on a thread of its own"
    if line.in_processes:
        return f"Python in {counted(worker_count(node), 'process', 'processes')}"
    return f"Python on {counted(worker_count(node), 'thread') if node.workers else 'the workers'}"
