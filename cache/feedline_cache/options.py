"""A server's settings."""

import os
from dataclasses import dataclass

from feedline_cache.store.memory import DEFAULT_CAP_RATIO

DEFAULT_IDLE_SECONDS = 600.0
CPUS = os.cpu_count() or 1


@dataclass(frozen=True)
class ServerOptions:
    workers: int = max(1, CPUS // 2)
    spilldir: str | None = None
    loglevel: int = 1
    shared_memory_size: int = 4  # GiB
    memory_cap_ratio: float = DEFAULT_CAP_RATIO
    idle_timeout: float | None = None  # seconds; None never exits
