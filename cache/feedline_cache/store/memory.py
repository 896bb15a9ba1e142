"""How much memory a store may take, container limits included."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

DEFAULT_CAP_RATIO = 0.8
_MEASURE_EVERY_BYTES = 8 << 20


class Memory(NamedTuple):
    total: int
    available: int


def measure_memory(root: Path = Path("/")) -> Memory:
    """The tightest of the machine's memory and that of each control group around this process."""
    machine = psutil.virtual_memory()
    levels = [Memory(machine.total, machine.available), *_control_groups(root)]
    return Memory(min(level.total for level in levels), min(level.available for level in levels))


def _control_groups(root: Path) -> Iterator[Memory]:
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers:
            mount, limit, usage, prefix = "", "memory.max", "memory.current", ""
        elif "memory" in controllers.split(","):
            mount, limit, usage = "memory", "memory.limit_in_bytes", "memory.usage_in_bytes"
            prefix = "total_"
        else:
            continue
        # A container sees its own group at the mount point, whatever path it is told.
        group = Path(path.lstrip("/"))
        for level in (group, *group.parents):
            folder = root / "sys/fs/cgroup" / mount / level
            try:
                total = int((folder / limit).read_text())
                used = int((folder / usage).read_text())
            except (OSError, ValueError):  # no such group, or its limit is "max"
                continue
            yield Memory(total, total - used + _page_cache(folder / "memory.stat", prefix))


def _page_cache(statistics: Path, prefix: str) -> int:
    """Bytes of file pages, which count as used but are given up on demand."""
    lines = statistics.read_text().splitlines() if statistics.exists() else ()
    counts = dict(line.split() for line in lines)
    return sum(int(counts.get(prefix + name, 0)) for name in ("active_file", "inactive_file"))


class Budget:
    """The bytes that a store's tables may hold together.

    Besides staying under the cap, it leaves half of the uncapped share free, so that a cache does
    not take memory that the training job beside it has come to use.
    """

    def __init__(self, cap_ratio: float = DEFAULT_CAP_RATIO) -> None:
        total = measure_memory().total
        self.cap = int(total * cap_ratio)
        self.used = 0
        self._reserve = min((total - self.cap) // 2, total // 10)
        self._known_free = 0

    def room(self, wanted: int) -> int:
        """How many of `wanted` bytes may be taken now."""
        if wanted > self._known_free:
            free = measure_memory().available - self._reserve
            self._known_free = min(free, wanted + _MEASURE_EVERY_BYTES)
        return max(0, min(wanted, self._known_free, self.cap - self.used))

    def take(self, size: int) -> None:
        self.used += size
        self._known_free -= size

    def give_back(self, size: int) -> None:
        self.used -= size
