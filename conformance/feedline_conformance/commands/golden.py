"""Read golden files. `diff` exits with 1 if they differ, under the second one's options."""

import argparse
from collections import Counter
from itertools import islice, zip_longest
from pathlib import Path

from ..errors import CommandError
from ..goldens.compare import Comparison, changed_libraries
from ..goldens.digest import row_difference
from ..goldens.files import UnreadableGolden, read_golden
from ..goldens.recording import Recording


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    show = actions.add_parser("show", help="columns, options, library versions and rows")
    show.add_argument("files", nargs=1, type=Path, metavar="FILE")
    diff = actions.add_parser("diff", help="how a newer golden differs from an older one")
    diff.add_argument("files", nargs=2, type=Path, metavar="FILE")
    for action in (show, diff):
        action.add_argument("--all", action="store_true", help="list every row, not the first 10")


def execute(arguments: argparse.Namespace) -> int:
    try:
        goldens = [read_golden(path) for path in arguments.files]
    except (UnreadableGolden, OSError) as error:
        raise CommandError(error) from None
    limit = None if arguments.all else 10
    if arguments.action == "show":
        _show(goldens[0], limit)
        return 0
    return _diff(goldens[0], goldens[1], limit)


def _show(golden: Recording, limit: int | None) -> None:
    print(f"{len(golden.rows)} rows{', in any order' if golden.any_order else ''}")
    for name in golden.columns:
        kinds = Counter(
            f"{row[name].dtype} {row[name].shape}" for row in golden.rows if name in row
        )
        shown = [f"{count} of {kind}" for kind, count in kinds.most_common(3)]
        shown += ["..."] if len(kinds) > 3 else []
        bound = f"; tolerance {golden.tolerances[name]:g}" if name in golden.tolerances else ""
        print(f"column {name!r}: {', '.join(shown)}{bound}")
    libraries = ", ".join(f"{name} {version}" for name, version in golden.libraries.items())
    print(f"written with: {libraries or 'not recorded'}")
    for number, row in enumerate(golden.rows[:limit]):
        print(f"row {number}:", *(f"{name}={cell.md5}" for name, cell in row.items()))


def _diff(old: Recording, new: Recording, limit: int | None) -> int:
    problem = Comparison(old, new).difference()
    print(problem or f"the {len(new.rows)} rows match")
    if problem and not new.any_order:
        changes = [
            f"row {number}, {row_difference(a, b)}" if a and b else f"row {number} is in one only"
            for number, (a, b) in enumerate(zip_longest(old.rows, new.rows))
            if a != b
        ]
        print(f"rows that are not identical: {len(changes)}", *islice(changes, limit), sep="\n  ")
    print(changed_libraries(old.libraries, new.libraries))
    return 1 if problem else 0
