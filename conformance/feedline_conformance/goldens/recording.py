"""What a golden holds, and how a pipeline's rows are reduced to that."""

import platform
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from importlib import metadata
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .digest import Cell, DigestRow, as_array, digest_row, leaves

NUMBER_KINDS = "biufc"
# A fixed list: what happens to be imported differs between xdist workers.
_LIBRARIES = (
    "albumentations datasets feedline grain jax mindspore numba numpy opencv-contrib-python "
    "opencv-python opencv-python-headless pandas pillow pyarrow scikit-image scipy simplejpeg "
    "tensorflow tensorflow-cpu tokenizers torch torchaudio torchvision transformers"
)


@dataclass
class Recording:
    rows: list[DigestRow]
    #: The absolute tolerance of each column that has one.
    tolerances: dict[str, float] = field(default_factory=dict)
    #: The values in those columns, which a hash cannot stand in for.
    values: dict[Cell, NDArray[Any]] = field(default_factory=dict)
    any_order: bool = False
    libraries: Mapping[str, str] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row))


def record(
    rows: Iterable[Any], tolerance: Mapping[Any, float] | None = None, any_order: bool = False
) -> Recording:
    """`tolerance` maps a column's name, its position or a glob pattern to a largest difference."""
    if not isinstance(tolerance, Mapping | None):
        raise TypeError("tolerance maps columns to numbers, as in tolerance={'image': 1}")
    patterns = {str(column): bound for column, bound in (tolerance or {}).items()}
    for pattern, bound in patterns.items():
        if not (isinstance(bound, Real) and 0 <= float(bound) < np.inf):
            raise ValueError(f"the tolerance of {pattern!r} must be 0 or more, not {bound!r}")
    recording = Recording([], any_order=bool(any_order), libraries=installed_libraries())
    unused = set(patterns)
    for number, row in enumerate(rows):
        recording.rows.append(cells := digest_row(row, f"row {number}"))
        for name, value in leaves(row) if patterns else ():
            if matching := [each for each in patterns if each == name or fnmatchcase(name, each)]:
                unused.difference_update(matching)
                if (array := as_array(value)).dtype.kind not in NUMBER_KINDS:
                    raise TypeError(f"column {name!r} holds no numbers, so it takes no tolerance")
                recording.tolerances[name] = float(patterns[matching[0]])
                recording.values[cells[name]] = array.copy()  # the loader may reuse its buffer
    if unused and recording.rows:
        raise ValueError(f"tolerance names {sorted(unused)}; the columns are {recording.columns}")
    return recording


@cache
def installed_libraries() -> Mapping[str, str]:
    versions = {"Python": platform.python_version(), "CPU": platform.machine()}
    for name in _LIBRARIES.split():
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
