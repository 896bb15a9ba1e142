"""Tells a replayed random sequence from a chance match."""

from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import takewhile
from math import log2

#: A match counts if chance would give it less than once in 2**30 comparisons.
BITS = 30


def replayed(one: Sequence[Hashable], other: Sequence[Hashable]) -> bool:
    """Whether both start alike for longer than independent draws would.

    No distribution gives a sequence a higher probability than its own frequencies do. A value
    that equals the one before it does not count: one draw may have served a whole batch.
    """
    same = [a for a, _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))]
    counts = Counter(same)
    changes = [value for n, value in enumerate(same) if n == 0 or value != same[n - 1]]
    return sum(log2(len(same) / counts[value]) for value in changes) >= BITS


def repeats(values: Sequence[Hashable]) -> int:
    return len(values) - len(set(values))


def exceeds(count: int, control: int) -> bool:
    """Whether `count` is too far above `control` for both to have one rate (Chernoff's bound)."""
    total = count + control
    return count > control and sum(n * log2(2 * n / total) for n in (count, control) if n) >= BITS
