"""Rows reduced to a dtype, a shape and an MD5 per value, and how two such lists differ."""

import dataclasses
import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Cell(NamedTuple):
    dtype: str
    shape: str
    md5: str


DigestRow = dict[str, Cell]


def digest(rows: Iterable[Any]) -> list[DigestRow]:
    """Digest dicts, tuples or bare arrays. Columns without a name are named by position."""
    return [digest_row(row, f"row {number}") for number, row in enumerate(rows)]


def digest_row(row: Any, place: str = "it") -> DigestRow:
    try:
        return {name: cell_of(name, value) for name, value in leaves(row)}
    except (TypeError, ValueError) as error:
        raise TypeError(f"{place} cannot be hashed: {error}") from error


def leaves(row: Any) -> Iterator[tuple[str, Any]]:
    """A row's columns, nested ones under dotted names."""
    return _leaves(row if _is_nested(row) or isinstance(row, list) else (row,), "")


def as_array(value: Any) -> NDArray[Any]:
    if hasattr(value, "detach"):  # a PyTorch tensor, on any device
        value = value.detach().cpu()
        value = (value.float() if _foreign_dtype(value) else value).numpy()
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    # As objects, Python's bytes keep their trailing NULs.
    has_bytes = bytes in map(type, value if isinstance(value, list) else [value])
    return np.asarray(value, dtype=object if has_bytes else None)


def sort_key(row: DigestRow) -> tuple[tuple[str, Cell], ...]:
    return tuple(sorted(row.items()))


def first_difference(
    expected: list[DigestRow], actual: list[DigestRow], unit: str = "row"
) -> str | None:
    """Name the first row and column that differ, and how."""
    counts = f"{len(actual)} {unit}s, expected {len(expected)}"
    for number, (wanted, found) in enumerate(zip(expected, actual, strict=False)):
        if wanted == found:
            continue
        problem = f"{unit} {number}, {row_difference(wanted, found)}"
        if len(expected) != len(actual):
            return f"{problem}; {counts}"
        if Counter(map(sort_key, expected)) == Counter(map(sort_key, actual)):
            return f"{problem}; the order differs: this is expected {unit} {expected.index(found)}"
        return problem
    if len(expected) != len(actual):
        state = "missing" if len(actual) < len(expected) else "extra"
        return f"{unit} {min(len(expected), len(actual))} is {state}: {counts}"
    return None


def row_difference(wanted: DigestRow, found: DigestRow) -> str:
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
    if dataclasses.is_dataclass(columns):
        columns = {each.name: getattr(columns, each.name) for each in dataclasses.fields(columns)}
    for key, value in columns.items() if isinstance(columns, Mapping) else enumerate(columns):
        if _is_nested(value) or _does_not_stack(value):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _is_nested(value: Any) -> bool:
    return isinstance(value, Mapping | tuple) or dataclasses.is_dataclass(value)


def _does_not_stack(value: Any) -> bool:
    """Such as a detection batch, whose images and targets differ in shape, or token lists."""
    if not isinstance(value, list):
        return False
    kinds = set(map(type, value))
    if kinds == {list}:
        return len(set(map(len, value))) > 1 or any(map(_does_not_stack, value))
    return not (kinds <= {bool, int, float} or kinds in ({str}, {bytes})) and not all(
        getattr(item, "ndim", None) == 0 for item in value
    )


def _foreign_dtype(value: Any) -> str | None:
    """The name of a PyTorch float type that NumPy lacks."""
    name = str(value.dtype).removeprefix("torch.") if hasattr(value, "detach") else ""
    return name if name.startswith(("bfloat", "float8")) else None


def cell_of(name: str, value: Any) -> Cell:
    if value is None:
        return Cell("None", "()", "")
    array = as_array(value)
    if array.dtype.kind not in "OSTU":
        little_endian = array.astype(array.dtype.newbyteorder("<"), copy=False)
        dtype, content = _foreign_dtype(value) or array.dtype.name, little_endian.tobytes()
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
