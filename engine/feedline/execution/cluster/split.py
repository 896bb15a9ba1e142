"""Divides a task's tree of lazy rows between the driver and a worker."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from feedline.blocks.block import Block
from feedline.blocks.column import Index
from feedline.execution.cluster.parcels import pack_block
from feedline.execution.processes.cargo import Raised
from feedline.execution.processes.link import unpack
from feedline.plan.rows import Derived, Held, Rows, Site, fetch

# A worker's message holds this for a row that only the driver can describe. Describing every row
# beforehand would cost a call for each.
_MENTION = re.compile("\0([0-9]+):([0-9]+)\0")


class Whole(Derived):
    """Rows with no inputs. Other tasks need them too, so they are stored and not sent."""

    def fetch(self, picks: Index) -> Block:
        return self.inner.fetch(picks)


class Staying(Rows):
    """Rows that the driver fetches. A pickled copy holds those that were picked."""

    def __init__(self, rows: Rows, picks: Index, slot: int) -> None:
        super().__init__(len(rows))
        self.rows, self._picks, self._slot = rows, picks, slot
        self._block = Block()

    def fetch(self, picks: Index) -> Block:
        return self.rows.fetch(picks)

    def load(self) -> int:
        """Fetch the rows, and return their size."""
        self._block = fetch(self.rows, self._picks)
        return self._block.nbytes

    def __reduce__(self) -> tuple[Any, ...]:
        slot = self._slot if self.rows.describe(int(self._picks[0])) else None
        return _Sent, (len(self), self._picks, *pack_block(self._block), slot)


class _Sent(Rows):
    def __init__(
        self, count: int, picks: Index, parcel: list[Any], raised: Raised | None, slot: int | None
    ) -> None:
        super().__init__(count)
        self._numbers, self._places = np.unique(picks, return_index=True)
        block: Block = unpack(parcel)
        if len(self._numbers) < len(picks):
            # A row is served twice, and a function may edit its input.
            block = Block([column.frozen() for column in block.columns])
        self._held, self._raised, self._slot = Held(block), raised, slot

    def fetch(self, picks: Index) -> Block:
        places = self._places[self._numbers.searchsorted(picks)]
        if not len(absent := np.flatnonzero(places >= len(self._held))):
            return self._held.fetch(places)
        assert self._raised
        block = self._held.fetch(places[: absent[0]]) if absent[0] else Block()
        return block.or_failure(self._raised.rebuild())

    def describe(self, row: int) -> str | None:
        return None if self._slot is None else f"\0{self._slot}:{row}\0"


class Split:
    """`rows` serves the picks for which it was made, once `staying` have been loaded."""

    def __init__(self, part: Rows, picks: Index) -> None:
        self.staying: list[Staying] = []
        # How many of the steps are work for a worker. With none, the task need not travel.
        self.departures = 0
        self.rows = self._swap(part, picks)

    def _swap(self, rows: Rows, picks: Index) -> Rows:
        site, slot, earlier = rows.site(picks), len(self.staying), self.departures
        if site is not Site.DRIVER:
            twin = rows.with_inputs(picks, self._swap)
            self.departures += site is Site.WORKER
            if self.departures > earlier:
                return Whole(rows) if twin is rows else twin
        self.staying[slot:] = [Staying(rows, picks, slot)]
        return self.staying[slot]

    def filled_in(self, message: str) -> str:
        """A worker's message, with the descriptions that it could not know."""

        def describe(mention: re.Match[str]) -> str:
            slot, row = map(int, mention.groups())
            return self.staying[slot].rows.describe(row) or f"row {row}"

        return _MENTION.sub(describe, message)
