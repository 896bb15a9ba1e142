"""A run's results. Text from an engine is shown as it is, never read as markup."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby

from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from ..catalog import Scenario
from ..run.recorder import Outcome, Result, is_success
from .console import badge, make_table, print_listing

_STYLES: dict[Outcome, str] = {
    "passed": "green",
    "failed": "bold red",
    "known failure": "magenta",
    "unsupported": "yellow",
    "skipped": "dim",
}


def print_catalog(console: Console, scenarios: Iterable[Scenario], verbose: bool) -> None:
    rows = [
        [one.id, "upstream" if one.upstream else "stricter", one.rule, " ".join(one.covers)]
        for one in scenarios
    ]
    headers = ["Scenario", "Origin", "Rule", "Covers"][: 4 if verbose else 3]
    print_listing(console, headers, [row[: len(headers)] for row in rows])


def print_results(console: Console, results: Sequence[Result], verbose: bool) -> None:
    print_failures(console, results, verbose)
    console.print(_by_group(results))
    if timed := [result for result in results if result.rows_per_second]:
        table = make_table("Benchmark", Column("Rows/s", justify="right"))
        for result in timed:
            table.add_row(result.scenario.rule, f"{result.rows_per_second:,.0f}")
        console.print(table)
    if verbose:
        print_known_failures(console, results)
        print_not_run(console, results)


def print_failures(console: Console, results: Sequence[Result], verbose: bool) -> None:
    for result in results:
        if result.outcome == "failed":
            _print_failure(console, result, verbose)


def print_known_failures(console: Console, results: Sequence[Result]) -> None:
    if known := [result for result in results if result.outcome == "known failure"]:
        table = make_table("Known failure", "Because")
        for result in known:
            table.add_row(result.scenario.id, Text(result.reason))
        console.print(table)


def print_not_run(console: Console, results: Sequence[Result]) -> None:
    if passed_over := [r for r in results if r.outcome in ("unsupported", "skipped")]:
        table = make_table("Not run", "Outcome", "Because of")
        for result in passed_over:
            table.add_row(result.scenario.id, result.outcome, Text(result.reason))
        console.print(table)


def print_verdict(console: Console, results: Sequence[Result], engine: str, seconds: float) -> None:
    counts = Counter(result.outcome for result in results)
    parts = [
        Text(f"{counts[name]} {name}", style) for name, style in _STYLES.items() if counts[name]
    ]
    good = is_success(counts)
    tally = Text(", ").join(parts)
    line = Text.assemble(" ", badge(good), f" {engine}: ", tally, f" in {seconds:.1f} s")
    console.print(line, soft_wrap=True)
    if not good and not counts["failed"]:
        console.print(" Nothing was checked: no selected scenario could run on this engine.")


def _print_failure(console: Console, result: Result, verbose: bool) -> None:
    console.print(Text.assemble("\n ", ("FAILED ", "bold red"), (result.scenario.id, "bold")))
    origin = "upstream's" if result.scenario.upstream else "stricter than upstream"
    grid = Table.grid(Column(style="dim"), Column(overflow="fold"), padding=(0, 2))
    grid.add_row("Rule", f"{result.scenario.rule} ({origin})")
    grid.add_row("Found", Text(result.reason))
    console.print(Padding(grid, (0, 0, 0, 3), expand=False))
    if verbose and result.details:
        console.print(Text(f"\n{result.details}"), soft_wrap=True)


def _by_group(results: Sequence[Result]) -> Table:
    present = {"passed", "failed", *(result.outcome for result in results)}
    shown = [outcome for outcome in _STYLES if outcome in present]
    numbers = [Column(name.capitalize(), justify="right") for name in (*shown, "seconds")]
    table = make_table("Group", *numbers)
    for group, members in groupby(results, lambda result: result.scenario.group):
        rows = list(members)
        counts = Counter(result.outcome for result in rows)
        cells = [Text(str(counts[n]), _STYLES[n]) if counts[n] else Text("-", "dim") for n in shown]
        table.add_row(group, *cells, f"{sum(result.seconds for result in rows):.1f}")
    return table
