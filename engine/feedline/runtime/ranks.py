"""This process's place in a distributed job."""

import os
import sys
from typing import Any

from feedline import arguments


def _process_group() -> Any:
    """`torch.distributed`, if the program has started it."""
    distributed = sys.modules.get("torch.distributed")
    running = distributed and distributed.is_available() and distributed.is_initialized()
    return distributed if running else None


def placement() -> tuple[int, int]:
    """The rank and the number of ranks."""
    if group := _process_group():
        return group.get_rank(), group.get_world_size()
    if "RANK" not in os.environ or "WORLD_SIZE" not in os.environ:
        return 0, 1
    ranks = arguments.integer("WORLD_SIZE", int(os.environ["WORLD_SIZE"]), 1)
    return arguments.integer("RANK", int(os.environ["RANK"]), 0, ranks - 1), ranks


def first_claim(topic: str, value: str) -> str:
    """What the first rank to speak on a topic said. It waits for no other rank."""
    if not (group := _process_group()):
        return value
    store = group.distributed_c10d._get_default_store()
    return str(store.compare_set(f"feedline/{topic}", "", value).decode())
