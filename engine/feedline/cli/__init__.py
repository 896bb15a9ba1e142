"""The `feedline` command."""

import io
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

from feedline.cli.parser import parse
from feedline.cli.target import TargetError
from feedline.errors import summary
from feedline.inspection.terminal import console_for, printable
from feedline_cache import CacheError

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. Returns 0, or 1 after one line on stderr."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a letter of a name
        sys.stdout.reconfigure(errors="backslashreplace")
    previous = signal.signal(signal.SIGINT, _leave_at_once)
    try:
        options = parse(argv)
        console = console_for(sys.stdout)
        # What the user's code prints must not get into a report.
        with redirect_stdout(sys.stderr):
            options.command(options, console)
    except Exception as error:
        own = isinstance(error, TargetError | CacheError)
        lines = (str(error) if own else summary(error)).splitlines()
        print(f"feedline: {printable(' '.join(map(str.strip, lines)))}", file=sys.stderr)
        return 1
    finally:
        signal.signal(signal.SIGINT, previous)
    return 0


def _leave_at_once(*_: object) -> None:
    """Unwinding would wait for calls under way. Workers and servers notice that this has gone."""
    show_cursor = b"\n\x1b[?25h" if os.isatty(2) else b""
    os.write(2, show_cursor + b"feedline: interrupted\n")
    os._exit(_INTERRUPTED)
