"""A cache server that has detached from the kit, and what it leaves behind when it is killed."""

import ctypes
import os
import time
from contextlib import suppress
from pathlib import Path

import psutil

from ..fixtures.server import tether

_SEGMENTS = Path("/proc/sysvipc/shm")
_IPC_RMID = 0


def is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Daemon:
    """Notes the segments, sockets and logs of a process while it lives, to remove those alone."""

    def __init__(self, pid: int) -> None:
        self._process = psutil.Process(pid)
        self._segments = _segments_made_by(pid)
        self._sockets = {
            path: path.stat().st_ino
            for one in self._process.net_connections("unix")
            if (path := Path(str(one.laddr))).is_absolute() and path.is_socket()
        }
        # glog ends a file's name with the process id, and adds a file for each level in use.
        opened = (Path(file.path) for file in self._process.open_files())
        self._log_folders = {path.parent for path in opened if path.suffix == f".{pid}"}
        self._started = self._process.create_time()
        self._tether = tether(pid)

    @property
    def running(self) -> bool:
        return is_running(self._process)

    def logs(self) -> list[Path]:
        named = (p for folder in self._log_folders for p in folder.glob(f"*.{self._process.pid}"))
        return sorted(path for path in named if path.stat().st_mtime >= self._started - 1)

    def kill(self) -> None:
        with self._tether, suppress(psutil.NoSuchProcess):
            self._tether.kill()
            self._process.kill()
        # Not a child of this process, so there is nothing to wait on.
        end = time.monotonic() + 10
        while self.running and time.monotonic() < end:
            time.sleep(0.005)

    def remove(self) -> None:
        """Kill the process and clear up after it."""
        self.kill()
        for segment in self._segments & _segments_made_by(self._process.pid):
            ctypes.CDLL(None).shmctl(segment, _IPC_RMID, None)
        for path, inode in self._sockets.items():
            with suppress(FileNotFoundError):
                if path.stat().st_ino == inode and not _is_bound(path):
                    path.unlink()
        for log in self.logs():
            for link in log.parent.iterdir():
                with suppress(OSError):  # no link, or another server has just replaced it
                    if os.readlink(link) == log.name:
                        link.unlink()
            log.unlink()


def _is_bound(path: Path) -> bool:
    """A later server on the same port may have got the same inode for its socket."""
    with suppress(psutil.AccessDenied):
        return any(str(one.laddr) == str(path) for one in psutil.net_connections("unix"))
    return False


def _segments_made_by(pid: int) -> set[int]:
    """The ids of System V shared memory segments. Only Linux lists them."""
    if not _SEGMENTS.exists():
        return set()
    header, *rows = map(str.split, _SEGMENTS.read_text().splitlines())
    creator, segment = header.index("cpid"), header.index("shmid")
    return {int(row[segment]) for row in rows if int(row[creator]) == pid}
