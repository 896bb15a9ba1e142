"""Seeds users' generators for each row, where a process has one row under way at a time."""

import random
import sys
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from feedline.draws import Draws

T = TypeVar("T")

in_worker = False
# How many rows of the block are done. A worker puts this where its parent can read it.
rows_done = memoryview(bytearray(8)).cast("q")

# The generators that came with users' code. Left alone, every worker would replay them each epoch.
copied: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()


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
        for held, key in list(copied.items()) if copied else ():
            held.seed(seed >> 32 ^ key)
        yield row
        rows_done[0] = count
