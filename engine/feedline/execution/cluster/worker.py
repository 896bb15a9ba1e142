"""What a Ray worker does with a task. It runs one at a time, on its main thread."""

from __future__ import annotations

import os
import signal
import threading
import time
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from logging.handlers import BufferingHandler
from typing import Any, NamedTuple

import numpy as np

from feedline.blocks import pool
from feedline.blocks.column import Array
from feedline.draws import current
from feedline.errors import StoppedError, WorkerError, summary
from feedline.execution.processes.cargo import Raised, pack_rows
from feedline.execution.processes.link import Parcel, unpack
from feedline.execution.run import Run, logger
from feedline.plan.rows import fetch

# How long a worker keeps the tables and functions of a stage that sends it no task.
IDLE_SECONDS = 30.0
# How long a cancelled task may take to reach its next row before the process ends.
_GRACE_SECONDS = 3.0


class Task(NamedTuple):
    driver: str
    stage: int
    # The driver's stages that are open. Those that are older and absent have ended.
    open_stages: tuple[int, ...]
    probing: bool
    rows: Parcel
    start: int
    stop: int
    # The keys of the shared objects, which follow as further arguments.
    keys: tuple[int, ...]


@dataclass
class Outcome:
    rows: Parcel = ()
    failure: Raised | None = None
    # False if the task could not even be unpickled.
    loaded: bool = True
    seconds: float = 0.0
    skips: list[str] = field(default_factory=list)
    logged: list[tuple[int, str]] = field(default_factory=list)
    warned: list[tuple[Raised, str, int]] = field(default_factory=list)


def as_arrays(parcel: Parcel) -> list[Array]:
    """The form in which Ray moves a parcel's buffers without copying them."""
    return [np.frombuffer(piece, np.uint8) for piece in parcel]


def owned(parcel: Parcel) -> list[Array]:
    """A writable copy, which does not hold on to the object store's memory."""
    copies = [pool.empty(piece.shape, np.uint8) for piece in parcel]
    for copy, piece in zip(copies, parcel, strict=True):
        copy[:] = piece
    return copies


class _StandIn(Run):
    """A stage's run, as far as this worker needs it, and the objects that it keeps for it."""

    on_cluster = True

    def __init__(self, probing: bool) -> None:
        super().__init__(1, probing)
        self.kept: dict[int, Any] = {}
        self.offered: dict[int, Parcel] = {}
        self.used = time.monotonic()

    def record_skip(self, reason: str) -> None:
        self.skipped.append(reason)

    def close(self) -> None:
        self.stopped = False
        super().close()
        self.kept.clear()


_idle: dict[tuple[str, int], _StandIn] = {}
_sweeper: threading.Thread | None = None


def stand_in() -> _StandIn:
    assert isinstance(current.run, _StandIn)
    return current.run


def shared(key: int, keep: bool, writable: bool) -> Any:
    run = stand_in()
    if key in run.kept:
        return run.kept[key]
    value = unpack(owned(run.offered[key]) if writable else run.offered[key])
    if keep:
        run.kept[key] = value
    return value


def _forget(stage: tuple[str, int]) -> None:
    if run := _idle.pop(stage, None):
        run.close()


def _sweep() -> None:
    while True:
        time.sleep(IDLE_SECONDS / 4)
        for stage in list(_idle):
            if stage in _idle and time.monotonic() - _idle[stage].used > IDLE_SECONDS:
                _forget(stage)


@contextmanager
def _run_of(task: Task) -> Iterator[_StandIn]:
    global _sweeper
    if _sweeper is None:
        _sweeper = threading.Thread(target=_sweep, name="feedline-sweeper", daemon=True)
        _sweeper.start()
    run = _idle.pop((task.driver, task.stage), None) or _StandIn(task.probing)
    for driver, stage in list(_idle):
        if driver == task.driver and stage < task.stage and stage not in task.open_stages:
            _forget((driver, stage))
    outer, current.run = current.run, run
    try:
        yield run
    finally:
        current.run = outer
        run.offered, run.skipped, run.used = {}, [], time.monotonic()
        if run.stopped:
            run.close()
        else:
            _idle[task.driver, task.stage] = run


@contextmanager
def _stopping_on_cancel(run: Run) -> Iterator[None]:
    """Ray cancels by KeyboardInterrupt, which could leave an import half done for later tasks."""
    # A handler would not run while the task is in one long call, but the pipe is written at once.
    signals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    ended = threading.Event()

    def watch() -> None:
        while received := os.read(signals, 64):
            if signal.SIGINT in received and not ended.wait(_GRACE_SECONDS):
                os._exit(1)
        os.close(signals)

    threading.Thread(target=watch, name="feedline-watcher", daemon=True).start()
    previous_handler = signal.signal(signal.SIGINT, lambda *_: setattr(run, "stopped", True))
    previous_wakeup = signal.set_wakeup_fd(wakeup)
    try:
        yield
    finally:
        ended.set()
        signal.set_wakeup_fd(previous_wakeup)
        signal.signal(signal.SIGINT, previous_handler)
        os.close(wakeup)


@contextmanager
def _reporting(outcome: Outcome) -> Iterator[None]:
    """Collect warnings, so that the driver's filters and handlers decide about them."""
    handler, propagated = BufferingHandler(2**31), logger.propagate
    logger.addHandler(handler)
    logger.propagate = False
    try:
        with warnings.catch_warnings(record=True) as caught:
            yield
    finally:
        logger.removeHandler(handler)
        logger.propagate = propagated
    outcome.logged = [(record.levelno, record.getMessage()) for record in handler.buffer]
    outcome.warned = [
        (Raised.of(each.message), each.filename, each.lineno)
        for each in caught
        if isinstance(each.message, Warning)
    ]


def _blaming_importer(error: Exception) -> Exception:
    """A module that is here, but whose own imports are not, is as good as missing."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    importer = next((frame for frame in frames if frame.f_code.co_name == "<module>"), None)
    if isinstance(error, ModuleNotFoundError) and importer:
        error.name = importer.f_globals["__name__"]
    return error


def feedline_task(task: Task, *parcels: Sequence[Array]) -> Outcome:
    """The name is what Ray's dashboard shows."""
    outcome = Outcome()
    with _run_of(task) as run, _stopping_on_cancel(run), _reporting(outcome):
        run.offered = dict(zip(task.keys, parcels, strict=True))
        try:
            rows = unpack(task.rows)
        except Exception as error:
            return Outcome(failure=Raised.of(_blaming_importer(error)), loaded=False)
        began = time.perf_counter()
        try:
            block = fetch(rows, np.arange(task.start, task.stop))
        except StoppedError as error:
            return Outcome(failure=Raised.of(error))
        parcel, unfit = pack_rows(block)
        failure = unfit and WorkerError(f"a row cannot be pickled ({summary(unfit)})")
        failure = failure or block.failure
        outcome.rows, outcome.skips = as_arrays(parcel), run.skipped
        outcome.failure = failure and Raised.of(failure, with_cause=True)
        outcome.seconds = time.perf_counter() - began
    return outcome
