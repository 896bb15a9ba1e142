"""Process-wide settings. An iterator reads them when it is created."""

import os
from dataclasses import dataclass, field

import numpy as np

from feedline import arguments, extras

__all__ = [
    "get_executor",
    "get_num_parallel_workers",
    "get_numa_enable",
    "get_prefetch_size",
    "get_seed",
    "set_executor",
    "set_num_parallel_workers",
    "set_numa_enable",
    "set_prefetch_size",
    "set_seed",
]

UNSET_SEED = 5489
EXECUTORS = ("local", "ray")


@dataclass
class Settings:
    seed: int | None = None
    workers: int | None = None
    prefetch_size: int = 16
    numa: bool = False
    executor: str = "local"
    # Feeds transforms that are called directly, outside any pipeline.
    generator: np.random.Generator | None = field(default=None, repr=False)


settings = Settings()


def usable_cpus() -> int:
    """The CPUs that this process may run on, within its container's quota."""
    if not hasattr(os, "sched_getaffinity"):
        return os.cpu_count() or 1
    cpus = len(os.sched_getaffinity(0))
    try:
        with open("/sys/fs/cgroup/cpu.max", "rb") as limits:
            quota, period = limits.read().split()
    except OSError:
        return cpus
    return cpus if quota == b"max" else min(cpus, -(-int(quota) // int(period)))


def set_seed(seed: int | None) -> None:
    """Make orders and random draws repeatable. None returns to fresh entropy."""
    settings.seed = None if seed is None else arguments.integer("seed", seed, 0, 2**32 - 1)
    settings.generator = None if seed is None else np.random.default_rng(seed)


def get_seed() -> int:
    """The seed, or 5489 when none is set."""
    return UNSET_SEED if settings.seed is None else settings.seed


def set_num_parallel_workers(num: int | None) -> None:
    """Set the worker count of steps that name none. None returns to one per usable CPU."""
    settings.workers = arguments.workers(num, "num")


def get_num_parallel_workers() -> int:
    """The worker count of steps that name none. A job's local ranks share the CPUs."""
    local_ranks = max(int(os.environ.get("LOCAL_WORLD_SIZE") or 1), 1)
    return settings.workers or max(usable_cpus() // local_ranks, 1)


def set_prefetch_size(size: int) -> None:
    """Set how many rows (batches, after `batch`) a device queue holds."""
    settings.prefetch_size = arguments.integer("size", size, 1, 2**31 - 1)


def get_prefetch_size() -> int:
    """How many rows a device queue holds."""
    return settings.prefetch_size


def set_executor(name: str) -> None:
    """Run tasks in this process ("local"), or on a Ray cluster ("ray"). Results do not change.

    The cluster is the one that `ray.init` has joined, else the one that RAY_ADDRESS names.
    """
    if arguments.instance("name", name, str) not in EXECUTORS:
        raise ValueError(f"name must be one of {EXECUTORS}, not {name!r}")
    if name == "ray":
        extras.require("ray", "The Ray executor")
    settings.executor = name


def get_executor() -> str:
    """Where tasks run: "local" or "ray"."""
    return settings.executor


def set_numa_enable(numa_enable: bool) -> None:
    """Keep workers on one NUMA node. Results do not change."""
    settings.numa = arguments.flag("numa_enable", numa_enable)


def get_numa_enable() -> bool:
    """Whether workers are kept on one NUMA node."""
    return settings.numa
