"""Golden files: an `.npz` without pickles, holding a table of rows by columns per field."""

import os
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from .digest import Cell, DigestRow, digest, first_difference

FORMAT_VERSION = 1
_ABSENT = Cell("", "", "")


class UnreadableGolden(ValueError):
    """The file is damaged, or is not a golden that this version can read."""


def read_golden(path: Path) -> list[DigestRow]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            if (version := int(archive["version"])) != FORMAT_VERSION:
                raise ValueError(f"its format is {version}, and this kit reads {FORMAT_VERSION}")
            columns = archive["columns"].tolist()
            table = np.stack([archive[field] for field in Cell._fields], axis=-1).tolist()
    except (ValueError, KeyError, zipfile.BadZipFile, zlib.error) as error:
        raise UnreadableGolden(f"{path} is not a readable golden: {error}") from error
    rows = (zip(columns, map(Cell._make, cells), strict=True) for cells in table)
    return [{name: cell for name, cell in row if cell != _ABSENT} for row in rows]


def write_golden(path: Path, rows: list[DigestRow]) -> bool:
    """Write atomically, unless the file already holds these rows. Return whether it was written."""
    try:
        if read_golden(path) == rows:
            return False
    except (FileNotFoundError, UnreadableGolden):
        pass
    columns = list(dict.fromkeys(name for row in rows for name in row))
    table = np.array([[row.get(name, _ABSENT) for name in columns] for row in rows], dtype=str)
    fields: dict[str, Any] = dict(zip(Cell._fields, np.moveaxis(table, -1, 0), strict=True))
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            np.savez_compressed(file, version=FORMAT_VERSION, columns=columns, **fields)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return True


def check_golden(path: Path, rows: Iterable[Any], update: bool = False) -> None:
    """Raise `AssertionError` unless `rows` equal the golden; with `update`, make them equal."""
    __tracebackhide__ = True
    actual = digest(rows)
    if not any(actual):
        raise AssertionError(f"no rows to compare with {path}; was the iterator already used?")
    if update:
        write_golden(path, actual)
    elif not path.exists():
        raise AssertionError(f"{path} is missing; run pytest with --golden-update to write it")
    elif problem := first_difference(read_golden(path), actual):
        raise AssertionError(f"{problem}\ngolden: {path}")
