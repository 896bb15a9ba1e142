"""Finds the CPUs of the NUMA node to which workers are kept."""

import os
from pathlib import Path

NODES = Path("/sys/devices/system/node")


def node_cpus() -> set[int] | None:
    """This rank's share: local ranks are dealt over the nodes that the process may run on."""
    if not hasattr(os, "sched_getaffinity"):
        return None
    allowed = os.sched_getaffinity(0)
    by_node = [
        {int(cpu.name[3:]) for cpu in node.glob("cpu[0-9]*")} & allowed
        for node in sorted(NODES.glob("node[0-9]*"))
    ]
    usable = [cpus for cpus in by_node if cpus]
    return usable[int(os.environ.get("LOCAL_RANK", 0)) % len(usable)] if usable else None
