"""Sparse values, in no engine's terms."""

from typing import Any, NamedTuple


class Sparse(NamedTuple):
    """A sparse value, as the kit's functions return it and as scenarios expect it in a row."""

    indices: Any
    values: Any
    dense_shape: Any
