"""The compiled loop of `Unique`."""

import numpy as np
from numba import uint64

from feedline.blocks.column import Array, Index
from feedline.blocks.compiled import kernel


@kernel
def group_rows(keys: Index, sizes: Index) -> tuple[Index, Index, Array, Array]:
    """Group equal keys within each run of `sizes`, in the order in which they first appear.

    Returns how many groups each run has, where each group begins, each key's group within its
    run, and each group's size.
    """
    lengths, firsts = np.zeros(len(sizes), np.int64), np.empty(len(keys), np.int64)
    places, counts = np.empty(len(keys), np.int32), np.empty(len(keys), np.int32)
    bits, least_slots = 1, 4 * sizes.max()
    while 1 << bits < least_slots:
        bits += 1
    # A slot that holds a group of an earlier run counts as free, so the table is never cleared.
    slots = np.full(1 << bits, -1, np.int64)
    start = groups = 0
    for run, size in enumerate(sizes):
        first_group = groups
        for at in range(start, start + size):
            # The shift keeps keys that are multiples of one number from sharing slots.
            mixed = uint64(keys[at]) * uint64(0x9E3779B97F4A7C15)
            mixed = (mixed ^ mixed >> uint64(32)) * uint64(0xBF58476D1CE4E5B9)
            slot = np.int64(mixed >> uint64(64 - bits))
            while slots[slot] >= first_group and keys[firsts[slots[slot]]] != keys[at]:
                slot = (slot + 1) & (len(slots) - 1)
            if slots[slot] < first_group:
                slots[slot], firsts[groups], counts[groups] = groups, at, 0
                groups += 1
            places[at] = slots[slot] - first_group
            counts[slots[slot]] += 1
        lengths[run] = groups - first_group
        start += size
    return lengths, firsts[:groups], places, counts[:groups].copy()
