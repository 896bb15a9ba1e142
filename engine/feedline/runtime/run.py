"""Everything that one iterator owns: its seed, threads and open resources."""

from __future__ import annotations

import logging
import os
import queue
import secrets
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any, Self, TypeVar

from feedline import config
from feedline.blocks import pool
from feedline.draws import current
from feedline.errors import StoppedError
from feedline.runtime import numa

T = TypeVar("T")
Task = tuple[Future[Any], Callable[[], Any]]

JOIN_SECONDS = 5.0
_READER_SECONDS = 1.0
MOST_REPORTED_SKIPS = 100
logger = logging.getLogger("feedline")


class Run:
    # True for what stands in for a run on a cluster's worker, which is a process to itself.
    on_cluster = False

    def __init__(self, workers: int, probing: bool = False) -> None:
        self.workers = workers
        # True for a getter, which must leave no trace on later epochs.
        self.probing = probing
        self.executor = config.settings.executor
        # How many rows `prefetch` wants each stage to work ahead.
        self.rows_ahead = 0
        # True once a source has rows that gain from `Rows.expect`.
        self.downloads = False
        # How many times the usual time a task should take.
        self.task_stretch = 1
        # Rises when a concat turns to another input, whose rows may cost far more.
        self.inputs_begun = 0
        self.seeded = config.settings.seed is not None
        self.seed = config.get_seed() if self.seeded else secrets.randbits(53)
        # Set where the ranks of a job must agree on every order, whatever their own seeds.
        self.order_seed: int | None = None
        # The batch step whose stacking is left to the reader, if there is one.
        self.unstacked: object = None
        # Entered around each piece of work, with its owner. A profiler puts its own here.
        self.span: Callable[[object], AbstractContextManager[object]] = nullcontext
        self.cpus = numa.node_cpus() if config.settings.numa else None
        # For some steps, modules of which a cluster's workers must not use their own copies.
        self.exact_modules: dict[object, set[str]] = {}
        self.skipped: list[str] = []
        self.skipped_count = 0
        self.stopped = False
        # True once the last epoch was read to its end, so that the next iterator may follow soon.
        self.finished = False
        self.pid = os.getpid()
        self.began = time.time_ns()
        self._pool: pool.BufferPool | None = pool.retain()
        self._lock = threading.RLock()
        self._tasks: queue.SimpleQueue[Task | None] = queue.SimpleQueue()
        self._started_workers = 0
        self._threads: list[threading.Thread] = []
        self._made: dict[Hashable, Future[Any]] = {}
        self._interrupts: set[Callable[[], object]] = set()
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @contextmanager
    def nested(self) -> Iterator[Run]:
        """A run for an inner plan, which ends with the block or with this run."""
        with Run(self.workers, self.probing) as inner:
            inner.span, inner.executor = self.span, self.executor
            withdraw = self.on_stop(inner.close)
            try:
                yield inner
            finally:
                withdraw()
                with self._lock:
                    self.skipped_count += inner.skipped_count
                    self.skipped = [*self.skipped, *inner.skipped][:MOST_REPORTED_SKIPS]

    def lane(self, owner: Hashable) -> Run:
        """One more worker, for an object that must always be called from the same thread."""

        def start() -> Run:
            lane = Run(1, self.probing)
            self.on_close(lane.close)
            return lane

        return self.once((owner, "lane"), start)

    def check_running(self) -> None:
        if self.stopped:
            raise StoppedError("the pipeline was stopped")

    def record_skip(self, reason: str) -> None:
        """Count a row, or a file's rest, that `on_error="skip"` dropped. Report the first few."""
        with self._lock:
            self.skipped_count += 1
            if len(self.skipped) < MOST_REPORTED_SKIPS:
                self.skipped.append(reason)
                logger.warning("skipped bad data: %s", reason)

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` returned when this run first asked for `key`."""
        if (made := self._made.get(key)) is None:
            fresh: Future[T] = Future()
            # Claimed inside the `try`, so that Ctrl-C cannot leave a claim that nobody fulfils.
            try:
                if (made := self._made.setdefault(key, fresh)) is fresh:
                    fresh.set_result(make())
            except BaseException as error:
                if self._made.get(key) is fresh and not fresh.done():
                    del self._made[key]
                    fresh.set_exception(error)
                raise
        result: T = made.result()
        return result

    def on_stop(self, interrupt: Callable[[], object]) -> Callable[[], None]:
        """Have `interrupt` end a wait when the run stops. Returns a function that withdraws it."""
        self._interrupts.add(interrupt)
        if self.stopped:
            interrupt()
        return lambda: self._interrupts.discard(interrupt)

    def on_close(self, release: Callable[[], object]) -> None:
        """Have `release` called once the run's threads have ended."""
        with self._lock:
            self._cleanup.callback(release)
            if self.stopped:
                self._cleanup.close()

    def spawn(self, name: str, work: Callable[[], object]) -> None:
        def body() -> None:
            if self.cpus:
                os.sched_setaffinity(0, self.cpus)
            current.run = self
            work()

        # Daemons, because a user's function that never returns must not keep the process alive.
        thread = threading.Thread(target=body, name=f"feedline-{name}", daemon=True)
        with self._lock:
            self.check_running()
            thread.start()
            self._threads = [*(each for each in self._threads if each.is_alive()), thread]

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

    def close(self) -> None:
        """Stop all work and release everything. A forked child leaves its parent's alone."""
        if self.stopped or os.getpid() != self.pid:
            return
        with self._lock:
            self.stopped = True
            self._tasks.put(None)
        for interrupt in self._interrupts.copy():
            interrupt()
        # The garbage collector may close a run from one of its own threads, which holds up others.
        if threading.current_thread() not in self._threads:
            self._join()
        self._cleanup.close()
        self._made.clear()
        self._interrupts.clear()
        self._pool = None

    def _join(self) -> None:
        began = time.monotonic()
        for thread in self._threads:
            # Any other thread may be inside a user's generator, waiting for a row that never comes.
            deadline = began + (JOIN_SECONDS if thread.name.endswith("worker") else _READER_SECONDS)
            thread.join(max(0.0, deadline - time.monotonic()))
        if busy := [thread.name for thread in self._threads if thread.is_alive()]:
            logger.warning("%s will end only when a running call returns", ", ".join(busy))
