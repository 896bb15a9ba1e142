"""Measures feedline beside its peers, taking turns within one run, and prints Markdown tables.

A full measurement of a workload replaces that workload in the results file, from which report.py
writes the documentation. Linux only.
"""

import argparse
import re
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import results
import tables
from entrant import ContenderFailed, Entrant
from inputs import Inputs, add_photos_argument
from results import Measured
from workloads import PEERS, WORKLOADS, Contender, add_workloads_argument

# Random crops and different resizing filters move an epoch's statistics.
TOLERANCE = 0.05
# After one round, a peer's worker count that is this far behind its best takes no more turns.
HOPELESS = 0.8
# Reading a process's memory slows it, so a timed epoch is sampled seldom.
COLD_PAUSE, CHECK_PAUSE = 0.5, 0.05


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add_workloads_argument(parser)
    add_photos_argument(parser)
    for peer in PEERS:
        parser.add_argument(f"--{peer}-python", help="without it, this peer is left out")
    parser.add_argument("--only", help="a regular expression for contenders' labels; not saved")
    parser.add_argument("--quick", action="store_true", help="one short round; not saved")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--results", type=Path, default=results.FILE)
    return parser.parse_args()


def python_of(contender: Contender, options: argparse.Namespace) -> str | None:
    peer = contender.module.removeprefix("with_")
    return getattr(options, f"{peer}_python") if peer in PEERS else sys.executable


def start_and_check(entrants: list[Entrant]) -> list[Measured]:
    """Time each one's first epoch, and compare its second with the first contender's."""
    for entrant in entrants:
        entrant.reply()
    for entrant in entrants:
        entrant.freeze()
    measured, expected = [], None
    for entrant in entrants:
        each, family = entrant.contender, entrant.family
        imported = family.memory_bytes()
        with family.watching_memory(COLD_PAUSE):
            cold = entrant.timed("cold")
        with entrant.turn(), family.watching_memory(CHECK_PAUSE):
            work = entrant.ask("check")
        work["exact"]["rows"] = cold["rows"] * each.part
        expected = expected or work
        if work["exact"] != expected["exact"] or not np.allclose(
            work["close"], expected["close"], TOLERANCE, TOLERANCE
        ):
            raise ContenderFailed(f"{each.label} did other work: {work} against {expected}")
        memory = imported, family.peak_bytes
        measured.append(Measured(each.label, each.role, each.part, *memory, cold, []))
    return measured


def take_turns(field: dict[Entrant, Measured], rounds: int, seconds: float) -> None:
    def hopeless(entrant: Entrant) -> bool:
        kin = [field[each] for each in field if each.contender.form == entrant.contender.form]
        return field[entrant].rate < HOPELESS * max(each.rate for each in kin)

    for _ in range(rounds):
        for entrant, measured in field.items():
            measured.warm.append(entrant.timed("warm", seconds))
        field = {entrant: field[entrant] for entrant in field if not hopeless(entrant)}


def measure(name: str, inputs: Inputs, options: argparse.Namespace) -> list[Measured]:
    workload = WORKLOADS[name]
    folder = inputs.folder(workload.write_inputs)
    with ExitStack() as stack:
        entrants = [
            stack.enter_context(Entrant(each, folder, python))
            for each in workload.contenders
            if (python := python_of(each, options))
            and re.search(options.only or "", each.label, re.IGNORECASE)
        ]
        # So that they exit side by side.
        for entrant in entrants:
            stack.callback(entrant.dismiss)
        measured = start_and_check(entrants)
        rounds, seconds = (1, 0.3) if options.quick else (options.rounds, 0.5)
        take_turns(dict(zip(entrants, measured, strict=True)), rounds, seconds)
    return measured


def main() -> None:
    options = parse_arguments()
    run, failed = {}, []
    with Inputs(options.photos) as inputs:
        for name in options.workloads or WORKLOADS:
            began = time.monotonic()
            try:
                measured = measure(name, inputs, options)
            except ContenderFailed as failure:
                print(f"{name}: {failure}", file=sys.stderr)
                failed.append(name)
                continue
            if measured:
                run[name] = measured
                print(tables.details(name, measured), flush=True)
                print(f"({name} took {time.monotonic() - began:.0f} s)\n", file=sys.stderr)
                if not (options.quick or options.only):
                    results.save(options.results, name, measured)
    print(tables.targets(run), tables.memory(run), sep="\n")
    if failed:
        raise SystemExit(f"not measured: {', '.join(failed)}")


if __name__ == "__main__":
    main()
