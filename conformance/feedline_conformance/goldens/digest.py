"""Rows reduced to a dtype, a shape and an MD5 per value, and how two such lists differ."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np


class Cell(NamedTuple):
    dtype: str
    shape: str
    md5: str


DigestRow = dict[str, Cell]


def digest(rows: Iterable[Any]) -> list[DigestRow]:
    """Digest dicts, tuples or bare arrays. Columns without a name are named by position."""
    digests = []
    for number, row in enumerate(rows):
        columns = row if isinstance(row, Mapping | tuple | list) else (row,)
        try:
            digests.append({name: _cell(name, value) for name, value in _leaves(columns, "")})
        except (TypeError, ValueError) as error:
            raise TypeError(f"row {number} cannot be hashed: {error}") from error
    return digests


def sort_key(row: DigestRow) -> tuple[tuple[str, Cell], ...]:
    return tuple(sorted(row.items()))


def first_difference(expected: list[DigestRow], actual: list[DigestRow]) -> str | None:
    """Name the first row and column that differ, and how."""
    counts = f"{len(actual)} rows, expected {len(expected)}"
    for number, (wanted, found) in enumerate(zip(expected, actual, strict=False)):
        if wanted == found:
            continue
        problem = f"row {number}, {_row_difference(wanted, found)}"
        if len(expected) != len(actual):
            return f"{problem}; {counts}"
        if Counter(map(sort_key, expected)) == Counter(map(sort_key, actual)):
            return f"{problem}; the order differs: this is expected row {expected.index(found)}"
        return problem
    if len(expected) != len(actual):
        state = "missing" if len(actual) < len(expected) else "extra"
        return f"row {min(len(expected), len(actual))} is {state}: {counts}"
    return None


def _row_difference(wanted: DigestRow, found: DigestRow) -> str:
    name = next(name for name in (*wanted, *found) if wanted.get(name) != found.get(name))
    if name not in found or name not in wanted:
        return f"column {name!r} is {'missing' if name in wanted else 'extra'}"
    old, new = wanted[name], found[name]
    if old.shape != new.shape:
        return f"column {name!r}: shape is {new.shape}, expected {old.shape}"
    if old.dtype != new.dtype:
        return f"column {name!r}: dtype is {new.dtype}, expected {old.dtype}"
    return f"column {name!r}: values differ (MD5 {new.md5}, expected {old.md5})"


def _leaves(columns: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in columns.items() if isinstance(columns, Mapping) else enumerate(columns):
        if isinstance(value, Mapping | tuple) or _is_list_of_arrays(value):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _is_list_of_arrays(value: Any) -> bool:
    """Such as a detection batch, whose images and targets differ in shape and do not stack."""
    return isinstance(value, list) and any(
        isinstance(item, Mapping) or getattr(item, "ndim", 0) for item in value
    )


def _cell(name: str, value: Any) -> Cell:
    if hasattr(value, "detach"):  # a PyTorch tensor, on any device
        value = value.detach().cpu()
    # As objects, Python's bytes keep their trailing NULs.
    has_bytes = bytes in map(type, value if isinstance(value, list) else [value])
    array = np.asarray(value, dtype=object if has_bytes else None)
    if array.dtype.kind not in "OSTU":
        little_endian = array.astype(array.dtype.newbyteorder("<"), copy=False)
        dtype, content = array.dtype.name, little_endian.tobytes()
    else:
        items = array.ravel().tolist()
        if array.dtype.kind != "S" and all(isinstance(item, str) for item in items):
            dtype, items = "str", [item.encode() for item in items]
        elif all(isinstance(item, bytes) for item in items):
            dtype = "bytes"
        else:
            raise TypeError(f"column {name!r} holds a {type(value).__name__} of no array type")
        # Lengths tell ["ab", "c"] from ["a", "bc"].
        content = b"".join(len(item).to_bytes(8, "little") + item for item in items)
        content = content if array.ndim else items[0]
    return Cell(dtype, str(array.shape), hashlib.md5(content, usedforsecurity=False).hexdigest())
