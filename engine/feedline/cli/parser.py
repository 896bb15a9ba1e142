"""The command line."""

import argparse
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from feedline.cli import commands
from feedline.cli.target import TargetError

_MOST_PEEKED_ROWS = 100


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise TargetError(f"{message} (see `{self.prog} --help`)")


def _positive(kind: type, most: float = math.inf) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not 0 < (value := kind(text)) <= most or value == math.inf:
            limit = "finite" if most == math.inf else f"at most {most}"
            raise argparse.ArgumentTypeError(f"must be above 0 and {limit}, not {text}")
        return value

    return number


def _output(text: str) -> Path:
    if (path := Path(text)).is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"{text} must name a file in a folder that exists")
    # The user's code may change the working directory.
    return path.absolute()


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(prog="feedline", description="Look at a data pipeline.")
    group = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(command: Callable[..., None]) -> argparse.ArgumentParser:
        sub = group.add_parser(command.__name__, help=command.__doc__, description=command.__doc__)
        sub.add_argument(
            "target", help="pkg.module:name or file.py:name, a function that returns the dataset"
        )
        sub.set_defaults(command=command)
        return sub

    add(commands.explain)

    option = add(commands.profile).add_argument
    option("--rows", type=_positive(int), help="the most rows or batches that each pass reads")
    option(
        "--seconds",
        type=_positive(float),
        help=f"the time for both passes ({commands.PROFILE_SECONDS:g}, unless --rows is given)",
    )
    option("--trace", type=_output, default="feedline-trace.json", help="default: %(default)s")
    option("--json", action="store_true", help="print JSON instead of a table")

    option = add(commands.peek).add_argument
    option("--rows", type=_positive(int, _MOST_PEEKED_ROWS), default=16, help="default: 16")
    option("-o", "--output", type=_output, default="feedline-peek.png", help="default: %(default)s")
    option(
        "--boxes",
        choices=["xywh", "xyxy"],
        default="xywh",
        help="a box is a corner and a size (the default), or two corners",
    )

    add(commands.warm)
    return parser.parse_args(argv)
