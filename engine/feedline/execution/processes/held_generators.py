"""The random generators that users' code holds, as they arrive in a worker."""

import pickle
import random

import numpy as np
import xxhash

from feedline.runtime import seeding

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
    seeding.copied[held] = xxhash.xxh32_intdigest(pickled)
    return held
