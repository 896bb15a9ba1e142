"""Times every public feature beside its peers, and prints the cases from the worst ratio up."""

import argparse
import json
import re
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from ..page import PERFORMANCE, publish
from . import report
from .contest import CaseError, Contest, Process
from .coverage import names_without_a_case
from .features import CASES

PAGE = PERFORMANCE.with_name("performance-wide.md")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wide", description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", help="regular expressions for names like vision.Pad/tiny/rows")
    add("--mindspore-python", required=True, help="an interpreter with MindSpore and torch")
    add("--rounds", type=int, default=3, help="the turns that each contender takes")
    add("--seconds", type=float, default=0.02, help="the least length of a turn")
    add("--results", type=Path, help="a JSON file that this run's results are merged into")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--cpu", action="store_true", help="compare CPU time, as on a busy machine")
    add("--publish", action="store_true", help=f"also write docs/{PAGE.name}")
    return parser.parse_args()


def measure(names: list[str], options: argparse.Namespace) -> report.Results:
    results = {}
    with ExitStack() as stack:
        environment = {"WIDE_INPUTS": stack.enter_context(tempfile.TemporaryDirectory())}
        if options.cpu:
            # torch's threads spin while they wait, which on a busy machine would count as work.
            environment["OMP_NUM_THREADS"] = "1"
        processes = {}
        for contender in ("feedline", "mindspore", "torchvision", "torchvision_workers"):
            python = options.mindspore_python if contender == "mindspore" else sys.executable
            processes[contender] = Process(contender, python, environment)
            stack.callback(processes[contender].end)
        contest = Contest(processes, options.rounds, options.seconds, options.cpu)
        for name in names:
            try:
                results[name] = contest.run(CASES[name])
            except CaseError as error:
                print(f"{name}: {error}", file=sys.stderr)
    return results


def merge(path: Path, clock: str, names: list[str], fresh: report.Results) -> report.Results:
    """Replaces the named cases in the file. CPU times and wall times are kept apart."""
    stored = json.loads(path.read_text()) if path.exists() else {}
    kept = {k: v for k, v in stored.get(clock, {}).items() if k in CASES and k not in names}
    stored[clock] = kept | fresh
    path.write_text(json.dumps(stored, indent=1))
    return stored[clock]


def main() -> None:
    options = parse_arguments()
    names = [name for name in CASES if re.search("|".join(options.patterns), name)]
    if not names:
        raise SystemExit("no case has such a name")
    if not options.patterns and (untimed := names_without_a_case()):
        raise SystemExit(f"these public names have no case: {', '.join(untimed)}")
    known = results = measure(names, options)
    if results:
        print(report.by_case(results), report.verdict(results), sep="\n")
    if options.results:
        known = merge(options.results, "cpu" if options.cpu else "wall", names, results)
    if failed := len(names) - len(results):
        raise SystemExit(f"{failed} cases failed")
    if options.publish:
        if missing := len(CASES) - len(known):
            raise SystemExit(f"the page needs every case, and {missing} have no result")
        publish("wide", f"{report.verdict(known)}\n\n{report.by_feature(known)}", PAGE)


if __name__ == "__main__":
    main()
