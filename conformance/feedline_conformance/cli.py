"""The `feedline-conform` command."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from .errors import CommandError
from .interrupts import INTERRUPTED, stop_signals

#: Each subcommand's module in `commands`, and what it does. Only the chosen one is imported.
_COMMANDS = {
    "run": ("run", "check an engine against the scenarios (the default)"),
    "list": ("listing", "show the scenarios' ids and rules"),
    "check": ("check", "check your own pipeline"),
    "golden": ("golden", "show a golden file, or how two differ"),
    "mutants": ("mutants", "prove that the scenarios catch deliberately broken engines"),
    "bench": ("bench", "measure how an engine feeds a consumer, and compare with a baseline"),
    "report": ("report", "merge the reports of several engines into one page"),
}
_PROGRAM = "feedline-conform"


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a letter of a name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with stop_signals():
            status = _execute(list(sys.argv[1:] if argv is None else argv))
            sys.stdout.flush()
            return status
    except CommandError as error:
        print(f"{_PROGRAM}: {error}", file=sys.stderr)
    except KeyboardInterrupt as interrupt:
        print(str(interrupt) or "Interrupted.", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:  # as under `head`; the flush at exit would fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 1


def _execute(words: list[str]) -> int:
    name = words.pop(0) if words and words[0] in _COMMANDS else ""
    module, _ = _COMMANDS[name or "run"]
    command = importlib.import_module(f"{__package__}.commands.{module}")
    parser = argparse.ArgumentParser(
        prog=f"{_PROGRAM} {name}".strip(),
        description=command.__doc__,
        epilog=None if name else _overview(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    command.configure(parser)
    # Options may stand between positional arguments, which argparse cannot do with subparsers.
    nested = any(action.nargs == argparse.PARSER for action in parser._actions)
    arguments = parser.parse_args(words) if nested else parser.parse_intermixed_args(words)
    status: int = command.execute(arguments)
    return status


def _overview() -> str:
    lines = [f"  {name:<10}{summary}" for name, (_, summary) in _COMMANDS.items()]
    return "\n".join([f"commands (`{_PROGRAM} COMMAND --help` tells more):", *lines])
