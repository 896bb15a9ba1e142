"""The commands. Their docstrings are their help."""

import json
import logging
import sys
from argparse import Namespace
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from feedline.cli.profile_text import print_profile
from feedline.cli.target import load, load_plan
from feedline.inspection import explain as explaining
from feedline.inspection.peeking.peek import Peek
from feedline.inspection.peeking.sheet import draw_sheet
from feedline.inspection.profiling import profile as profiling
from feedline.inspection.profiling.chrome import chrome_trace
from feedline.inspection.profiling.report import report
from feedline.inspection.terminal import console_for, counted, lines_of, plain, size_text, table_of
from feedline.inspection.warm import Filling, fillings

PROFILE_SECONDS = 6.0
_LOG_SECONDS = 10.0


def explain(options: Namespace, console: Console) -> None:
    """Print the plan, with what fused and where the cache is."""
    explaining.explain(load_plan(options.target), console.file)


def profile(options: Namespace, console: Console) -> None:
    """Time each step, name the bottleneck, and say where a cache would pay."""
    seconds = options.seconds or (None if options.rows else PROFILE_SECONDS)
    measured = profiling.profile(load_plan(options.target), options.rows, seconds)
    options.trace.write_text(json.dumps(chrome_trace(measured)))
    found = {**report(measured), "trace": str(options.trace)}
    if options.json:
        print(json.dumps(found, indent=2), file=console.file)
    else:
        print_profile(found, console)


def peek(options: Namespace, console: Console) -> None:
    """Show the columns, and draw the first images on a contact sheet."""
    seen = Peek(load_plan(options.target), options.rows)
    table = table_of("Column", "Type", "Shape", "Holds", "Values")
    for column in seen.columns():
        table.add_row(*map(plain, vars(column).values()))
    console.print(lines_of(console, table), end="\n\n")
    if cells := seen.cells(corners=options.boxes == "xyxy"):
        draw_sheet(cells).save(options.output, "PNG")
        if any(cell.boxes for cell in cells):
            console.print(f"Boxes were read as {options.boxes}; --boxes chooses xywh or xyxy.")
        closing = f"Contact sheet of {counted(len(cells), 'row')}: {options.output}"
    else:
        closing = f"No image in the first {counted(len(seen.rows), 'row')}, so no contact sheet."
    console.print(plain(closing), soft_wrap=True)


def warm(options: Namespace, console: Console) -> None:
    """Fill the pipeline's cache with every row, and keep it."""
    # A full cache is this command's error, so the warning would say it twice.
    logging.getLogger("feedline").addFilter(lambda record: "cache is full" not in str(record.msg))
    for filling in fillings(load(options.target)):
        _fill(filling)
        stat = filling.cache.get_stat()
        spilled = f" and {size_text(stat.disk_bytes)} on disk" * bool(stat.disk_bytes)
        text = (
            f"The cache in {filling.cache} holds all "
            f"{counted(stat.num_mem_cached + stat.num_disk_cached, 'row')}: "
            f"{size_text(stat.mem_bytes)} in memory{spilled}. It is kept until its session is "
            "destroyed (feedline-cache -d) or the server stops."
        )
        console.print(plain(text), soft_wrap=True)


def _fill(filling: Filling) -> None:
    """A bar on a terminal; in a log, a line now and then."""
    errors = console_for(sys.stderr)
    columns = "Filling", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=errors, disable=not errors.is_terminal) as bar:
        task, logged = bar.add_task("", total=None), monotonic()
        for table in filling:
            bar.update(task, completed=table.stored_rows, total=table.spec.rows)
            if bar.disable and monotonic() - logged > _LOG_SECONDS:
                total = f" of {table.spec.rows:,}" if table.spec.rows else ""
                errors.print(f"Stored {table.stored_rows:,}{total} rows")
                logged = monotonic()
