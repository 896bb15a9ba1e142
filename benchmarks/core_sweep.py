"""Measures feedline and DataLoader confined to 1, 2, 4, 8 and 16 cores. Linux only.

This interpreter needs PyTorch and torchvision. feedline may be installed or on PYTHONPATH.
"""

import argparse
import os
import statistics
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import page
from entrant import ContenderFailed, Entrant
from inputs import Inputs, add_photos_argument
from workloads import HEADLINE, WORKLOADS, Contender, add_workloads_argument, with_workers

CORE_COUNTS = (1, 2, 4, 8, 16)
ROUNDS, TURN_SECONDS = 3, 0.2
# A contender whose turns have taken this long takes no more.
ENOUGH_SECONDS = 0.55
# Where rows are only copied, DataLoader is faster with no workers at all.
WITHOUT_WORKERS = {"cached-3kb", "cached-921kb", "trivial"}


def cpus_by_core() -> list[int]:
    """The usable CPUs, with the second thread of any physical core after all first ones."""
    seen: Counter[str] = Counter()

    def thread_number(cpu: int) -> int:
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        core = siblings.read_text() if siblings.exists() else str(cpu)
        seen[core] += 1
        return seen[core]

    return sorted(sorted(os.sched_getaffinity(0)), key=thread_number)


def contenders(name: str, cores: int) -> dict[str, Contender]:
    ours, *rivals = WORKLOADS[name].contenders
    found = {"feedline": ours}
    if any(each.module == "with_torch" for each in rivals):
        workers = 0 if name in WITHOUT_WORKERS or cores == 1 else cores
        label = "DataLoader" + ", 0 workers" * (name in WITHOUT_WORKERS)
        (found[label],) = with_workers("torch", ours.function, [workers])
    return found


def warm_rate(entrant: Entrant) -> float:
    turns: list[dict[str, float]] = []
    while len(turns) < ROUNDS and sum(turn["seconds"] for turn in turns) < ENOUGH_SECONDS:
        turns.append(entrant.timed("warm", TURN_SECONDS))
    return statistics.median(turn["rows"] / turn["seconds"] for turn in turns)


def sweep(name: str, folder: Path, counts: list[int]) -> list[list[str]]:
    cpus, cells = cpus_by_core(), {}
    with ExitStack() as stack:
        # The smaller sets of CPUs do not overlap, so that the untimed first epochs run together.
        entrants = {
            (label, count): stack.enter_context(
                Entrant(each, folder, cpus=(cpus * 2)[count - 1 :][:count])
            )
            for count in counts
            for label, each in contenders(name, count).items()
        }
        for entrant in entrants.values():
            stack.callback(entrant.dismiss)
            entrant.send("cold")
        ready = {}
        for key, entrant in entrants.items():
            try:
                entrant.reply(), entrant.reply()
                entrant.freeze()
                ready[key] = entrant
            except ContenderFailed as failure:
                print(f"{name}: {failure}", file=sys.stderr)
        for key, entrant in ready.items():
            try:
                cells[key] = f"{warm_rate(entrant):,.0f}"
            except ContenderFailed as failure:
                print(f"{name}: {failure}", file=sys.stderr)
    return [
        [WORKLOADS[name].short_title, label, *(cells.get((label, n), "failed") for n in counts)]
        for label in contenders(name, 1)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_workloads_argument(parser)
    add_photos_argument(parser)
    page.add_publish_argument(parser)
    options = parser.parse_args()
    counts = [count for count in CORE_COUNTS if count <= len(cpus_by_core())]
    rows = []
    with Inputs(options.photos) as inputs:
        for name in options.workloads or HEADLINE:
            own = sweep(name, inputs.folder(WORKLOADS[name].write_inputs), counts)
            print(*map(" | ".join, own), sep="\n", file=sys.stderr, flush=True)
            rows += own
    header = ["Warm rows/s", "", *(f"{count} core{'s' * (count > 1)}" for count in counts)]
    page.show("cores", page.table(header, rows, text_columns=2), options.publish)


if __name__ == "__main__":
    main()
