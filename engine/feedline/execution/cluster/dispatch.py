"""Sends one stage's tasks to Ray and brings their blocks back. Ray places and retries them."""

from __future__ import annotations

import atexit
import itertools
import secrets
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np
import ray

from feedline.blocks.block import Block
from feedline.errors import ClusterError, PipelineError, StoppedError, WorkerError, summary
from feedline.execution.cluster import worker
from feedline.execution.cluster.connection import Cluster, gate, lost
from feedline.execution.cluster.parcels import owned
from feedline.execution.cluster.shelf import Shelf
from feedline.execution.cluster.split import Split
from feedline.execution.processes.cargo import module_to_copy, pickling
from feedline.execution.processes.link import unpack
from feedline.plan.rows import Rows
from feedline.runtime.pace import Pace
from feedline.runtime.run import Run, logger

T = TypeVar("T")

# One task that runs on each CPU, and one that hides the journey.
_TASKS_PER_CPU = 2
# About what a driver takes in per second; more in flight would only wait in memory.
MOST_BYTES_IN_FLIGHT = 1 << 30
_SHARE_OF_STORE = 0.25
# Until a task has shown how large the rows are.
_FIRST_TASKS = 4
# A task costs milliseconds here, against a fraction of one on a thread.
_TASK_STRETCH = 10
_RECEIVERS = 4
_POLL_SECONDS = 0.05
_ON_DRIVER = "or pass num_parallel_workers=1 to keep that step in this process"

_remote_task = ray.remote(num_cpus=1)(worker.feedline_task)
_driver = secrets.token_hex(8)
_numbers = itertools.count()
_open: dict[int, Dispatcher[Any]] = {}
_warnings_shown: dict[Any, Any] = {}


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except ray.exceptions.WorkerCrashedError as error:
        raise WorkerError(
            "a Ray worker died in each attempt at a task. Look for a crash or an exit in a "
            "function, or a lack of memory"
        ) from error
    except ray.exceptions.RayError as error:
        raise lost(f"Ray could not run a task: {summary(error)}") from error


@dataclass(eq=False)
class _Flight:
    split: Split
    start: int
    stop: int
    pace: Pace
    # What the driver's own share took and produced.
    seconds: float = 0.0
    nbytes: int = 0
    copied_modules: frozenset[str] = frozenset()


