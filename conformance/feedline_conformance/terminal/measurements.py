"""What `feedline-conform bench` prints."""

from collections.abc import Sequence
from itertools import groupby

from rich.console import Console
from rich.table import Column
from rich.text import Text

from ..benchmarks.measurement import Measurement
from ..benchmarks.workloads import SITUATIONS
from .console import make_table

_WIDTHS = {"Batch": 5, "Depth": 5, "Rows/s": 11}


def print_measurements(console: Console, measurements: Sequence[Measurement]) -> None:
    for situation, members in groupby(measurements, lambda one: one.situation):
        rows = [
            {"Batch": str(one.batch_size), "Depth": str(one.depth or "-"), **one.figures()}
            for one in members
        ]
        columns = (Column(h, justify="right", min_width=_WIDTHS.get(h, 6)) for h in rows[0])
        table = make_table(*columns)
        table.show_edge = False
        for row in rows:
            table.add_row(*row.values())
        description = (f"  {SITUATIONS[situation].description}", "dim")
        console.print(Text.assemble(" ", (situation, "bold cyan"), description))
        console.print(table, "")
    if not all(one.device_queue for one in measurements):
        console.print(" This engine has no device queue, so it was measured through its iterator.")
    if not all(one.depth for one in measurements):
        console.print(" Its depth cannot be chosen, so each situation ran at the engine's own.")
