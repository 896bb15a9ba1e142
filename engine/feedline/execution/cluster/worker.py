"""What a Ray worker does with a task. It runs one at a time, on its main thread."""

from __future__ import annotations

import os
import signal
import threading
import time
import traceback
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from logging.handlers import BufferingHandler
from typing import Any, NamedTuple

import numpy as np

from feedline.blocks.column import Array
from feedline.draws import current
from feedline.errors import StoppedError
from feedline.execution.cluster.parcels import owned, pack_block
from feedline.execution.processes.cargo import Raised
from feedline.execution.processes.link import Parcel, unpack
from feedline.plan.rows import fetch
from feedline.runtime.run import Run, logger

# How long a worker keeps the tables and functions of a stage that sends it no task.
IDLE_SECONDS = 30.0
# How long a cancelled task may take to reach its next row before the process ends.
_GRACE_SECONDS = 3.0


class Task(NamedTuple):
    driver: str
    stage: int
    # What the driver still has: its stages, and this one's shared objects. See `_ended`.
    open_stages: frozenset[int]
    live_keys: frozenset[int]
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

    def _release(self) -> None:
        super()._release()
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


def _ended(numbers: Iterable[int], live: frozenset[int]) -> list[int]:
    """Numbers only rise. Tasks arrive in any order, so one says nothing of those made after it."""
    newest = max(live, default=-1)
    return [number for number in numbers if number < newest and number not in live]


def _forget(stage: tuple[str, int]) -> None:
    if run := _idle.pop(stage, None):
        run.close()


def _sweep() -> None:
    while True:
        time.sleep(IDLE_SECONDS / 4)
        for stage, run in list(_idle.items()):
            if time.monotonic() - run.used > IDLE_SECONDS:
                _forget(stage)


@contextmanager
def _run_of(task: Task) -> Iterator[_StandIn]:
    global _sweeper
    if _sweeper is None:
        _sweeper = threading.Thread(target=_sweep, name="feedline-sweeper", daemon=True)
        _sweeper.start()
    run = _idle.pop((task.driver, task.stage), None) or _StandIn(task.probing)
    stages = [stage for driver, stage in list(_idle) if driver == task.driver]
    for stage in _ended(stages, task.open_stages):
        _forget((task.driver, stage))
    for key in _ended(run.kept, task.live_keys):
        del run.kept[key]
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
        outcome.rows, outcome.failure = pack_block(block)
        outcome.skips = run.skipped
        outcome.seconds = time.perf_counter() - began
    return outcome
