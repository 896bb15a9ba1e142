"""Measures what a small job notices: the import, the first batch, and CPU used while idle."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import page
from entrant import Entrant
from inputs import Inputs, add_photos_argument
from workloads import WORKLOADS

PIPELINES = ["cifar", "photos", "cached-photos", "tfrecord", "csv", "trivial"]
IDLERS = {
    "cifar": "A pipeline on threads",
    "gil-bound": "A pipeline and its worker processes",
    "cached-3kb": "A pipeline and its cache server",
}
IMPORT_TARGET, COMPILED_TARGET, FIRST_RUN_TARGET = 0.3, 1, 5
REPEATS = 3
SETTLE_SECONDS, IDLE_SECONDS = 1, 5
FIRST_BATCH = """
import sys, contextlib, pathlib
from contenders import with_feedline
with contextlib.contextmanager(getattr(with_feedline, sys.argv[1]))(pathlib.Path(sys.argv[2])) as e:
    next(e())
    print(flush=True)
"""


def seconds_until_output(program: str, *arguments: object, **environment: str) -> float:
    """From starting a new interpreter."""
    program = f"import sys; sys.path.append({str(Path(__file__).parent)!r})\n{program}"
    command, began = [sys.executable, "-c", program, *map(str, arguments)], time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | environment) as child:
        child.stdout.readline()
        seconds = time.perf_counter() - began
    if child.returncode:
        raise SystemExit(f"failed: {command}")
    return seconds


def median_of(measure: Callable[[], float]) -> float:
    return statistics.median(measure() for _ in range(REPEATS))


def against(seconds: float, target: float) -> str:
    return f"{seconds:.2f}" + " (**short**)" * (seconds >= target)


def first_batch(name: str, inputs: Inputs) -> list[str]:
    workload = WORKLOADS[name]
    arguments = workload.contenders[0].function, inputs.folder(workload.write_inputs)
    with tempfile.TemporaryDirectory() as kernels:

        def measure() -> float:
            return seconds_until_output(FIRST_BATCH, *arguments, NUMBA_CACHE_DIR=kernels)

        first_run = against(measure(), FIRST_RUN_TARGET)
        return [workload.short_title, against(median_of(measure), COMPILED_TARGET), first_run]


def idle_table(inputs: Inputs) -> str:
    def idler(name: str) -> Entrant:
        return Entrant(WORKLOADS[name].contenders[0], inputs.folder(WORKLOADS[name].write_inputs))

    with ExitStack() as stack:
        idlers = [stack.enter_context(idler(name)) for name in IDLERS]
        for each in idlers:
            each.reply()
            each.ask("cold")
            each.ask("pause_in_an_epoch")
        time.sleep(SETTLE_SECONDS)
        before = [each.family.cpu_seconds() for each in idlers]
        time.sleep(IDLE_SECONDS)
        rows = [
            [label, len(each.family.members()), f"{each.family.cpu_seconds() - start:.2f}"]
            for label, each, start in zip(IDLERS.values(), idlers, before, strict=True)
        ]
    return page.table(["Idle within an epoch", "Processes", f"CPU s in {IDLE_SECONDS} s"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_photos_argument(parser)
    page.add_publish_argument(parser)
    options = parser.parse_args()
    seconds = median_of(lambda: seconds_until_output("import feedline; print(flush=True)"))
    imported = against(seconds, IMPORT_TARGET)
    header = [
        "Seconds to the first batch",
        f"Kernels compiled (target {COMPILED_TARGET})",
        f"Very first run (target {FIRST_RUN_TARGET})",
    ]
    with Inputs(options.photos) as inputs:
        parts = [
            f"Seconds to start Python and `import feedline` (target {IMPORT_TARGET}): {imported}\n",
            page.table(header, [first_batch(name, inputs) for name in PIPELINES]),
            idle_table(inputs),
        ]
    page.show("small-jobs", "\n".join(parts), options.publish)


if __name__ == "__main__":
    main()
