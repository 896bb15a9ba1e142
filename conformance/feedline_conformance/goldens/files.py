"""Golden files: an `.npz` without pickles, holding a table of rows by columns per field."""

import json
import os
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .compare import Comparison, changed_libraries
from .digest import Cell
from .recording import Recording, record

FORMAT_VERSION = 1
_ABSENT = Cell("", "", "")


class UnreadableGolden(ValueError):
    """The file is damaged, or is not a golden that this version can read."""


def read_golden(path: Path) -> Recording:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            if (version := int(archive["version"])) != FORMAT_VERSION:
                raise ValueError(f"its format is {version}, and this kit reads {FORMAT_VERSION}")
            columns = archive["columns"].tolist()
            table = np.stack([archive[field] for field in Cell._fields], axis=-1).tolist()
            rows = (zip(columns, map(Cell._make, cells), strict=True) for cells in table)
            recording = Recording(
                [{name: cell for name, cell in row if cell != _ABSENT} for row in rows],
                **json.loads(archive["about"].item() if "about" in archive else "{}"),
            )
            recording.values = {cell: archive[entry] for cell, entry in _entries(recording).items()}
    except (ValueError, TypeError, KeyError, zipfile.BadZipFile, zlib.error) as error:
        raise UnreadableGolden(f"{path} is not a readable golden: {error}") from error
    return recording


def write_golden(path: Path, recording: Recording) -> bool:
    """Write atomically, unless the file already matches. Return whether it was written."""
    try:
        old = read_golden(path)
        same_options = (old.tolerances, old.any_order) == (
            recording.tolerances,
            recording.any_order,
        )
        if same_options and not Comparison(old, recording).difference():
            return False
    except (FileNotFoundError, UnreadableGolden):
        pass
    columns = recording.columns
    table = np.array([[row.get(n, _ABSENT) for n in columns] for row in recording.rows], dtype=str)
    fields: dict[str, Any] = dict(zip(Cell._fields, np.moveaxis(table, -1, 0), strict=True))
    about = {name: getattr(recording, name) for name in ("tolerances", "any_order", "libraries")}
    fields["about"] = json.dumps(about)
    fields.update({entry: recording.values[cell] for cell, entry in _entries(recording).items()})
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            np.savez_compressed(file, version=FORMAT_VERSION, columns=columns, **fields)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return True


def _entries(recording: Recording) -> dict[Cell, str]:
    """Where the archive keeps each distinct value of the columns with a tolerance."""
    names = recording.tolerances
    cells = dict.fromkeys(row[name] for row in recording.rows for name in names if name in row)
    return {cell: f"value{number}" for number, cell in enumerate(cells)}


def check_golden(
    path: Path,
    rows: Iterable[Any],
    update: bool = False,
    tolerance: Mapping[Any, float] | None = None,
    any_order: bool = False,
) -> bool:
    """Raise `AssertionError` unless `rows` match the golden; with `update`, make them match.

    Return whether the file was written.
    """
    __tracebackhide__ = True
    actual = record(rows, tolerance, any_order)
    if not any(actual.rows):
        raise AssertionError(f"no rows to compare with {path}; was the iterator already used?")
    if update:
        return write_golden(path, actual)
    if not path.exists():
        raise AssertionError(f"{path} is missing; run pytest with --golden-update to write it")
    expected = read_golden(path)
    hashed = set(expected.columns) - set(expected.tolerances)
    if names := sorted(hashed & set(actual.tolerances)):
        raise AssertionError(
            f"{path} has only hashes of {names}, and a tolerance needs their values; "
            "run pytest with --golden-update"
        )
    if problem := Comparison(expected, actual).difference():
        libraries = changed_libraries(expected.libraries, actual.libraries)
        raise AssertionError(f"{problem}\ngolden: {path}\n{libraries}")
    return False
