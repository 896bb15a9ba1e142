"""Seeds users' generators for each row, where a process has one row under way at a time."""

import pickle
import random
import sys
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import xxhash

from feedline.draws import Draws

T = TypeVar("T")

in_worker = False
# How many rows of the block are done. A worker puts this where its parent can read it.
rows_done = memoryview(bytearray(8)).cast("q")

# The generators that came with users' code. Left alone, every worker would replay them each epoch.
_copied: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
HELD_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


class _Generator(np.random.Generator):
    """Unlike NumPy's own two classes, subclasses can be referred to weakly."""

    def seed(self, seed: int) -> None:
        self.bit_generator.state = type(self.bit_generator)(seed).state


class _RandomState(np.random.RandomState):
    pass


def adopt(pickled: bytes) -> object:
    """A copy of one of `HELD_GENERATORS`, which is seeded for each row from now on."""
    held = pickle.loads(pickled)
    if isinstance(held, np.random.Generator):
        held = _Generator(held.bit_generator)
    elif isinstance(held, np.random.RandomState):
        held = _RandomState()
    # Generators that were in step, as for an image and its mask, stay so.
    _copied[held] = xxhash.xxh32_intdigest(pickled)
    return held


@contextmanager
def as_worker() -> Iterator[None]:
    """For a process that runs such steps among others, one at a time."""
    global in_worker
    in_worker = True
    try:
        yield
    finally:
        in_worker = False


def seeded(rows: Iterable[T], draws: Draws) -> Iterable[T]:
    """The same rows. In a worker process, the generators are seeded as each is taken."""
    return _seeding(rows, draws) if in_worker else rows


def _seeding(rows: Iterable[T], draws: Draws) -> Iterator[T]:
    seeds = draws.named("global generators").bits(1)[:, 0].tolist()
    for count, (row, seed) in enumerate(zip(rows, seeds, strict=False), 1):
        random.seed(seed)
        # PyTorch uses the low half, and with the same half would give NumPy's very bits.
        np.random.seed(seed >> 32)
        if torch := sys.modules.get("torch"):
            torch.default_generator.manual_seed(seed)
        for held, key in list(_copied.items()) if _copied else ():
            held.seed(seed >> 32 ^ key)
        yield row
        rows_done[0] = count
