"""Runs of rows that a file stores together, and that can only be decoded together."""

from __future__ import annotations

import threading
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from feedline.blocks.block import Block
from feedline.blocks.column import Index
from feedline.errors import StoppedError
from feedline.plan.rows import Held, Rows
from feedline.runtime.run import Run

MOST_AHEAD_BYTES = 512 << 20


@lru_cache(maxsize=4)
def revived(make: Callable[..., Any], *recipe: Hashable) -> Any:
    """For unpickling. Tasks that reach one worker process in turn share what it has decoded."""
    return make(*recipe)


class Piece(Rows):
    """Decoded by the first fetch, and kept while the piece lives. Its pickle holds no data."""

    def __init__(self, count: int, nbytes: int, *recipe: Hashable) -> None:
        """`recipe` is the subclass's own arguments."""
        super().__init__(count)
        self.nbytes, self._recipe = nbytes, recipe
        self._held: Held | None = None
        self._lock = threading.Lock()
        # The run that is to decode the next pieces once this one is fetched, and those pieces.
        self._ahead: tuple[Run, list[Piece]] | None = None
        self._asked_for = False

    def __reduce__(self) -> tuple[Any, ...]:
        return revived, (type(self), *self._recipe)

    @abstractmethod
    def decode(self) -> Block:
        """All rows, read-only. Raise if trying again might help; else end with the failure."""

    def fetch(self, picks: Index) -> Block:
        if ahead := self._ahead:
            self._decode_with(*ahead)
        with self._lock:
            if self._held is None:
                self._held = Held(self.decode())
        self._ahead, held = None, self._held
        if not held.block.failure or picks.max() < len(held):
            return held.fetch(picks)
        sound = picks[: np.argmax(picks >= len(held))]
        return held.block.take(sound).or_failure(held.block.failure)

    def _decode_with(self, run: Run, following: list[Piece]) -> None:
        for piece in following:
            if not piece._asked_for:
                piece._asked_for = True
                run.submit(piece._decode_if_free)
        # While another worker decodes this piece, a later one is a better use of time than waiting.
        for piece in [self, *following]:
            if self._held is None:
                piece._decode_if_free()

    def _decode_if_free(self) -> None:
        if self._held is None and self._lock.acquire(blocking=False):
            try:
                # The fetch that needs these rows will try again, and report what goes wrong.
                with suppress(Exception):
                    self._held = self._held or Held(self.decode())
            finally:
                self._lock.release()


def decoded_ahead(spans: Iterable[tuple[Piece, int, int]], run: Run) -> Iterator[Rows]:
    """Some rows of each piece. Fetching any has the workers decode the next few pieces too.

    So pieces are decoded in parallel however many tasks each makes, and skipped ones never are.
    """
    waiting: deque[tuple[Piece, int, int]] = deque()
    most = run.workers if run.executor == "local" and not run.probing else 0

    def first() -> Rows:
        piece, start, stop = waiting.popleft()
        piece._ahead = run, [each for each, _, _ in waiting]
        return piece.window(start, stop)

    failure = None
    try:
        for span in spans:
            waiting.append(span)
            while len(waiting) > most or sum(p.nbytes for p, _, _ in waiting) > MOST_AHEAD_BYTES:
                yield first()
    except StoppedError:
        raise
    except Exception as error:
        failure = error
    while waiting:
        yield first()
    if failure:
        raise failure
