"""The indexable source of the core scenarios."""

import os
from typing import Any

import numpy as np

from ...protocol.adapter import Row
from ...protocol.pipeline import Pipeline

#: Some engines refuse more workers than the machine has CPUs.
WORKERS = min(4, os.cpu_count() or 1)


def rows_of(columns: dict[str, Any]) -> list[Row]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


COLUMNS = {"id": np.arange(40, dtype=np.int32), "value": np.arange(120, dtype="f4").reshape(40, 3)}
ROWS = rows_of(COLUMNS)


def source(**options: Any) -> Pipeline:
    return Pipeline.source("NumpySlices", COLUMNS, **options)


def unbatched(batches: list[Row]) -> list[Row]:
    return [row for batch in batches for row in rows_of(dict(batch))]
