"""Files with no name, which the system frees when their last user ends, however it ends."""

import os
import sys
import tempfile
from io import FileIO
from pathlib import Path


def memory_file() -> FileIO:
    if sys.platform == "linux":
        return FileIO(os.memfd_create("feedline-cache"), "r+")
    else:
        return disk_file(Path(tempfile.gettempdir()))


def disk_file(directory: Path) -> FileIO:
    with tempfile.TemporaryFile(dir=directory, buffering=0) as file:
        return FileIO(os.dup(file.fileno()), "r+")


class Arena:
    """An append-only sparse file. It grows by doubling, so that readers seldom map it again."""

    _FIRST_CAPACITY = 64 << 20

    def __init__(self, file: FileIO) -> None:
        self.file = file
        self.used = 0
        self.capacity = 0

    def extend(self, size: int) -> int:
        """Set aside `size` bytes, never to be given out again, and return where they start."""
        start = self.used
        if start + size > self.capacity:
            capacity = max(self._FIRST_CAPACITY, 2 * (start + size))
            self.file.truncate(capacity)
            self.capacity = capacity
        self.used += size
        return start
