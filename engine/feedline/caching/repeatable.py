"""The check that Python code gives the same rows twice, before any of them is stored."""

import random
import sys
from collections.abc import Callable

import numpy as np

from feedline.caching.errors import NotCacheableError
from feedline.caching.fingerprint import fingerprint

SAMPLE_ROWS = 4
# Code that draws may agree with itself by luck, above all if it changes only one row in twenty.
_TRIALS_IF_DRAWING = 64


def _generator_states() -> str:
    torch = sys.modules.get("torch")
    states = [random.getstate(), np.random.get_state(), torch and torch.get_rng_state()]
    return fingerprint(states, "a random generator")


def require_repeatable(name: str, sample: Callable[[int], object], remedy: str) -> None:
    """`sample(trial)` computes the same few rows each time."""
    before = _generator_states()
    first = fingerprint(sample(0), name)
    for trial in range(1, 2 if _generator_states() == before else _TRIALS_IF_DRAWING):
        if fingerprint(sample(trial), name) != first:
            raise NotCacheableError(
                f"{name} gave different values for the same row, so a cache would freeze its "
                f"random draws. Move the augmentation above the cache: {remedy}"
            )
