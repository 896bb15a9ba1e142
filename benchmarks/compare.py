"""Measures feedline beside its peers, taking turns within one run, and prints Markdown tables."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from workloads import WORKLOADS, Contender, Workload

# A contender's prefetching outlasts its turn; this keeps that out of the next one's.
SETTLE_SECONDS = 0.5
# Random crops, dropped remainders and different resizing filters move an epoch's statistics.
TOLERANCE = 0.03


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)}; default all")
    parser.add_argument("--torch-python", required=True)
    parser.add_argument("--mindspore-python", required=True)
    parser.add_argument("--rounds", type=int, default=5)
    real_data = os.environ.get("FEEDLINE_REAL_DATA")
    parser.add_argument("--photos", type=Path, default=real_data and Path(real_data, "photos"))
    return parser.parse_args()


def reply(child: subprocess.Popen[str], contender: Contender) -> Any:
    assert child.stdout
    if not (line := child.stdout.readline()):
        raise SystemExit(f"{contender.label} failed")
    time.sleep(SETTLE_SECONDS)
    return json.loads(line)


def measure(workload: Workload, options: argparse.Namespace) -> list[tuple[float, list[float]]]:
    """Each contender's cold rate and warm rates."""
    pythons = {"with_torch": options.torch_python, "with_mindspore": options.mindspore_python}
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        workload.write_inputs(Path(folder), options.photos)
        children, firsts = [], []
        for each in workload.contenders:
            python = pythons.get(each.module, sys.executable)
            script = Path(__file__).with_name("contestant.py")
            command = [python, script, each.module, each.function, folder, json.dumps(each.options)]
            child = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
            children.append(stack.enter_context(child))
            firsts.append(first := reply(child, each))
            close = np.allclose(first["close"], firsts[0]["close"], TOLERANCE, TOLERANCE)
            if not close or first["exact"] != firsts[0]["exact"]:
                raise SystemExit(f"{each.label} did other work: {first} against {firsts[0]}")
        rates: list[list[float]] = [[] for _ in children]
        for _ in range(options.rounds):
            for child, each, own in zip(children, workload.contenders, rates, strict=True):
                print(file=child.stdin, flush=True)
                own.append(reply(child, each))
    return [(first["cold"], own) for first, own in zip(firsts, rates, strict=True)]


def report(workload: Workload, results: list[tuple[float, list[float]]]) -> None:
    medians = [statistics.median(warm) for _, warm in results]
    print(f"\n### {workload.title}\n")
    print("| Contender | Cold rows/s | Warm rows/s | Warm range | feedline's ratio |")
    print("|---|--:|--:|--:|--:|")
    for each, (cold, warm), median in zip(workload.contenders, results, medians, strict=True):
        spread, ratio = f"{min(warm):,.0f} to {max(warm):,.0f}", medians[0] / median
        print(f"| {each.label} | {cold:,.0f} | {median:,.0f} | {spread} | {ratio:.2f} |")
    pairs = zip(medians, workload.contenders, strict=True)
    best, label = max((median, each.label) for median, each in pairs if each.baseline)
    print(f"\nWarm: {medians[0] / best:.2f} times the fastest baseline ({label}).", flush=True)


def main() -> None:
    options = parse_arguments()
    for name in options.workloads or WORKLOADS:
        report(WORKLOADS[name], measure(WORKLOADS[name], options))


if __name__ == "__main__":
    main()
