"""The program that a worker process runs."""

import fcntl
import mmap
import os
import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Protocol

from feedline.blocks import pool
from feedline.blocks.block import Block
from feedline.draws import Draws
from feedline.execution.processes.cargo import Raised, pack_rows
from feedline.execution.processes.link import Link, Parcel, unpack
from feedline.runtime import seeding
from feedline.transforms.base import StepFailure


class Work(Protocol):
    def run(self, block: Block, draws: Draws) -> Block:
        """The result's failure, if it has one, is a StepFailure."""


def _die_with_parent(lifeline: int) -> None:
    """Nothing is ever written to the pipe. It ends when the parent does, however that happens."""

    def watch() -> None:
        os.read(lifeline, 1)
        os._exit(1)

    if sys.platform == "linux":
        # Unlike the thread, a signal from the kernel also ends a call that never frees the GIL.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    threading.Thread(target=watch, daemon=True).start()


class _Server:
    """Each public method answers the note that names it."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._works: Sequence[Work] = ()
        self._pool = pool.retain()

    def load(self, parcel: Parcel, argv: list[str]) -> None:
        self._link.release_memory()
        self._works, sys.argv = (), argv
        try:
            self._works = unpack(parcel)
        except Exception as error:
            self._link.send(Raised.of(error))
        else:
            self._link.send(None)

    def run(self, parcel: Parcel, number: int, draws: Draws) -> None:
        if block := unpack(parcel):
            block = self._works[number].run(block, draws.take(slice(len(block))))
        # What the function printed must not be lost if this process is killed.
        sys.stdout.flush()
        rows, unfit = pack_rows(block)
        if unfit:
            self._link.send((None, Raised.of(unfit)), rows)
        elif isinstance(failure := block.failure, StepFailure):
            self._link.send((failure.step, Raised.of(failure.error)), rows)
        else:
            self._link.send(None, rows)
        seeding.rows_done[0] = 0

    def serve(self) -> None:
        with suppress(EOFError, ConnectionError):
            while True:
                (method, *arguments), parcel = self._link.receive()
                getattr(self, method)(parcel, *arguments)
                del parcel


def main(socket: int, file: int, lifeline: int, progress: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for descriptor in (socket, file, lifeline):
        os.set_inheritable(descriptor, False)
    _die_with_parent(lifeline)
    seeding.in_worker = True
    seeding.rows_done = memoryview(mmap.mmap(progress, 8)).cast("q")
    os.close(progress)
    _Server(Link(socket, file)).serve()
