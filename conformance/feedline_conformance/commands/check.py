"""Check your own pipeline for lost, doubled and stale rows, repeated random draws and leaks.

MAKE returns an iterable of arrays, tuples or dicts. The keywords that it takes, out of seed,
workers, shard_id, num_shards and cache, decide which rules apply.
"""

import argparse
import importlib
import os
import pkgutil
import sys
import textwrap
import threading
import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import fields
from operator import attrgetter
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

from ..checking.rules import RULES, Verdict, judge, skipped_rules
from ..checking.settings import Settings
from ..checking.trial import Trial
from ..checking.watchdog import Stalled, watchdog
from ..errors import CommandError
from ..fixtures.leaks import LeakCheck
from ..interrupts import forget_in_child, leaving_promptly

_STYLES = {"passed": "green", "failed": "bold red", "undecided": "yellow", "not applicable": "dim"}
# Importing a large framework for the first time is slow, whatever the deadline for an item.
_IMPORT_DEADLINE = 180.0


def configure(parser: argparse.ArgumentParser) -> None:
    def counts(text: str) -> list[int]:
        return [int(word) for word in text.split(",")]

    add = parser.add_argument
    add("make", metavar="MAKE", help="pkg.module:make, or file.py:make")
    add("--row-id", metavar="COLUMN", help="the name or position of a column unique to each row")
    add("--random", metavar="COLUMN", help="the name or position of a column of random draws")
    add("--batched", action="store_true", help="each item is a batch of rows")
    add("--drop-last", action="store_true", help="incomplete batches or shards drop their rows")
    add("--replacement", action="store_true", help="an epoch is a sample, and may repeat rows")
    add("--strict", action="store_true", help="fail if a rule is undecided")
    add("--skip", action="append", default=[], metavar="RULE", help=f"out of {', '.join(RULES)}")
    add("--workers", type=counts, metavar="N,N", help="the worker counts to try (default: 2,3)")
    add("--shards", type=counts, metavar="N,N", help="the shard counts to try (default: 2,3)")
    add("--max-items", type=int, metavar="N", help="where to cut an epoch off (default: 10000)")
    add("--deadline", type=float, metavar="SECONDS", help="the wait for one item (default: 60)")


def execute(arguments: argparse.Namespace) -> int:
    os.register_at_fork(after_in_child=forget_in_child)
    before, status = LeakCheck(), 1
    with leaving_promptly(before.kill_new_processes):
        try:
            status = _check(arguments)
        finally:
            _exit_despite_leaks(before, status)
    return status


def _check(arguments: argparse.Namespace) -> int:
    given = {each.name: getattr(arguments, each.name) for each in fields(Settings)}
    try:
        settings = Settings(**{key: value for key, value in given.items() if value is not None})
        skipped = skipped_rules(arguments.skip)
        trial = Trial(_load(arguments.make), settings)
    except ValueError as error:
        raise CommandError(error) from None
    outcomes = _judge_all(trial, skipped)
    return int(bool(outcomes["failed"] or (arguments.strict and outcomes["undecided"])))


def _load(name: str) -> Callable[..., Any]:
    if ":" not in name:
        raise ValueError(f"name the function as pkg.module:make or file.py:make, not {name!r}")
    sys.path.insert(0, os.getcwd())
    try:
        with watchdog(_IMPORT_DEADLINE, 2):
            make: Callable[..., Any] = _resolve(name)
    except (Exception, SystemExit, Stalled) as error:
        details = traceback.format_exception(error, limit=-1)[1:]
        raise ValueError(f"cannot load {name}:\n{''.join(details).rstrip()}") from None
    if not callable(make):
        raise ValueError(f"{name} must be a function that returns the loader")
    return make


def _resolve(name: str) -> Any:
    place, _, attribute = name.rpartition(":")
    if not place.endswith(".py"):
        return pkgutil.resolve_name(name)
    # By name, so that a loader's worker processes can import it too.
    path = Path(place).resolve(strict=True)
    if "." in path.stem:
        raise ImportError(f"Python cannot import {path.name} by name; take the dots out of it")
    sys.path.insert(0, str(path.parent))
    module = importlib.import_module(path.stem)
    if Path(module.__file__ or "").resolve() != path:
        raise ImportError(f"another module is already named {path.stem!r}; rename {place}")
    return attrgetter(attribute)(module)


def _judge_all(trial: Trial, skipped: set[str]) -> Counter[str]:
    console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
    outcomes: Counter[str] = Counter()
    runs = True
    for rule in RULES:
        if rule in skipped:
            verdict = Verdict(rule, "not applicable", "left out by --skip")
        elif not runs:
            verdict = Verdict(rule, "undecided", "the pipeline must run first")
        else:
            verdict = judge(rule, trial)
        failed = verdict.outcome == "failed"
        runs = runs and not (failed and rule == "runs")
        label = f"{'FAILED' if failed else verdict.outcome:<16}"
        text = verdict.statement if failed else verdict.detail
        text = text.replace("\n", "\n    ")
        console.print(Text.assemble((label, _STYLES[verdict.outcome]), f"{rule:<16}{text}"))
        if failed:
            console.print(textwrap.indent(verdict.detail, "    "))
        outcomes[verdict.outcome] += 1
    console.print("\n" + ", ".join(f"{outcomes[n]} {n}" for n in _STYLES if outcomes[n]))
    return outcomes


def _exit_despite_leaks(before: LeakCheck, status: int) -> None:
    """At exit, Python would wait for ever for a leaked or hung thread or process."""
    before.kill_new_processes()
    if sum(not thread.daemon for thread in threading.enumerate()) > 1:
        sys.stdout.flush()
        timer = threading.Timer(2, os._exit, [status])
        timer.daemon = True
        timer.start()
