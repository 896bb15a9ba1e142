"""Everything that one iterator owns: its seed, threads and open resources."""

from __future__ import annotations

import logging
import os
import secrets
import time
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, TypeVar

from feedline import config
from feedline.blocks import pool
from feedline.draws import current
from feedline.runtime import numa
from feedline.runtime.threads import Threads

T = TypeVar("T")

MOST_REPORTED_SKIPS = 100
logger = logging.getLogger("feedline")


@dataclass(slots=True)
class Hints:
    """What single steps tell a run's stages. They change its speed, and never a result."""

    # How many rows `prefetch` wants each stage to work ahead.
    rows_ahead: int = 0
    # True once a source has rows that gain from `Rows.expect`.
    downloads: bool = False
    # How many times the usual time a task should take.
    task_stretch: int = 1
    # Rises when a concat turns to another input, whose rows may cost far more.
    inputs_begun: int = 0


class Run(Threads):
    # True for what stands in for a run on a cluster's worker, which is a process to itself.
    on_cluster = False

    def __init__(self, workers: int, probing: bool = False) -> None:
        super().__init__(workers)
        # True for a getter, which must leave no trace on later epochs.
        self.probing = probing
        self.executor = config.settings.executor
        self.hints = Hints()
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
        # True once the last epoch was read to its end, so that the next iterator may follow soon.
        self.finished = False
        self.began = time.time_ns()
        self._pool: pool.BufferPool | None = pool.retain()
        self._made: dict[Hashable, Future[Any]] = {}

    @contextmanager
    def nested(self) -> Iterator[Run]:
        """A run for an inner plan, which ends with the block or with this run."""
        with Run(self.workers, self.probing) as inner:
            inner.span, inner.executor = self.span, self.executor
            withdraw = self.on_stop(inner.stop)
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
            self.adopt(lane)
            return lane

        return self.once((owner, "lane"), start)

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

    def _work(self, work: Callable[[], object]) -> None:
        if self.cpus:
            os.sched_setaffinity(0, self.cpus)
        current.run = self
        work()

    def _release(self) -> None:
        super()._release()
        self._made.clear()
        self._pool = None
