"""Pairs the rows of two recordings, whatever their order, without trying every pair."""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .digest import Cell, DigestRow

#: A row's place on a grid so coarse that rows which match are in the same place or next to it.
Place = tuple[int, ...]
_AXES, _SAMPLE = 3, 32
_FARTHEST = 2.0**40  # beyond it, rounding could move a value by more than one place


def unmatched(
    expected: Sequence[DigestRow],
    actual: Sequence[DigestRow],
    tolerances: Mapping[str, float],
    values: Mapping[Cell, NDArray[Any]],
    matches: Callable[[int, int], bool],
) -> tuple[list[int], list[int]]:
    """The numbers of the expected and the actual rows left once as many as possible are paired."""
    groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, rows in enumerate((expected, actual)):
        for number, row in enumerate(rows):
            exact = frozenset((n, c[:2] if n in tolerances else c) for n, c in row.items())
            groups[exact][side].append(number)

    missing: list[int] = []
    extra: list[int] = []
    for wanted, found in groups.values():
        small = len(wanted) <= _AXES
        place = _grid([] if small else [expected[n] for n in wanted], tolerances, values)
        pairs = _Pairs({n: place(expected[n]) for n in wanted}, matches)
        extra += [n for n in found if not pairs.add(n, place(actual[n]))]
        missing += [n for n in wanted if n not in pairs.partners]
    return sorted(missing), sorted(extra)


def _grid(
    rows: Sequence[DigestRow], tolerances: Mapping[str, float], values: Mapping[Cell, NDArray[Any]]
) -> Callable[[DigestRow], Place]:
    """Its axes are the few values that tell these rows apart best."""

    def places(name: str, numbers: NDArray[Any]) -> NDArray[Any]:
        with np.errstate(all="ignore"):
            steps = numbers.real.astype(np.float64) / (2 * tolerances[name] or 1e-6)
        return np.asarray(np.floor(np.nan_to_num(steps).clip(-_FARTHEST, _FARTHEST)))

    sample, ranked = rows[:: len(rows) // _SAMPLE + 1], []
    for name in tolerances:
        if rows and all(row.get(name) in values for row in rows):
            table = np.sort([places(name, values[row[name]].ravel()) for row in sample], axis=0)
            gaps = (np.diff(table, axis=0) > 0).sum(axis=0)
            ranked += [(gaps[at], name, at) for at in np.argsort(-gaps)[:_AXES] if gaps[at]]
    axes = sorted(ranked, reverse=True)[:_AXES]
    return lambda row: tuple(int(places(n, values[row[n]].flat[at])) for _, n, at in axes)


class _Pairs:
    """A largest matching of actual rows to the expected ones that it was given."""

    def __init__(self, expected: Mapping[int, Place], matches: Callable[[int, int], bool]) -> None:
        self.partners: dict[int, int] = {}
        self._matches, self._expected = matches, expected
        self._actual: dict[int, Place] = {}
        # Unlike a dict, an OrderedDict finds its first key quickly after many were removed.
        self._free: dict[Place, OrderedDict[int, None]] = defaultdict(OrderedDict)
        self._taken: dict[Place, OrderedDict[int, None]] = defaultdict(OrderedDict)
        for number, place in expected.items():
            self._free[place][number] = None

    def add(self, start: int, place: Place) -> bool:
        """A row may be close to several, so earlier pairs move along to make room."""
        self._actual[start] = place
        queue, reached_from = deque([start]), dict[int, int]()
        held: dict[int, int] = {}
        while queue:
            row = queue.popleft()
            if (free := next(self._partners_in(self._free, row), None)) is not None:
                del self._free[self._expected[free]][free]
                reached_from[free] = row
                for each in reached_from:
                    self._taken[self._expected[each]][each] = None
                while free is not None:
                    self.partners[free] = reached_from[free]
                    free = held.get(reached_from[free])
                return True
            for taken in list(self._partners_in(self._taken, row)):
                # If this search fails, no later one can get past these either, so they stay out.
                del self._taken[self._expected[taken]][taken]
                reached_from[taken], held[self.partners[taken]] = row, taken
                queue.append(self.partners[taken])
        return False

    def _partners_in(self, rows: Mapping[Place, Mapping[int, None]], row: int) -> Iterator[int]:
        for place in product(*((at, at - 1, at + 1) for at in self._actual[row])):
            yield from (one for one in rows.get(place, ()) if self._matches(one, row))