class Dispatcher(Generic[T]):
    """The run's workers fetch what stays here and send it. Threads of its own await the results,
    so that waiting holds up neither later tasks nor other stages.
    """

    def __init__(self, run: Run, finish: Callable[[Block], T]) -> None:
        self._run, self._finish = run, finish
        self._cluster = run.once("cluster", Cluster)
        self._shelf = Shelf(run)
        self._receivers = Run(_RECEIVERS)
        self._running: dict[_Flight, Any] = {}
        self._row_bytes: float | None = None
        self._number = next(_numbers)
        _open[self._number] = self

    def most_tasks(self, rows: int) -> int:
        """How many tasks of this many rows may be under way or waiting to be read."""
        tasks = _TASKS_PER_CPU * self._cluster.cpus + 2
        if self._row_bytes is None:
            return min(tasks, _FIRST_TASKS)
        budget = min(MOST_BYTES_IN_FLIGHT, _SHARE_OF_STORE * self._cluster.store_bytes)
        return max(min(tasks, int(budget / max(rows * self._row_bytes, 1))), 2)

    def submit(self, part: Rows, start: int, stop: int, pace: Pace) -> Future[T] | None:
        """None if all of this task belongs in this process."""
        if not (divided := Split(part, np.arange(start, stop))).departures:
            return None
        flight = _Flight(divided, start, stop, pace)
        sent = None
        if divided.staying:
            sent = self._run.submit(partial(self._load_and_send, flight))
        else:
            self._send(flight)
        return self._receivers.submit(partial(self._receive, flight, sent))

    def _load_and_send(self, flight: _Flight) -> None:
        self._receivers.check_running()
        began = time.perf_counter()
        flight.nbytes = sum(rows.load() for rows in flight.split.staying)
        flight.seconds = time.perf_counter() - began
        self._send(flight)

    @_explained()
    def _send(self, flight: _Flight) -> None:
        try:
            with pickling:
                flight.copied_modules = self._shelf.copied_modules
                packed = self._shelf.pack(flight.split.rows)
        except (PipelineError, StoppedError, ray.exceptions.RayError):
            raise
        except Exception as error:
            raise WorkerError(
                "a function, or something that it refers to, cannot be pickled for Ray "
                f"({summary(error)}). Mend that, {_ON_DRIVER}"
            ) from error
        task = worker.Task(
            _driver,
            self._number,
            frozenset(_open),
            self._shelf.live_keys(),
            self._run.probing,
            packed.parcel,
            flight.start,
            flight.stop,
            tuple(packed.needs),
        )
        with gate.calling():
            self._running[flight] = _remote_task.remote(task, *packed.needs.values())
        if self._receivers.stopped:
            self._cancel()

    def _receive(self, flight: _Flight, sent: Future[None] | None) -> T:
        if sent:
            while not wait([sent], _POLL_SECONDS).done:
                self._receivers.check_running()
            sent.result()
        outcome = self._loaded_outcome(flight)
        self._report(outcome, flight.split)
        block: Block = unpack(owned(outcome.rows))
        rows, nbytes = flight.stop - flight.start, max(block.nbytes, flight.nbytes)
        self._row_bytes = max(nbytes / rows, (self._row_bytes or 0) / 2)
        flight.pace.record(rows, (flight.seconds + outcome.seconds) / _TASK_STRETCH, nbytes)
        if outcome.failure:
            failure = outcome.failure.rebuild()
            if isinstance(failure, PipelineError):
                failure.args = (flight.split.filled_in(str(failure)),)
            block = block.or_failure(failure)
        return self._finish(block)

    def _loaded_outcome(self, flight: _Flight) -> worker.Outcome:
        while not (outcome := self._outcome(flight)).loaded:
            assert outcome.failure
            error = outcome.failure.rebuild()
            if not (missing := module_to_copy(error, flight.copied_modules)):
                raise WorkerError(
                    f"a Ray worker cannot load a function ({summary(error)}). Install what it "
                    f"needs on every node, {_ON_DRIVER}"
                ) from error
            with pickling:
                if missing not in self._shelf.copied_modules:
                    self._shelf.copy_module(missing)
            self._send(flight)
        return outcome

    @_explained()
    def _outcome(self, flight: _Flight) -> worker.Outcome:
        while True:
            self._cluster.watch()
            self._receivers.check_running()
            if (reference := self._running.get(flight)) is None:
                raise StoppedError("the pipeline was stopped")
            with suppress(ray.exceptions.GetTimeoutError), gate.calling():
                outcome: worker.Outcome = ray.get(reference, timeout=_POLL_SECONDS)
                self._running.pop(flight, None)
                return outcome

    def _report(self, outcome: worker.Outcome, divided: Split) -> None:
        for reason in outcome.skips:
            self._run.record_skip(divided.filled_in(reason))
        for level, message in outcome.logged:
            logger.log(level, "%s", message)
        for raised, file, line in outcome.warned:
            warning = raised.rebuild()
            category = type(warning) if isinstance(warning, Warning) else UserWarning
            warnings.warn_explicit(str(warning), category, file, line, registry=_warnings_shown)

    def _cancel(self) -> None:
        with suppress(KeyError):
            while True:
                _, reference = self._running.popitem()
                with suppress(ClusterError), gate.calling():
                    ray.cancel(reference, recursive=False)

    def close(self) -> None:
        _open.pop(self._number, None)
        self._receivers.close()
        self._cancel()
        self._shelf.clear()


@atexit.register
def _close_all() -> None:
    """Registered after Ray's own handler, and so run while Ray is still there."""
    for dispatcher in list(_open.values()):
        dispatcher.close()
    gate.shut()
