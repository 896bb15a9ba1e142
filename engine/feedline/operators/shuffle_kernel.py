"""The compiled loop of the shuffle buffer."""

import numpy as np

from feedline.blocks.column import Index
from feedline.blocks.compiled import kernel


@kernel
def exchange(slots: Index, chosen: Index, first: int) -> Index:
    """Put rows first, first + 1, ... into the chosen slots, and return the rows they push out."""
    leaving = np.empty_like(chosen)
    for step, slot in enumerate(chosen):
        leaving[step] = slots[slot]
        slots[slot] = first + step
    return leaving
