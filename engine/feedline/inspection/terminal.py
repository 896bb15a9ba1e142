"""Text for a terminal or a pipe, in which nothing that a user named is taken for markup."""

from typing import IO, Literal

from rich.console import Console
from rich.filesize import decimal
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

_PIPE_COLUMNS = 120
size_text = decimal


def console_for(file: IO[str]) -> Console:
    console = Console(file=file, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _PIPE_COLUMNS
    return console


def printable(text: str) -> str:
    """With control characters, which a terminal would obey, as escapes."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def table_of(*headings: str, numbers: range = range(0)) -> Table:
    """A table with no lines. The columns at `numbers` are aligned right."""
    table = Table(box=None, pad_edge=False, header_style="bold")
    for at, heading in enumerate(headings):
        justify: Literal["left", "right"] = "right" if at in numbers else "left"
        table.add_column(heading, justify=justify, overflow="fold", no_wrap=at in numbers)
    return table


def lines_of(console: Console, table: Table) -> Text:
    """A table as text, without the spaces that would fill out its lines."""
    lines = []
    for segments in Segment.split_lines(console.render(table)):
        line = Text.assemble(*((each.text, each.style or "") for each in segments))
        line.rstrip()
        lines.append(line)
    return Text("\n").join(lines)


def time_text(seconds: float) -> str:
    for unit, scale in (("s", 1.0), ("ms", 1e-3), ("us", 1e-6)):
        if seconds >= scale:
            return f"{seconds / scale:,.{2 if seconds < 10 * scale else 1}f} {unit}"
    return f"{seconds * 1e9:.0f} ns"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
