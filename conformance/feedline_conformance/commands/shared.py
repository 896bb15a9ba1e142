"""The options that several subcommands share."""

import argparse

from ..adapters import BUILT_IN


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
        help=f"{', '.join(BUILT_IN)}, the name of an installed adapter, or pkg.module:Adapter "
        "(default: %(default)s)",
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
