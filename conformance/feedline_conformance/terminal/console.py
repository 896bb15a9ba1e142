"""The console, and the parts from which the commands' output is made."""

import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Column, Table
from rich.text import Text


def make_console() -> Console:
    # pytest's own output is redirected, so this holds on to the real stream.
    return Console(file=sys.stdout, highlight=False, markup=False)


def make_progress(console: Console) -> Progress:
    """A bar that shows on a terminal only, and leaves no trace."""
    return Progress(
        BarColumn(24),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        "{task.description}",
        console=console,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not console.is_terminal,
    )


def make_table(*columns: Column | str) -> Table:
    return Table(*columns, box=box.SIMPLE_HEAD, header_style="bold")


def print_listing(console: Console, headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    if not console.is_terminal:  # a line each, for grep and cut
        console.file.write("".join("\t".join(row) + "\n" for row in rows))
        return
    table = make_table(Column(headers[0], no_wrap=True, style="cyan"), *headers[1:])
    for row in rows:
        table.add_row(*row)
    console.print(table)


def badge(good: bool) -> Text:
    return Text(" PASS ", "bold white on green") if good else Text(" FAIL ", "bold white on red")
