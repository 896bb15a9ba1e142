"""Show the scenarios' ids and rules."""

import argparse

from ..run.recorder import Recorder
from ..run.session import run_pytest
from ..terminal import summary
from ..terminal.console import make_console
from .shared import add_selection


def configure(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)
    parser.add_argument(
        "-v", "--verbose", action="store_true", help="also show the upstream tests covered"
    )


def execute(arguments: argparse.Namespace) -> int:
    recorder = Recorder(arguments.selectors)
    run_pytest(recorder, "--collect-only", keyword=arguments.k)
    summary.print_catalog(make_console(), recorder.selected.values(), arguments.verbose)
    return 0
