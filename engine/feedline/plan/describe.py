"""Arguments as plain data that is the same in every process."""

import enum
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import xxhash


def name_of(function: object) -> str:
    if isinstance(function, functools.partial):
        return name_of(function.func)
    return str(getattr(function, "__name__", type(function).__name__))


def plain(value: Any) -> Any:
    """JSON-ready data. Objects give their `identity()` if they have one, else just a name."""
    if isinstance(value, enum.Enum):
        return value.name
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.dtype):
        return value.name
    if isinstance(value, np.generic):
        return plain(value.item())
    if isinstance(value, bytes | np.ndarray):
        return xxhash.xxh3_64_hexdigest(np.ascontiguousarray(value).tobytes())
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if type(value).__module__.startswith("feedline.") and hasattr(value, "identity"):
        return value.identity()
    return name_of(value)
