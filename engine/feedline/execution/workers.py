"""Decides how many worker threads a plan gets."""

import threading
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from feedline import config
from feedline.plan.node import Node
from feedline.runtime import ending
from feedline.runtime.run import Run

# Python code often waits on I/O, so it may have more threads than there are CPUs.
MOST_PYTHON_THREADS = 64


def clamped(workers: int | None, calls_python: bool) -> int:
    """What one step may use: its own count, else the default, clamped."""
    cpus = config.usable_cpus()
    most = max(cpus, MOST_PYTHON_THREADS) if calls_python else cpus
    return min(workers or config.get_num_parallel_workers(), most)


def worker_count(node: Node) -> int:
    return clamped(node.workers, node.calls_python)


def take_turn(node: Node, run: Run) -> AbstractContextManager[Any]:
    """Keeps a user's function to its step's own worker count, though steps share workers."""
    if not node.workers:
        return nullcontext()
    return run.once((node, "turns"), lambda: threading.Semaphore(worker_count(node)))


def start_run(plan: Node, probing: bool = False) -> Run:
    """Steps share one set of workers, as large as the most demanding step needs.

    A source that names no count defers to the steps above it, so that a lone
    `map(f, num_parallel_workers=1)` calls `f` in order.
    """
    ending.wait_for_closers()
    working = [node for node in plan.walk() if node.workers != 0]
    deciding = [node for node in working if node.inputs or node.workers or node.calls_python]
    run = Run(max(map(worker_count, deciding or working), default=1), probing)
    seeds = (node.order_seed for node in plan.walk())
    run.order_seed = next((seed for seed in seeds if seed is not None), None)
    return run
