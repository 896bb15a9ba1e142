"""How two recordings differ, allowing for tolerances and for any order."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .digest import Cell, DigestRow, first_difference, row_difference
from .pairing import unmatched
from .recording import Recording


class Comparison:
    """The tolerances and `any_order` are those of `actual`."""

    def __init__(self, expected: Recording, actual: Recording) -> None:
        self._expected, self._actual = expected, actual
        self._values = {**expected.values, **actual.values}

    def difference(self) -> str | None:
        expected, actual = self._expected.rows, self._actual.rows
        if self._actual.any_order:
            return self._unordered_difference()
        settled = [*map(self._settled, expected, actual), *actual[len(expected) :]]
        problem = first_difference(expected, settled)
        pairs = zip(expected, settled, strict=False)
        if (pair := next((each for each in pairs if each[0] != each[1]), None)) is None:
            return problem
        if self._actual.tolerances and not any(self._unmatched()):
            return f"{problem}; only the order of the rows differs"
        return f"{problem}{self._excess(*pair)}"

    def _unordered_difference(self) -> str | None:
        expected, actual = self._expected.rows, self._actual.rows
        missing, extra = self._unmatched()
        counts = f"{len(actual)} rows, expected {len(expected)}"
        if not extra:
            return f"expected row {missing[0]} is missing: {counts}" if missing else None
        if not missing:
            return f"row {extra[0]} is extra: {counts}"
        row = actual[extra[0]]
        nearest = max(missing, key=lambda n: len(expected[n].items() & row.items()))
        wanted, found = expected[nearest], self._settled(expected[nearest], row)
        return (
            f"row {extra[0]} is not in the golden; against expected row {nearest}, "
            f"{row_difference(wanted, found)}{self._excess(wanted, found)}"
        )

    def _settled(self, wanted: DigestRow, found: DigestRow) -> DigestRow:
        """`found`, with each value that is close enough replaced by the expected one."""
        close = {
            name: wanted[name]
            for name, bound in self._actual.tolerances.items()
            if (gaps := self._gaps(wanted.get(name), found.get(name))) is not None
            and gaps.max(initial=0) <= bound
        }
        return {**found, **close}

    def _gaps(self, old: Cell | None, new: Cell | None) -> NDArray[Any] | None:
        if not (old and new and old[:2] == new[:2] and {old, new} <= self._values.keys()):
            return None
        a, b = self._values[old], self._values[new]
        if a.dtype.kind in "iu":  # exact, where floats would round and signed types overflow
            high, low = np.maximum(a, b), np.minimum(a, b)
            return np.asarray(np.subtract(high, low, dtype=np.uint64, casting="unsafe"))
        with np.errstate(invalid="ignore", over="ignore"):
            gaps = np.abs(a.astype(np.result_type(a, np.float64)) - b)
        same = (a == b) | (np.isnan(a) & np.isnan(b))
        return np.where(same, 0, np.where(np.isnan(gaps), np.inf, gaps))

    def _excess(self, wanted: DigestRow, found: DigestRow) -> str:
        name = next(name for name in (*wanted, *found) if wanted.get(name) != found.get(name))
        gaps = self._gaps(wanted.get(name), found.get(name))
        if gaps is None or name not in self._actual.tolerances:
            return ""
        bound, at = self._actual.tolerances[name], np.unravel_index(gaps.argmax(), gaps.shape)
        return (
            f"; {np.sum(gaps > bound)} of {gaps.size} values are beyond the tolerance of "
            f"{bound:g}, most at {list(map(int, at))}: {self._values[found[name]][at]}, "
            f"expected {self._values[wanted[name]][at]}"
        )

    def _unmatched(self) -> tuple[list[int], list[int]]:
        """The expected and the actual rows that are left once as many as possible are paired."""
        expected, actual = self._expected.rows, self._actual.rows

        def matches(old: int, new: int) -> bool:
            wanted, found = expected[old], actual[new]
            return wanted == found or wanted == self._settled(wanted, found)

        return unmatched(expected, actual, self._actual.tolerances, self._values, matches)


def changed_libraries(old: Mapping[str, str], new: Mapping[str, str]) -> str:
    if not (old and new):
        return "no library versions were recorded"
    changes = [
        f"{name} {old.get(name, 'absent')} -> {new.get(name, 'absent')}"
        for name in {**old, **new}
        if old.get(name) != new.get(name)
    ]
    return f"libraries changed: {', '.join(changes)}" if changes else "no library has changed"
