"""What the subcommands have in common: options, the console, errors and signals."""

import argparse
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn


class CommandError(Exception):
    """The command cannot do its job. The message is shown, and the exit status is 1."""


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


def add_selection(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "selectors",
        nargs="*",
        metavar="SELECTOR",
        help="a group, a scenario's id, the start of an id up to a dot, or a glob pattern",
    )
    add_keyword(parser, example="shard and not csv")


def add_keyword(parser: argparse.ArgumentParser, example: str) -> None:
    parser.add_argument(
        "-k",
        default="",
        metavar="EXPRESSION",
        help=f"select scenarios by words in ids and upstream test names, as in pytest: {example!r}",
    )


def add_engine(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--engine",
        default="feedline",
        help="feedline (the default), mindspore, tfdata, torch, the name of an installed adapter, "
        "or pkg.module:Adapter",
    )
    parser.add_argument(
        "--deadline",
        type=deadline,
        default=60.0,
        metavar="SECONDS",
        help="how long to wait for one call to the engine (default: 60)",
    )


def deadline(text: str) -> float:
    if not 0 < (seconds := float(text)) <= 86400:
        raise argparse.ArgumentTypeError("must be above 0 seconds and at most a day")
    return seconds


@contextmanager
def stop_signals() -> Iterator[list[int]]:
    """Turn the first signal into `KeyboardInterrupt`; later ones must not cut the cleanup short."""
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:
            raise KeyboardInterrupt

    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    previous = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
