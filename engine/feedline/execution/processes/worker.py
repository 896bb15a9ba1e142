"""One worker process, as its parent sees it."""

from __future__ import annotations

import os
import signal
import socket
import subprocess
import sys
import time
import weakref
from collections.abc import Iterable
from contextlib import suppress
from io import FileIO
from typing import Any

from feedline import storage
from feedline.execution.processes.link import Link, Parcel
from feedline.runtime.ending import MOMENT_SECONDS, in_a_hurry
from feedline_cache.store.files import memory_file

_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[5:]; from feedline.execution.processes.child import main; "
    "main(*map(int, sys.argv[1:5]))"
)
# Workers share the CPUs among themselves, and must agree on the hashes of strings.
_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
}
_EXIT_SECONDS = 2.0
_CHECK_SECONDS = 1.0


class WorkerDied(Exception):
    """Its text says how."""

    # Of the block that it was working on.
    rows_done = 0


def surroundings() -> object:
    """What a worker started on this thread would inherit."""
    cpus = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    return os.getcwd(), list(sys.path), dict(os.environ), storage.environment(), cpus


class Worker:
    def __init__(self) -> None:
        self.surroundings = surroundings()
        # Whatever its user wants to remember of the functions that it holds.
        self.loaded: object = None
        ours, theirs = socket.socketpair()
        watched, held = os.pipe()
        self._lifeline = FileIO(held, "w")
        self._progress = memory_file()
        self._progress.write(bytes(8))
        with ours, theirs, FileIO(watched), memory_file() as file:
            for end in (ours, theirs):
                end.setblocking(True)  # whatever `socket.setdefaulttimeout` was told
            shared = theirs.fileno(), file.fileno(), watched, self._progress.fileno()
            self._process = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, *map(str, (*shared, *sys.path))],
                env={**_ENVIRONMENT, **os.environ, **storage.environment()},
                stdin=subprocess.DEVNULL,
                pass_fds=shared,
                # Out of the terminal's reach, so that Ctrl-C cannot hit it even as it starts.
                start_new_session=True,
            )
            self._link = Link(ours.detach(), os.dup(file.fileno()))
        _open.add(self)

    @property
    def alive(self) -> bool:
        """False also in a forked child, whose worker this is not."""
        return not self._lifeline.closed and self._process.poll() is None

    def ask(self, note: object, parcel: Parcel) -> tuple[Any, Parcel]:
        with suppress(EOFError, OSError):
            self._link.send(note, parcel)
            # A process that the worker forked would keep the socket open after the worker's death.
            while not self._link.wait(_CHECK_SECONDS):
                if not self.alive:
                    raise EOFError
            return self._link.receive()
        progress = os.pread(self._progress.fileno(), 8, 0)
        dismiss([self])
        code = self._process.returncode
        death = WorkerDied(
            f"was killed by signal {-code} ({signal.strsignal(-code)})"
            if code < 0
            else f"exited with status {code}"
        )
        death.rows_done = int.from_bytes(progress, sys.byteorder)
        raise death

    def kill(self) -> None:
        """Safe from any thread. Whoever is using the worker then finds it dead."""
        self._process.kill()

    def _let_go(self) -> None:
        self._link.close()
        self._lifeline.close()
        self._progress.close()


def dismiss(workers: Iterable[Worker]) -> None:
    """End and reap workers that no other thread is using. They get a moment to exit cleanly."""
    leaving = list(workers)
    for worker in leaving:
        worker._link.close()
    deadline = time.monotonic() + (MOMENT_SECONDS if in_a_hurry() else _EXIT_SECONDS)
    for worker in leaving:
        with suppress(subprocess.TimeoutExpired):
            worker._process.wait(deadline - time.monotonic())
        worker.kill()
        worker._process.wait()
        worker._let_go()


def _disown() -> None:
    """A forked child's copies of the descriptors would hide the parent's death from workers."""
    for worker in _open:
        worker._let_go()


_open: weakref.WeakSet[Worker] = weakref.WeakSet()
os.register_at_fork(after_in_child=_disown)
