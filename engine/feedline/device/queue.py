"""The consumer's side of a device queue."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any

from feedline import arguments, config
from feedline.device.link import Batch
from feedline.device.producer import Parcels, Producer
from feedline.device.stats import Meter, QueueStats
from feedline.errors import (
    ArgumentConflictError,
    PipelineError,
    QueueDrainedError,
    StoppedError,
    WaitTimeoutError,
)
from feedline.runtime.ending import when_dropped

_by_name: weakref.WeakValueDictionary[str, DeviceQueue] = weakref.WeakValueDictionary()


def queue_depth(depth: int | None) -> int:
    return config.get_prefetch_size() if depth is None else arguments.integer("depth", depth, 1)


def _time_left(deadline: float | None) -> float | None:
    return None if deadline is None else max(deadline - perf_counter(), 0.0)


class DeviceQueue:
    """Batches in the order sent. It lives while its transfer or a consumer refers to it."""

    def __init__(self, name: str, depth: int) -> None:
        if name in _by_name:
            raise ValueError(f"queue_name {name!r} is in use; release that queue or pick another")
        _by_name[name] = self
        self.name, self.depth = name, depth
        # It stays after `release()`, for its statistics and its position.
        self.producer: Producer | None = None
        self._disown: Callable[[], object] = lambda: None
        self._changed = threading.Condition()
        self._released = self._inherited = False

    @classmethod
    def attach(cls, name: str) -> DeviceQueue:
        """The queue of this process whose `queue_name` is `name`."""
        if (queue := _by_name.get(name)) is None:
            raise StoppedError(
                f"no device queue is named {name!r} in this process; keep a reference to the "
                "result of device_que() until the queue is attached"
            )
        return queue

    def qsize(self) -> int:
        """How many of the `depth` places are taken, by batches and epoch ends."""
        return len(self.producer.channel) if self.producer else 0

    def stats(self) -> QueueStats:
        """Who has waited for whom, since the latest `send()`."""
        return (self.producer.meter if self.producer else Meter(self.depth)).read()

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch consumed, whatever was fetched ahead."""
        if not self.producer:
            raise ArgumentConflictError("a device queue has no position before send()")
        return self.producer.state().to_dict()

    def _forked(self) -> None:
        """The producer's thread does not exist in this process."""
        self._inherited = self._inherited or self.producer is not None
        self.producer, self._changed = None, threading.Condition()

    def _check_live(self) -> None:
        if self._released:
            raise StoppedError(f"device queue {self.name} was released")

    def start(self, parcels: Parcels, mark_epochs: bool) -> None:
        """Begin to fill the queue, dropping what an earlier start left in it."""
        with self._changed:
            self._check_live()
            old, self.producer = self.producer, Producer(parcels, self.depth, mark_epochs)
            self._disown()
            self._disown = when_dropped(self, self.producer.stop)
            self._changed.notify_all()
        if old:
            old.stop()

    def release(self) -> None:
        with self._changed:
            if self._released:
                return
            self._released = True
            del _by_name[self.name]
            self._changed.notify_all()
        if self.producer:
            self.producer.stop()

    def _wait_for_send(self, deadline: float | None) -> Producer:
        if self._inherited:
            raise PipelineError("a device queue cannot cross a fork; call send() in this process")
        with self._changed:
            self._changed.wait_for(lambda: self.producer or self._released, _time_left(deadline))
            self._check_live()
            if not self.producer:
                raise WaitTimeoutError
            return self.producer

    def _next(self, deadline: float | None = None, take: bool = True) -> Batch | None:
        """The next batch, or None for an epoch end."""
        while True:
            producer = self.producer or self._wait_for_send(deadline)
            began, channel = perf_counter(), producer.channel
            occupied = len(channel)
            try:
                item = (channel.get if take else channel.peek)(_time_left(deadline))
            except StoppedError:
                self._check_live()
                if producer is self.producer:
                    raise
                continue
            except WaitTimeoutError:
                producer.meter.waited(began)
                raise
            if item is None:
                raise QueueDrainedError(
                    f"device queue {self.name} is empty, and all that was sent has been "
                    "consumed; send more epochs or take fewer steps"
                )
            parcel, position = item
            batch = None if parcel is None else producer.receive(parcel)
            if take:
                producer.consumed = position
            if take and batch:
                producer.meter.consumed(began, occupied)
            else:
                producer.meter.waited(began)
            return batch

    def get(self, timeout: float | None = None) -> Batch:
        """The next batch, as a list of columns.

        Waits before `send()` and while the producer has more to give, and passes over epoch
        ends. Raises RuntimeError at once when all that was sent has been consumed, and
        TimeoutError after `timeout` seconds.
        """
        deadline = None
        if timeout is not None:
            seconds = arguments.number("timeout", timeout, 0, threading.TIMEOUT_MAX)
            deadline = perf_counter() + seconds
        try:
            while (batch := self._next(deadline)) is None:
                pass
        except WaitTimeoutError:
            raise WaitTimeoutError(
                f"device queue {self.name} had no batch within {timeout} s: {self._why_empty()}"
            ) from None
        return batch

    def _why_empty(self) -> str:
        if not self.producer:
            return "send() has not been called"
        if not self.producer.allowed.is_set():
            return "it is paused until continue_send()"
        return "the pipeline is still working"

    def peek(self) -> Batch:
        """The batch that `get()` will return next."""
        while (batch := self._next(take=False)) is None:
            self._next()
        return batch

    def __iter__(self) -> Iterator[Batch]:
        """The rest of this epoch or, if epoch ends are not sent, of all that was sent."""
        started = False
        try:
            while (batch := self._next()) is not None:
                started = True
                yield batch
        except QueueDrainedError:
            if not started:
                raise


def _after_fork() -> None:
    for queue in _by_name.values():
        queue._forked()


os.register_at_fork(after_in_child=_after_fork)
