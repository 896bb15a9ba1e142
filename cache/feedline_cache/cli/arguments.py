"""The flags of `feedline-cache`, which include all those of MindSpore's `dataset-cache`."""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from feedline_cache.address import PORTS
from feedline_cache.errors import CacheError
from feedline_cache.options import CPUS
from feedline_cache.tls import TOKEN_VARIABLE

COMMANDS = {
    ("--start",): "start a server",
    ("--stop",): "stop the server and wait for it to end",
    ("-g", "--generate_session"): "make a session and print its id",
    ("--list_sessions",): "list the sessions and their caches",
    ("--server_info",): "print the server's settings",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise CacheError(f"{message}. See `feedline-cache --help`.")


class _Once(argparse.Action):
    """Stores a flag's value, or True if it takes none, and refuses a second use of it."""

    def __call__(self, parser: Any, namespace: Any, values: Any, flag: str | None = None) -> None:
        if getattr(namespace, self.dest) is not None:
            parser.error(f"{flag} is given twice")
        setattr(namespace, self.dest, True if self.nargs == 0 else values)


class _Help(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, flag: str | None = None) -> None:
        parser.print_help(sys.stderr)
        parser.exit()


def _integer(low: int, high: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(f"{text!r} is not an integer from {low} to {high}")
        return int(text)

    return parse


def _positive(high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < float(text) <= high:
            raise argparse.ArgumentTypeError(f"{text!r} is not above 0 and at most {high:g}")
        return float(text)

    return number


def _spill_directory(text: str) -> str:
    if not (os.path.isabs(text) and os.path.isdir(text) and os.access(text, os.W_OK | os.X_OK)):
        raise argparse.ArgumentTypeError(f"{text!r} is not the absolute path of a writable folder")
    return text


def _session(text: str) -> int | str:
    return _integer(1, 2**32 - 1)(text) if text.removeprefix("-").isdecimal() else text


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    """Flags that are not given are None."""
    parser = _Parser(
        prog="feedline-cache",
        description="Run and manage feedline's cache server.",
        add_help=False,
        allow_abbrev=False,
    )
    # If it were required, argparse would report a misspelled command as missing, without naming it.
    commands = parser.add_argument_group("commands").add_mutually_exclusive_group()
    for flags, text in COMMANDS.items():
        commands.add_argument(*flags, action=_Once, nargs=0, help=text)
    commands.add_argument(
        "-d",
        "--destroy_session",
        action=_Once,
        nargs="+",
        type=_session,
        metavar="ID",
        help="destroy sessions, by id or name",
    )
    commands.add_argument("--help", action=_Help, nargs=0, help="print this text")

    def option(*flags: str, text: str, **details: Any) -> None:
        group.add_argument(*flags, action=_Once, help=text, **details)

    group = parser.add_argument_group("options")
    option("-h", "--hostname", text="127.0.0.1, or any with TLS (default: MS_CACHE_HOST)")
    ports = _integer(PORTS[0], PORTS[-1])
    option("-p", "--port", type=ports, text="names the server (default: MS_CACHE_PORT or 50052)")
    option("--tls_cert", type=Path, metavar="FILE", text="use TLS, with this PEM certificate")
    option("--token_file", type=Path, metavar="FILE", text=f"for TLS (default: {TOKEN_VARIABLE})")
    option("--json", nargs=0, text="print the result as JSON")

    group = parser.add_argument_group("options of --start")
    option("--foreground", nargs=0, text="stay in this process and log to stderr")
    option("--tls_key", type=Path, metavar="FILE", text="the private key of --tls_cert")
    workers = _integer(1, max(100, CPUS))
    option(
        "-w",
        "--workers",
        type=workers,
        text="threads that store remote rows (default: half the CPUs)",
    )
    option("-s", "--spilldir", type=_spill_directory, text="default: the user's cache folder")
    option("-l", "--loglevel", type=_integer(0, 4), text="0 (debug) to 4 (default: GLOG_v or 1)")
    option(
        "-m",
        "--shared_memory_size",
        type=_integer(1, 1 << 16),
        metavar="GIB",
        text="the largest row that a client may store (default: 4)",
    )
    option(
        "-r",
        "--memory_cap_ratio",
        type=_positive(1),
        metavar="RATIO",
        text="the share of usable memory that all caches may hold (default: 0.8)",
    )
    option(
        "--idle_timeout",
        type=_positive(1e9),
        metavar="SECONDS",
        text="exit after this long with no client and nothing kept (default: never)",
    )
    arguments, unknown = parser.parse_known_args(argv)
    if unknown:  # without what follows it, which may be a token
        parser.error(f"unrecognized argument: {unknown[0].partition('=')[0]}")
    names = [*(flags[-1] for flags in COMMANDS), "--destroy_session"]
    if not any(getattr(arguments, name.removeprefix("--")) for name in names):
        if not arguments.foreground:
            parser.error(f"one of the arguments {' '.join(names)} is required")
        arguments.start = True
    if arguments.foreground and not arguments.start:
        parser.error("--foreground goes with --start")
    if bool(arguments.start and arguments.tls_cert) != bool(arguments.tls_key):
        parser.error("a TLS server takes --start, --tls_cert and --tls_key together")
    if arguments.loglevel is None and os.environ.get("GLOG_v") in list("01234"):  # noqa: SIM112
        arguments.loglevel = int(os.environ["GLOG_v"])  # noqa: SIM112
    return arguments
