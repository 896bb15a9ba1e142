"""Compares a pipeline's rows with a golden file, or brings the file up to date."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from .compare import Comparison, changed_libraries
from .files import UnreadableGolden, read_golden, write_golden
from .recording import Recording, record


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
        return update_golden(path, actual)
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


def update_golden(path: Path, new: Recording) -> bool:
    """Write the file unless it already matches. Return whether it was written."""
    with suppress(FileNotFoundError, UnreadableGolden):
        old = read_golden(path)
        same_options = (old.tolerances, old.any_order) == (new.tolerances, new.any_order)
        if same_options and not Comparison(old, new).difference():
            return False
    write_golden(path, new)
    return True
