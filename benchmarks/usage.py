"""The CPU time and memory of a program with all its workers and servers. Linux only."""

import os
import re
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

_MARK = "FEEDLINE_BENCH_FAMILY"


def _bytes(pid: int, file: str, fields: str) -> int:
    text = Path(f"/proc/{pid}/{file}").read_text()
    return 1024 * sum(map(int, re.findall(rf"^(?:{fields}):\s+(\d+)", text, re.MULTILINE)))


class Family:
    """The processes that inherit `environment`. Daemons leave the process tree, but keep that."""

    def __init__(self) -> None:
        self.environment = {**os.environ, _MARK: uuid.uuid4().hex}
        self.peak_bytes = 0

    def members(self) -> list[psutil.Process]:
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get(_MARK) == self.environment[_MARK]:
                    found.append(process)
        return found

    def cpu_seconds(self) -> float:
        """So far, with that of the members' children that have ended."""
        total = 0.0
        for process in self.members():
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return total

    def memory_bytes(self) -> int:
        """PSS as if the family were alone on the machine.

        The kernel divides a library's pages among all who map it, rival contenders included. So
        pages of files are counted in full, once, for the member that has the most.
        """
        own, of_files = 0, 0
        for process in self.members():
            with suppress(OSError):
                own += _bytes(process.pid, "smaps_rollup", "Pss_Anon|Pss_Shmem")
                of_files = max(of_files, _bytes(process.pid, "status", "RssFile"))
        return own + of_files

    @contextmanager
    def watching_memory(self, pause_seconds: float) -> Iterator[None]:
        """Raises `peak_bytes` to the most that is seen meanwhile."""
        done = threading.Event()

        def watch() -> None:
            while not done.wait(pause_seconds):
                self.peak_bytes = max(self.peak_bytes, self.memory_bytes())

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()
