"""Run the scenarios against deliberately broken engines, and show which scenario catches each.

The exit status is 1 if a mutant survives.
"""

import argparse
import inspect
import time
from collections.abc import Callable, Sequence

from rich.console import Console
from rich.table import Column
from rich.text import Text

from ..errors import CommandError
from ..mutants.base import Mutant
from ..mutants.hunt import Verdict, hunt
from ..mutants.registry import MUTANTS, SHORT_FORM
from ..run.recorder import Recorder, Result
from ..run.session import NothingSelected, run_pytest
from ..terminal.console import badge, make_console, make_progress, make_table, print_listing
from .shared import add_keyword


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="MUTANT", help="a name that --list shows")
    parser.add_argument("--short", action="store_true", help="one quick mutant for each group")
    parser.add_argument("--list", action="store_true", help="describe the mutants, and run none")
    add_keyword(parser, example="determinism or tfrecord")
    parser.add_argument(
        "-v", "--verbose", action="store_true", help="also show what each scenario found"
    )


def execute(arguments: argparse.Namespace) -> int:
    names = [*arguments.names, *(SHORT_FORM if arguments.short else ())] or MUTANTS
    if unknown := [name for name in names if name not in MUTANTS]:
        raise CommandError(f"no mutant is called {unknown[0]!r}; `mutants --list` shows the names")
    mutants = [MUTANTS[name] for name in dict.fromkeys(names)]
    console = make_console()
    if arguments.list:
        rows = [[mutant.label(), _fault(mutant)] for mutant in mutants]
        print_listing(console, ["Mutant", "Fault"], rows)
        return 0

    def run(
        engine: str, selectors: Sequence[str], until: Callable[[Result], bool]
    ) -> Sequence[Result]:
        recorder = Recorder(selectors, until=until)
        try:
            run_pytest(recorder, f"--feedline-engine={engine}", keyword=arguments.k)
        except NothingSelected:
            if not selectors:
                raise
        return recorder.results

    started = time.monotonic()
    with make_progress(console) as progress:
        bar = progress.add_task("starting", total=len(mutants))

        def show(mutant: type[Mutant]) -> None:
            progress.update(bar, description=mutant.label(), completed=mutants.index(mutant))

        verdicts = hunt(mutants, run, show)
    _print_verdicts(console, verdicts, arguments.verbose)
    caught = sum(verdict.catch is not None for verdict in verdicts)
    tally = f" {caught} of {len(verdicts)} mutants caught in {time.monotonic() - started:.1f} s"
    console.print(Text.assemble(" ", badge(caught == len(verdicts)), tally), soft_wrap=True)
    return int(caught < len(verdicts))


def _fault(mutant: type[Mutant]) -> str:
    return inspect.getdoc(mutant) or ""


def _print_verdicts(console: Console, verdicts: Sequence[Verdict], verbose: bool) -> None:
    names = (Column(header, overflow="fold") for header in ("Mutant", "Caught by"))
    table = make_table(*names, *(["Found"] if verbose else []))
    for verdict in verdicts:
        if catch := verdict.catch:
            found = [Text(catch.reason)] if verbose else []
            table.add_row(verdict.mutant.label(), Text(catch.scenario.id, "green"), *found)
        else:
            table.add_row(verdict.mutant.label(), Text("SURVIVED", "bold red"))
    console.print(table)
    for verdict in verdicts:
        if verdict.catch is None:
            title = (verdict.mutant.label(), "bold")
            console.print(Text.assemble(" ", title, f" survived. {_fault(verdict.mutant)}"))
            for scenario, why in verdict.dismissed.items():
                console.print(f"   {scenario} failed, but does not count: {why}", soft_wrap=True)
