"""The thread that fills a device queue."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from feedline.device.link import Link
from feedline.device.stats import Meter
from feedline.iteration import getters
from feedline.iteration.iterators import Delivery, RowIterator, as_lists
from feedline.iteration.state import State
from feedline.operators.batch import Batch
from feedline.operators.columns import Project, Rename
from feedline.operators.prefetch import Prefetch
from feedline.operators.rank_shard import RankShard
from feedline.operators.repeat import Repeat
from feedline.operators.slicing import Skip, Take
from feedline.plan.node import Node
from feedline.runtime.channel import Channel
from feedline.runtime.threads import Threads


def _last_batch(node: Node) -> Node | None:
    """The batch step whose output reaches the reader untouched, if there is one."""
    while isinstance(node, Prefetch | Project | RankShard | Rename | Repeat | Skip | Take):
        node = node.input
    return node if type(node) is Batch else None


class Parcels(RowIterator[Any]):
    """A plan's rows, as a link sends them."""

    def __init__(self, plan: Node, link: Link, end_epoch: int | None) -> None:
        self.link = link
        super().__init__(plan, as_lists, end_epoch)

    def _begin(self) -> None:
        super()._begin()
        self._run.unstacked = _last_batch(self._plan) if self.link.stacks else None

    def start_at(self, epoch: int, row: int, seed: int, seeded: bool) -> None:
        self._epoch, self._fetched = epoch, row
        self._run.seed, self._run.seeded = seed, seeded

    def end_with(self, threads: Threads) -> None:
        threads.adopt(self._run)

    def is_last(self, row: int) -> bool:
        """Whether epochs are known to end after this many rows."""
        with suppress(RuntimeError):
            return row == getters.fixed_size(self._plan)
        return False

    def _delivery(self) -> Delivery[Any]:
        return self.link.send

    @property
    def row(self) -> int:
        return self._fetched - len(self._ready)

    @property
    def endless(self) -> bool:
        return self._end_epoch is None

    @property
    def exhausted(self) -> bool:
        return self._end_epoch is not None and self._epoch >= self._end_epoch

    def state_at(self, epoch: int, row: int) -> State:
        return State(self._identify(), self._run.seed, self._run.seeded, epoch, row)


@dataclass(slots=True)
class Position:
    """A place in the data: after `row` rows of an epoch."""

    epoch: int
    row: int
    # None until the producer has looked for the next row.
    ends_epoch: bool | None = None


# A parcel, or None for an epoch end, and the position after it.
Item = tuple[Any, Position]


class Producer:
    """One `send()`: a thread that moves parcels into a channel, and how far they were consumed."""

    def __init__(self, parcels: Parcels, depth: int, mark_epochs: bool) -> None:
        # Waking this thread costs the consumer more than all the rest of a hand-off.
        self.channel: Channel[Item] = Channel(depth, refill=depth // 4)
        self.meter = Meter(depth)
        self.receive = parcels.link.receive
        self.consumed = Position(parcels.epoch, parcels.row, ends_epoch=False)
        self.allowed = threading.Event()
        self.allowed.set()
        self._parcels = parcels
        self._looked_ahead = threading.Condition(threading.Lock())
        self._ended = False
        threads = Threads(0)
        threads.on_stop(self.channel.close)
        threads.on_stop(self.allowed.set)
        parcels.end_with(threads)
        self.stop = threads.close
        threads.spawn("send", partial(self._feed, self._items(self.consumed, mark_epochs)))

    def _feed(self, items: Iterator[Item]) -> None:
        self.channel.feed(items)
        self._parcels.stop()
        with self._looked_ahead:
            self._ended = True
            self._looked_ahead.notify_all()

    def _items(self, position: Position, mark_epochs: bool) -> Iterator[Item]:
        parcels, meter = self._parcels, self.meter
        while not parcels.exhausted:
            for parcel in parcels:
                self._settle(position, ends_epoch=False)
                position = Position(position.epoch, position.row + 1)
                if not self.allowed.is_set():
                    self.allowed.wait()
                meter.produced(ready := time.perf_counter())
                yield parcel, position
                meter.producer_wait += time.perf_counter() - ready
            if not position.row and parcels.endless:
                return
            self._settle(position, ends_epoch=True)
            position = Position(position.epoch + 1, 0, ends_epoch=False)
            if mark_epochs:
                yield None, position

    def _settle(self, position: Position, ends_epoch: bool) -> None:
        with self._looked_ahead:
            position.ends_epoch = ends_epoch
            self._looked_ahead.notify_all()

    def state(self) -> State:
        """The position after what was consumed. After an epoch's last row, the next's start."""
        at = self.consumed
        with self._looked_ahead:
            self._looked_ahead.wait_for(lambda: at.ends_epoch is not None or self._ended)
        if at.ends_epoch is None:
            # The producer was stopped before it could find out.
            at.ends_epoch = self._parcels.is_last(at.row)
        state = self._parcels.state_at(at.epoch, at.row)
        return replace(state, epoch=at.epoch + 1, row=0) if at.ends_epoch and at.row else state
