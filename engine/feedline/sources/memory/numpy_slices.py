"""`NumpySlicesDataset`: arrays and lists in memory, sliced along their first axis."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline import arguments
from feedline.blocks.block import Block
from feedline.blocks.column import Column, Dense, Index
from feedline.blocks.convert import capture, column_of_array, column_of_values
from feedline.blocks.listed import Listed
from feedline.blocks.strided import Strided
from feedline.plan.readers import IndexedReader, Table
from feedline.plan.rows import Held
from feedline.runtime.run import Run
from feedline.sources.base import MappableDataset, SamplerArgument, choose_sampler

_NUMBERS = {bool, int, float, complex}


def _nested_numbers(rows: Sequence[Any]) -> Column | None:
    """Lists of numbers as one column of one dtype, which an empty list does not sway."""
    flat = list(itertools.chain.from_iterable(rows))
    if set(map(type, flat)) <= _NUMBERS:
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        return Strided.packed(capture(flat), lengths[:, None])
    arrays = list(map(capture, rows))
    if len({each.ndim for each in arrays}) > 1 or any(each.dtype.kind in "SU" for each in arrays):
        return None
    dtype = np.result_type(*{each.dtype for each in arrays if each.size} or {float})
    return Strided.of(Listed([each.astype(dtype, copy=False) for each in arrays]))


def _column_of_list(rows: Sequence[Any]) -> Column:
    kinds = set(map(type, rows))
    if kinds <= _NUMBERS:
        return Dense(capture(rows))
    if kinds <= {list, tuple} and (nested := _nested_numbers(rows)):
        return nested.settle()
    if kinds == {np.ndarray} and all(
        row.dtype.kind in "biufc" and row.dtype.isnative for row in rows
    ):
        return Listed(list(rows))
    return column_of_values(list(map(capture, rows)))


def _column(name: str, values: Any) -> Column:
    if not isinstance(values, list | tuple | range):
        array = np.asarray(values)
        if not array.ndim:
            raise arguments.wrong_type(f"column {name!r} of data", "an array or a list", values)
        values = array.tolist() if array.dtype.kind in "OT" else array
    if not len(values):
        raise ValueError(f"column {name!r} of data is empty")
    try:
        if not isinstance(values, np.ndarray):
            return _column_of_list(values)
        fit = values.dtype.kind in "biufcSU" and values.dtype.isnative
        return column_of_array(values if fit else capture(values))
    except TypeError as error:
        raise TypeError(f"column {name!r} of data: {error}") from None
    except ValueError as error:
        raise ValueError(f"column {name!r} of data: {error}") from None


def _protected(taken: Column, stored: Column) -> Column:
    """Rows that were gathered are a copy already, and freezing them would cost another."""
    if isinstance(taken, Dense) and isinstance(stored, Dense):
        return taken.frozen() if np.may_share_memory(taken.array(), stored.array()) else taken
    return taken.frozen()


class _Slices(Table):
    def __init__(self, columns: Sequence[Column]) -> None:
        super().__init__(len(columns[0]))
        self._held = Held(Block(columns))

    def fetch(self, picks: Index) -> Block:
        return Block(
            list(map(_protected, self._held.fetch(picks).columns, self._held.block.columns))
        )


@dataclass(frozen=True)
class Contents:
    """The data. Saved states know it by type alone, so that no epoch begins by hashing it."""

    columns: Sequence[Column]

    def identity(self) -> Any:
        return [str(column.row_type(0)) for column in self.columns]


class SlicesReader(IndexedReader):
    name = "NumpySlicesDataset"
    in_memory = True

    def __init__(self, names: tuple[str, ...], columns: Sequence[Column]) -> None:
        self.names, self.contents = names, Contents(columns)

    def column_names(self, run: Run) -> tuple[str, ...]:
        return self.names

    def arguments(self) -> Any:
        return [self.names, self.contents]

    def open(self, run: Run) -> Table:
        return _Slices(self.contents.columns)


class NumpySlicesDataset(MappableDataset):
    """An array or list is one column, a tuple one for each element, a dict one for each key."""

    def __init__(
        self,
        data: Any,
        column_names: arguments.Names | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = 1,
        shuffle: bool | None = None,
        sampler: SamplerArgument = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        *,
        pad_shards: bool = True,
    ) -> None:
        # A data frame is no Mapping, but has the same `items`.
        if isinstance(data, Mapping) or (hasattr(data, "columns") and hasattr(data, "items")):
            given = {str(key): values for key, values in data.items()}
        else:
            listed = data if isinstance(data, tuple) else (data,)
            given = {f"column_{at}": values for at, values in enumerate(listed)}
        if not given:
            raise ValueError("data is empty")
        names = arguments.optional_names("column_names", column_names) or tuple(given)
        if len(names) != len(given):
            raise ValueError(f"data has {len(given)} columns, but column_names has {len(names)}")
        columns = list(map(_column, names, given.values()))
        if len(set(map(len, columns))) > 1:
            lengths = dict(zip(names, map(len, columns), strict=True))
            raise ValueError(f"the columns of data are not equal in length: {lengths}")
        chosen = choose_sampler(sampler, shuffle, num_samples, num_shards, shard_id, pad_shards)
        # The default of 1 is MindSpore's. Slicing is thread-safe, so it need hold back no step.
        workers = arguments.workers(num_parallel_workers)
        super().__init__(
            SlicesReader(names, columns), chosen, None if workers == 1 else workers, None
        )
