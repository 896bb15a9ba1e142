"""Yardsticks with no loader at all, for records and Python functions."""

import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import pyarrow.csv
import recipe
from contenders.arrays import read_numbers
from contestant import Epoch
from recipe import FLOATS, RECORD_BATCH, TOKENS

Array = np.ndarray


def _batches(columns: Sequence[Array], size: int) -> Iterator[tuple[Array, ...]]:
    return zip(*(each.reshape(-1, size, *each.shape[1:]) for each in columns), strict=True)


def _file_by_file(folder: Path, read: Callable[[str], Sequence[Array]]) -> Iterator[Epoch]:
    def epoch() -> Iterator[tuple[Array, ...]]:
        for columns in threads.map(read, recipe.files(folder)):
            yield from _batches(columns, RECORD_BATCH)

    with ThreadPoolExecutor(recipe.CPUS) as threads:
        yield epoch


@numba.njit(inline="always")
def _varint(data: Array, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[at] & 128:
        value |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
    return value | data[at] << shift, at + 1


@numba.njit(inline="always")
def _enter(data: Array, at: int, fields: int) -> int:
    for _ in range(fields):
        at = _varint(data, at + 1)[1]
    return at


@numba.njit(inline="always")
def _values_of_feature(data: Array, at: int) -> int:
    name_length, at = _varint(data, _enter(data, at, 1) + 1)
    return _enter(data, at + name_length, 3)


@numba.njit(nogil=True, cache=True)
def _parse(data: Array) -> tuple[Array, Array, Array]:
    """It knows the features and their order, and checks nothing."""
    rows = at = 0
    while at < len(data):
        rows, at = rows + 1, at + 16 + data[at] + 256 * data[at + 1]
    tokens, labels = np.empty((rows, TOKENS), np.int64), np.empty((rows, 1), np.int64)
    floats, at = np.empty((rows, 4 * FLOATS), np.uint8), 0
    for row in range(rows):
        at = _values_of_feature(data, _enter(data, at + 12, 1))
        for place in range(TOKENS):
            tokens[row, place], at = _varint(data, at)
        at = _values_of_feature(data, at)
        for place in range(4 * FLOATS):
            floats[row, place] = data[at + place]
        labels[row, 0], at = _varint(data, _values_of_feature(data, at + 4 * FLOATS))
        at += 4
    return tokens, floats.view(np.float32), labels


def tfrecord(folder: Path) -> Iterator[Epoch]:
    yield from _file_by_file(folder, lambda path: _parse(np.fromfile(path, np.uint8)))


def csv(folder: Path) -> Iterator[Epoch]:
    types = dict(zip("abcdefgh", ["int32"] * 4 + ["float32"] * 4, strict=True))
    reading = pyarrow.csv.ReadOptions(use_threads=False, column_names=list(types))
    converting = pyarrow.csv.ConvertOptions(column_types=types)

    def read(path: str) -> list[Array]:
        table = pyarrow.csv.read_csv(path, reading, convert_options=converting)
        return [column.to_numpy() for column in table.columns]

    yield from _file_by_file(folder, read)


def trivial(folder: Path) -> Iterator[Epoch]:
    """The same calls as feedline's, on arguments that were made beforehand. Results are dropped."""
    arguments, function = list(map(np.asarray, read_numbers(folder))), recipe.trivial
    batches = list(_batches([np.array([*map(function, arguments)])], RECORD_BATCH))

    def epoch() -> list[tuple[Array]]:
        for argument in arguments:
            function(argument)
        return batches

    yield epoch


def gil_bound(folder: Path) -> Iterator[Epoch]:
    numbers = read_numbers(folder).tolist()
    yield lambda: _batches([np.array([*map(recipe.gil_bound, numbers)])], recipe.BATCH)


def gil_bound_in_processes(folder: Path) -> Iterator[Epoch]:
    """What the cores can give, which is less than linear where two share a physical core."""
    numbers = read_numbers(folder).tolist()
    with multiprocessing.get_context("fork").Pool(recipe.CPUS) as pool:
        yield lambda: _batches([np.array(pool.map(recipe.gil_bound, numbers))], recipe.BATCH)
