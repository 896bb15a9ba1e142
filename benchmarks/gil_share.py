"""Measures the share of feedline's CPU time in which it holds the GIL. Linux only.

One process can hold the GIL for at most a second each second, so a workload whose share is 1/n
cannot use more than n cores.
"""

import argparse

import page
from entrant import Entrant
from inputs import Inputs, add_photos_argument
from workloads import HEADLINE, WORKLOADS, add_workloads_argument

SECONDS = 4


def measure(name: str, inputs: Inputs) -> list[str]:
    workload = WORKLOADS[name]
    with Entrant(workload.contenders[0], inputs.folder(workload.write_inputs)) as entrant:
        entrant.reply()
        entrant.ask("cold")
        entrant.ask("start_gil_probe")
        turn = entrant.timed("warm_with_gil_probe", SECONDS)
    share, busy = turn["gil_seconds"] / turn["cpu_seconds"], turn["cpu_seconds"] / turn["seconds"]
    cap = f"{1 / share:.1f}" if share else "none seen"
    return [workload.short_title, f"{busy:.2f}", f"{share:.1%}", cap]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_workloads_argument(parser)
    add_photos_argument(parser)
    page.add_publish_argument(parser)
    options = parser.parse_args()
    with Inputs(options.photos) as inputs:
        rows = [measure(name, inputs) for name in options.workloads or HEADLINE]
    header = ["Workload", "Cores busy", "CPU time that holds the GIL", "Cap in cores"]
    page.show("gil", page.table(header, rows), options.publish)


if __name__ == "__main__":
    main()
