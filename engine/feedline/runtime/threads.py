"""Threads that have one owner, end together, and hold up neither Ctrl-C nor the process's exit."""

from __future__ import annotations

import os
import queue
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial
from typing import Any, Self, TypeVar

from feedline.errors import StoppedError
from feedline.runtime import ending

T = TypeVar("T")
R = TypeVar("R")
Task = tuple[Future[Any], Callable[[], Any]]


class Threads:
    """Up to `workers` threads that serve tasks, and any number that have one job each."""

    def __init__(self, workers: int, name: str = "feedline") -> None:
        self.workers = workers
        self.stopped = False
        self.pid = os.getpid()
        self._name = name
        self._lock = threading.RLock()
        self._tasks: queue.SimpleQueue[Task | None] = queue.SimpleQueue()
        self._started_workers = 0
        self._threads: list[threading.Thread] = []
        self._adopted: list[Threads] = []
        self._interrupts: dict[Callable[[], object], None] = {}
        self._cleanup = ExitStack()
        self._closing = False
        ending.at_exit.add(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def check_running(self) -> None:
        if self.stopped:
            raise StoppedError("the pipeline was stopped")

    def on_stop(self, interrupt: Callable[[], object]) -> Callable[[], None]:
        """Have `interrupt` end a wait on `stop`, in turn. Returns a function that withdraws it."""
        self._interrupts[interrupt] = None
        if self.stopped:
            interrupt()

        def withdraw() -> None:
            self._interrupts.pop(interrupt, None)

        return withdraw

    def on_close(self, release: Callable[[], object]) -> None:
        """Have `release` called once the threads have ended."""
        with self._lock:
            self._cleanup.callback(release)
            if self.stopped:
                self._cleanup.close()

    def adopt(self, others: Threads) -> None:
        """Have other threads end with these."""
        self._adopted.append(others)
        self.on_stop(others.stop)
        self.on_close(others._release)

    def spawn(self, job: str, work: Callable[[], object]) -> None:
        # Daemons, because a user's function that never returns must not keep the process alive.
        name = f"{self._name}-{job}"
        thread = threading.Thread(target=self._work, args=[work], name=name, daemon=True)
        with self._lock:
            self.check_running()
            thread.start()
            self._threads = [*(each for each in self._threads if each.is_alive()), thread]

    def _work(self, work: Callable[[], object]) -> None:
        work()

    def submit(self, work: Callable[[], T]) -> Future[T]:
        """Run `work` on a worker. It must not wait for another task."""
        future: Future[T] = Future()
        with self._lock:
            self.check_running()
            self._tasks.put((future, work))
            if self._started_workers < self.workers:
                self._started_workers += 1
                self.spawn("worker", self._serve)
        return future

    def _serve(self) -> None:
        while task := self._tasks.get():
            self._perform(*task)
            del task
        self._tasks.put(None)

    def _perform(self, future: Future[Any], work: Callable[[], Any]) -> None:
        if future.set_running_or_notify_cancel():
            try:
                self.check_running()
                future.set_result(work())
            except BaseException as error:
                if self.stopped:
                    # Keeping the traceback would tie the task's buffers into a reference cycle.
                    future.set_result(None)
                else:
                    future.set_exception(error)

    def stop(self) -> list[threading.Thread]:
        """Tell the threads to end, and return them. A forked child leaves its parent's alone."""
        if os.getpid() != self.pid:
            return []
        with self._lock:
            self.stopped = True
            self._tasks.put(None)
            interrupts, self._interrupts = self._interrupts, {}
        for interrupt in interrupts.copy():
            interrupt()
        return [*self._threads, *(each for others in self._adopted for each in others.stop())]

    def close(self) -> None:
        """Stop, wait for the calls under way, and release everything."""
        if self._closing or os.getpid() != self.pid:
            return
        self._closing = True
        ending.finish(self.stop(), self._release)

    def _release(self) -> None:
        self._cleanup.close()
        self._interrupts.clear()


class SparingThreads(Threads):
    """Starts a worker only when all others are busy, as each may open a connection of its own."""

    def __init__(self, most: int, name: str) -> None:
        super().__init__(0, name)
        self._most = most
        self._unfinished: list[Future[Any]] = []

    def submit(self, work: Callable[[], T]) -> Future[T]:
        with self._lock:
            self._unfinished = [each for each in self._unfinished if not each.done()]
            self.workers = min(len(self._unfinished) + 1, self._most)
            self._unfinished.append(future := super().submit(work))
        return future


def on_threads(work: Callable[[T], R], items: Iterable[T], most: int) -> list[R]:
    """`work` of each item, up to `most` at a time. The first failure is raised."""
    with Threads(most) as threads:
        return [task.result() for task in [threads.submit(partial(work, each)) for each in items]]
