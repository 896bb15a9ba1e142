"""The consumer's side of a device queue, and the producer that fills it."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Iterator

from feedline.blocks.column import Array
from feedline.errors import QueueDrainedError, StoppedError
from feedline.execution.channel import Channel
from feedline.execution.iterators import RowIterator
from feedline.execution.run import JOIN_SECONDS

Batch = list[Array]
# No batch is without columns.
_EPOCH_END: Batch = []
_by_name: weakref.WeakValueDictionary[str, DeviceQueue] = weakref.WeakValueDictionary()


class Producer:
    """One `send()`: a thread that moves batches from an iterator into a channel."""

    def __init__(
        self, rows: RowIterator[Batch], epochs: int | None, depth: int, mark_epochs: bool
    ) -> None:
        self.channel: Channel[Batch] = Channel(depth)
        self.allowed = threading.Event()
        self.allowed.set()
        self._rows = rows
        batches = self._batches(epochs, mark_epochs)
        self._thread = threading.Thread(
            target=self.channel.feed, args=(batches,), name="feedline-send", daemon=True
        )
        self._thread.start()

    def _batches(self, epochs: int | None, mark_epochs: bool) -> Iterator[Batch]:
        while self._rows.epoch != epochs:
            sent = False
            for batch in self._rows:
                self.allowed.wait()
                sent = True
                yield batch
            if not sent and epochs is None:
                self._rows.stop()
                return
            if mark_epochs:
                yield _EPOCH_END

    def stop(self) -> None:
        self.channel.close()
        self.allowed.set()
        self._rows.stop()
        if threading.current_thread() is not self._thread:
            self._thread.join(JOIN_SECONDS)


class DeviceQueue:
    """Batches in the order sent. It lives while its transfer or a consumer refers to it."""

    def __init__(self, name: str, depth: int) -> None:
        if name in _by_name:
            raise ValueError(f"queue_name {name!r} is in use; release that queue or pick another")
        _by_name[name] = self
        self.name, self.depth = name, depth
        self.producer: Producer | None = None
        self._stop_producer: weakref.finalize[[], DeviceQueue] | None = None
        self._changed = threading.Condition()
        self._released = False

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

    def _check_live(self) -> None:
        if self._released:
            raise StoppedError(f"device queue {self.name} was released")

    def _swap(self, producer: Producer | None) -> None:
        with self._changed:
            stop_old, self.producer = self._stop_producer, producer
            self._stop_producer = weakref.finalize(self, producer.stop) if producer else None
            self._changed.notify_all()
        if stop_old:
            stop_old()

    def start(self, rows: RowIterator[Batch], epochs: int | None, mark_epochs: bool) -> None:
        """Begin to fill the queue, dropping what an earlier start left in it."""
        self._check_live()
        self._swap(Producer(rows, epochs, self.depth, mark_epochs))

    def release(self) -> None:
        if not self._released:
            self._released = True
            del _by_name[self.name]
            self._swap(None)

    def _next(self, take: bool = True) -> Batch:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self.producer or self._released)
                self._check_live()
                producer = self.producer
            assert producer
            try:
                item = producer.channel.get() if take else producer.channel.peek()
            except StoppedError:
                if producer is self.producer:
                    raise
                continue
            if item is None:
                raise QueueDrainedError(
                    f"device queue {self.name} is empty, and all that was sent has been "
                    "consumed; send more epochs or take fewer steps"
                )
            return item

    def get(self) -> Batch:
        """The next batch, as a list of columns.

        Waits before `send()` and while the producer has more to give, and passes over epoch
        ends. Raises RuntimeError at once when all that was sent has been consumed.
        """
        while (batch := self._next()) is _EPOCH_END:
            pass
        return batch

    def peek(self) -> Batch:
        """The batch that `get()` will return next."""
        while (batch := self._next(take=False)) is _EPOCH_END:
            self._next()
        return batch

    def __iter__(self) -> Iterator[Batch]:
        """The rest of this epoch or, if epoch ends are not sent, of all that was sent."""
        started = False
        try:
            while (batch := self._next()) is not _EPOCH_END:
                started = True
                yield batch
        except QueueDrainedError:
            if not started:
                raise
