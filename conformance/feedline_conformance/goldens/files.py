"""Golden files: an `.npz` without pickles, holding a table of rows by columns per field."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..files import replacing
from .archive import read_arrays, require_size
from .digest import Cell, DigestRow
from .recording import NUMBER_KINDS, Recording

FORMAT_VERSION = 1
_MOST_CELLS = 5_000_000
_NPY_HEADER_BYTES = 1024  # an upper bound
_ABSENT = Cell("", "", "")
_LFS_POINTER = b"version https://git-lfs"


class UnreadableGolden(ValueError):
    """The file is damaged, or is not a golden that this version can read."""


class _About(msgspec.Struct):
    tolerances: dict[str, Annotated[float, msgspec.Meta(ge=0)]] = {}
    any_order: bool = False
    libraries: dict[str, str] = {}


def read_golden(path: Path) -> Recording:
    try:
        with path.open("rb") as file:
            if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
                raise ValueError("it is a Git LFS pointer; run `git lfs pull`")
            return _recording_of(read_arrays(file))
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise UnreadableGolden(f"{path} is not a readable golden: {error}") from error


def _recording_of(arrays: Mapping[str, NDArray[Any]]) -> Recording:
    def entry(name: str, kinds: str, ndim: int | None = None) -> NDArray[Any]:
        array = arrays.get(name)
        if array is None or array.dtype.kind not in kinds or ndim not in (None, array.ndim):
            raise ValueError(f"its {name!r} is missing or malformed")
        if kinds == "U" and not _is_text(array):
            raise ValueError(f"its {name!r} is not text")
        return array

    if (version := int(entry("version", "iu", 0))) != FORMAT_VERSION:
        raise ValueError(f"its format is {version}, and this kit reads {FORMAT_VERSION}")
    rows = _rows_of(entry("columns", "U", 1), [entry(field, "U", 2) for field in Cell._fields])
    text = entry("about", "U", 0).item() if "about" in arrays else "{}"
    about = msgspec.json.decode(text, type=_About)
    recording = Recording(rows, **msgspec.structs.asdict(about))
    for cell, name in _entries(recording).items():
        recording.values[cell] = entry(name, NUMBER_KINDS)
        if str(recording.values[cell].shape) != cell.shape:
            raise ValueError(f"its {name!r} does not have the shape {cell.shape!r}")
    return recording


def _is_text(array: NDArray[Any]) -> bool:
    """NumPy takes any four bytes for a character, and any number of items of no size."""
    if not array.itemsize:
        return False
    codes = np.ravel(array, "K").view(f"{array.dtype.str[0]}u4")
    return bool(codes.max(initial=0) <= sys.maxunicode)


def _rows_of(columns: NDArray[Any], tables: list[NDArray[Any]]) -> list[DigestRow]:
    shape = len(tables[0]), len(columns)
    if 0 in shape or any(table.shape != shape for table in tables):
        raise ValueError("its tables do not have one row of cells for each row")
    _require_cells(tables[0].size)
    names = columns.tolist()
    rows = (
        zip(names, map(Cell, *(line.tolist() for line in lines)), strict=True)
        for lines in zip(*tables, strict=True)
    )
    return [{name: cell for name, cell in row if cell != _ABSENT} for row in rows]


def _require_cells(count: int) -> None:
    if count > _MOST_CELLS:
        raise ValueError(f"a golden may have at most {_MOST_CELLS:,} rows x columns; set a limit=")


def write_golden(path: Path, recording: Recording) -> None:
    """Refuses what `read_golden` would."""
    columns = recording.columns
    _require_cells(len(recording.rows) * len(columns))
    table = np.array([[row.get(n, _ABSENT) for n in columns] for row in recording.rows], dtype=str)
    about = {name: getattr(recording, name) for name in _About.__struct_fields__}
    arrays: dict[str, Any] = {
        "version": FORMAT_VERSION,
        "columns": columns,
        **dict(zip(Cell._fields, np.moveaxis(table, -1, 0), strict=True)),
        "about": json.dumps(about),
        **{entry: recording.values[cell] for cell, entry in _entries(recording).items()},
    }
    require_size(sum(np.asarray(one).nbytes + _NPY_HEADER_BYTES for one in arrays.values()))
    with replacing(path) as file:
        np.savez_compressed(file, **arrays)


def _entries(recording: Recording) -> dict[Cell, str]:
    """Where the archive keeps each distinct value of the columns with a tolerance."""
    names = recording.tolerances
    cells = dict.fromkeys(row[name] for row in recording.rows for name in names if name in row)
    return {cell: f"value{number}" for number, cell in enumerate(cells)}
