"""Whether two contenders did the same work."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

# Values sampled from a column, spread over all its rows or batches.
PROBES = 2048
# As shares of a column's root mean square. Libraries round and interpolate differently.
TOLERANCE, RANDOM_TOLERANCE = 0.05, 0.25


@cache
def _places(size: int, count: int) -> np.ndarray:
    return np.random.default_rng(0).choice(size, min(size, count), replace=False)


def _sample(values: list[np.ndarray]) -> np.ndarray:
    count = -(-PROBES // len(values))
    picked = np.concatenate([each.flat[_places(each.size, count)] for each in values])
    if picked.dtype.kind in "SU":
        return np.array([sum(each.encode()) for each in picked.astype(str)], float)
    return picked.astype(float)


def summarise(items: Sequence[Sequence[Any]]) -> list[dict[str, Any]]:
    """For each column of an epoch's rows or batches: its form, and values from all over it."""
    summaries = []
    for column in zip(*items, strict=True):
        values = list(map(np.asarray, column))
        first = values[0].dtype
        summaries.append(
            {
                # A Python int, as torch datasets give for a label, has no width of its own.
                "type": first.kind if first.kind in "SUi" else first.name,
                "shapes": [each.shape for each in values],
                "sample": _sample(values).tolist(),
            }
        )
    return summaries


def _column_difference(ours: dict[str, Any], theirs: dict[str, Any], random: bool) -> str | None:
    if ours["type"] != theirs["type"]:
        return f"type {ours['type']} against {theirs['type']}"
    shapes = [each["shapes"] for each in (ours, theirs)]
    if random:
        shapes = [[len(each), sorted(set(map(len, each)))] for each in shapes]
    if shapes[0] != shapes[1]:
        return f"shapes {shapes[0]!s:.60} against {shapes[1]!s:.60}"
    one, other = np.array(ours["sample"]), np.array(theirs["sample"])
    if random:
        gap = max(abs(one.mean() - other.mean()), abs(one.std() - other.std()))
    else:
        gap = np.abs(one - other).mean()
    allowed = (RANDOM_TOLERANCE if random else TOLERANCE) * np.sqrt(np.square(one).mean())
    return f"values differ by {gap:.3g}, where {allowed:.3g} is allowed" if gap > allowed else None


def difference(ours: list[Any], theirs: list[Any], random: bool) -> str | None:
    """What sets two summaries apart, if anything does."""
    if not ours or len(ours) != len(theirs):
        return f"{len(ours)} columns against {len(theirs)}"
    for at, pair in enumerate(zip(ours, theirs, strict=True)):
        if found := _column_difference(*pair, random):
            return f"column {at}: {found}"
    return None
