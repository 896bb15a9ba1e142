"""What `to_torch()` returns."""

from __future__ import annotations

import secrets
import uuid
from collections.abc import Iterator, Mapping
from typing import Any, Self

from feedline import arguments, config, extras
from feedline.blocks import pool
from feedline.device.devices import Device
from feedline.device.link import Batch, Link
from feedline.device.producer import Parcels
from feedline.device.queue import DeviceQueue, queue_depth
from feedline.device.stats import Meter, QueueStats
from feedline.iteration.size import Size
from feedline.iteration.state import State
from feedline.operators.rank_shard import check_equal_steps
from feedline.plan.node import Node
from feedline.runtime import ranks


class TorchLoader:
    """Batches as lists of tensors. Each loop over it is the next epoch."""

    def __init__(self, plan: Node, device: object, depth: int | None) -> None:
        extras.require("torch", "to_torch()")
        self._plan, self._device, self._depth = plan, Device.named(device), queue_depth(depth)
        self._epoch = self._row = 0
        # One seed serves all epochs, so that a saved state also decides those that follow it.
        self._entropy = secrets.randbits(53)
        self._loaded_seed: tuple[int, bool] | None = None
        self._size = Size()
        self._queue: DeviceQueue | None = None
        # Whether the position to save is the queue's, and not where the next loop starts.
        self._in_epoch = False
        self._pool: pool.BufferPool | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_queue": None, "_in_epoch": False, "_pool": None}

    def __len__(self) -> int:
        """The batches in a whole epoch, on this rank."""
        if self._plan.endless:
            raise TypeError("an endless dataset has no length; end it with take()")
        return self._size.of(self._plan)

    def __bool__(self) -> bool:
        return True

    def _parcels(self, link: Link) -> Parcels:
        parcels = Parcels(self._plan, link, self._epoch + 1)
        seed = config.settings.seed
        own = (self._entropy, False) if seed is None else (seed, True)
        parcels.start_at(self._epoch, self._row, *(self._loaded_seed or own))
        return parcels

    def __iter__(self) -> Iterator[Batch]:
        # A generator, so that an iterator that is never read, as Lightning makes, uses no epoch.
        check_equal_steps(self._plan)
        self._pool = pool.retain()
        queue = DeviceQueue(str(uuid.uuid4()), self._depth)
        try:
            queue.start(self._parcels(self._device.link(tensors=True)), mark_epochs=True)
            self._queue, self._in_epoch = queue, True
            self._epoch, self._row = self._epoch + 1, 0
            yield from queue
        finally:
            queue.release()

    @property
    def epoch(self) -> int:
        """The epoch that the next loop reads or, after `load_state_dict`, finishes."""
        return self._epoch

    def set_epoch(self, epoch: int) -> None:
        """Choose the next loop's epoch. A position loaded within that epoch is kept."""
        if arguments.integer("epoch", epoch, 0) != self._epoch:
            self._epoch, self._row = int(epoch), 0
        self._in_epoch = False

    @property
    def sampler(self) -> Self:
        """For trainers that call `loader.sampler.set_epoch`."""
        return self

    def stats(self) -> QueueStats:
        """The queue's statistics for the latest loop."""
        return self._queue.stats() if self._queue else Meter(self._depth).read()

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch consumed, as small JSON-ready data."""
        if self._queue and self._in_epoch:
            state = self._queue.state_dict()
        else:
            state = self._parcels(Link()).state_at(self._epoch, self._row).to_dict()
        return {**state, "rank": ranks.placement()[0]}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Have the next loop continue from a saved position, which may be another rank's."""
        self._parcels(Link()).load_state_dict(state)
        saved = State.from_dict(state)
        self._epoch, self._row, self._in_epoch = saved.epoch, saved.row, False
        rank = ranks.placement()[0]
        keeps_own_seed = state.get("rank", rank) != rank and config.settings.seed is not None
        self._loaded_seed = None if keeps_own_seed else (saved.seed, saved.seeded)
